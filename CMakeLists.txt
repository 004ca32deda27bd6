cmake_minimum_required(VERSION 3.16)
project(cascade_cp_ros)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(builtin_interfaces REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(std_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME}
  msg/Overlap.msg
  msg/OverlapArray.msg
  msg/OverlapFeedback.msg
  msg/OverlapInterval.msg
  msg/OverlapIntervalArray.msg
  msg/Route.msg
  msg/RouteEstimate.msg
  msg/RoutePosition.msg
  srv/LoadMap.srv
  srv/SaveMap.srv
  DEPENDENCIES builtin_interfaces geometry_msgs std_msgs
)

# The generator owns the Python package and its top __init__.py, so the source goes in beside it.
ament_get_python_install_dir(site_packages)
set(python_package ${site_packages}/${PROJECT_NAME})
foreach(folder calibration cli conformal decision model nodes offline perception simulation training)
  install(DIRECTORY ${PROJECT_NAME}/${folder} DESTINATION ${python_package} PATTERN "*.pyc" EXCLUDE)
endforeach()
install(DIRECTORY msg DESTINATION ${python_package}/offline)
foreach(module arrays errors files outputs progress settings spelling stamps)
  install(FILES ${PROJECT_NAME}/${module}.py DESTINATION ${python_package})
endforeach()

function(add_python_executable name module destination)
  configure_file(cmake/executable.in programs/${name} @ONLY)
  install(PROGRAMS ${CMAKE_CURRENT_BINARY_DIR}/programs/${name} DESTINATION ${destination})
endfunction()

foreach(node perception calibration governor follower container)
  add_python_executable(${node} nodes.${node} lib/${PROJECT_NAME})
endforeach()
add_python_executable(cascade-cp cli.app bin)

install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME} PATTERN "*.pyc" EXCLUDE)
ament_export_dependencies(rosidl_default_runtime)
ament_package()
