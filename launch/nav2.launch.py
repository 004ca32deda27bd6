"""Nav2's navigation stack, with twist_mux as the only way from it to the base. It takes Nav2's own arguments too."""

import os
from pathlib import Path

from ament_index_python import get_package_share_directory, get_packages_with_prefixes
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, GroupAction, IncludeLaunchDescription, OpaqueFunction
from launch_ros.actions import Node, SetRemap

from cascade_cp_ros.errors import CascadeError

CONFIG = Path(get_package_share_directory("cascade_cp_ros"), "config")
DISTRO = os.environ.get("ROS_DISTRO")
# What Nav2's own launch file sends to the base, as NODE:TOPIC. Humble's starts no collision monitor.
OUTPUTS = (
    ["velocity_smoother:cmd_vel_smoothed", "behavior_server:cmd_vel", "docking_server:cmd_vel"]
    if DISTRO in ("humble", "iron")
    else ["collision_monitor:cmd_vel", "docking_server:cmd_vel", "following_server:cmd_vel"]
)


def nodes(context):
    given = context.launch_configurations
    if missing := [name for name in ("nav2_bringup", "twist_mux") if name not in get_packages_with_prefixes()]:
        raise CascadeError(f"this needs {missing[0]}: sudo apt install ros-$ROS_DISTRO-{missing[0].replace('_', '-')}")
    nav2 = given["nav2_launch"] or Path(get_package_share_directory("nav2_bringup"), "launch", "navigation_launch.py")
    remaps = [SetRemap(output, "cmd_vel_nav_out") for output in OUTPUTS]
    remaps.append(SetRemap("route_server:speed_limit", "route_speed_limit"))
    chosen = {name: given[name].lower() == "true" for name in ("use_stamped", "use_sim_time") if name in given}
    return [
        GroupAction([*remaps, IncludeLaunchDescription(str(nav2))]),
        Node(
            package="twist_mux",
            executable="twist_mux",
            name="twist_mux",
            parameters=[given["mux_params_file"], chosen],
            remappings=[("cmd_vel_out", given["base_topic"])],
            output="screen",
        ),
    ]


def generate_launch_description():
    return LaunchDescription(
        [
            DeclareLaunchArgument(
                "nav2_launch", default_value="", description="Nav2's launch file. With none, navigation_launch.py."
            ),
            DeclareLaunchArgument(
                "base_topic", default_value="cmd_vel", description="The velocity that the base obeys."
            ),
            DeclareLaunchArgument(
                "mux_params_file", default_value=str(CONFIG / "twist_mux.yaml"), description="twist_mux's parameters."
            ),
            DeclareLaunchArgument(
                "use_stamped",
                default_value=str(DISTRO not in ("humble", "iron", "jazzy")),
                description="Whether Nav2 sends TwistStamped, as it does after Jazzy.",
            ),
            OpaqueFunction(function=nodes),
        ]
    )
