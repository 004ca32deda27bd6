# Merge these into your Nav2 parameters, and start Nav2 through launch/nav2.launch.py.
controller_server:
  ros__parameters:
    speed_limit_topic: speed_limit
    progress_checker:
      plugin: nav2_controller::SimpleProgressChecker
      required_movement_radius: 0.5
      # A locked robot makes no progress. With the stock 10 s, Nav2 starts recoveries that the lock stops too, and
      # gives up its goal. This is how long it waits for a better view or a person; also when the robot is truly stuck.
      movement_time_allowance: 120.0

# Only if the site has speed zones. Each source of limits needs a topic of its own, among the governor's limit_topics.
global_costmap:
  global_costmap:
    ros__parameters:
      speed_filter:
        plugin: nav2_costmap_2d::SpeedFilter
        speed_limit_topic: /site_speed_limit  # Under a namespace: /NAMESPACE/site_speed_limit

# For a launch file of your own, from Jazzy on. Humble starts no collision monitor, so there this holds nothing.
collision_monitor:
  ros__parameters:
    cmd_vel_out_topic: cmd_vel_nav_out
