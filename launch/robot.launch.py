"""The nodes on a live camera. A node that dies is started again."""

from pathlib import Path

from ament_index_python import get_package_share_directory, get_packages_with_prefixes
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node
from launch_ros.utilities import make_namespace_absolute, prefix_namespace

from cascade_cp_ros.errors import CascadeError
from cascade_cp_ros.nodes.launching import (
    FLAG,
    Supervisor,
    check_arguments,
    launch_environment,
    marker_frame,
    parameter_files,
)

CONFIG = Path(get_package_share_directory("cascade_cp_ros"), "config")
# Arguments that, unless left empty, override a parameter: its type, its nodes, its description.
OVERRIDES = {
    "map": (str, ["perception", "governor"], "The keyframe map. With none, teach one through the services."),
    "model": (str, ["perception", "calibration"], "The model folder. With none, the default model."),
    "device": (str, ["perception"], "auto, tensorrt, cuda or cpu."),
    "marker_frame": (str, ["perception"], "The frame of the markers."),
    "coverage": (float, ["calibration"], "How often an interval should hold the truth, such as 0.9."),
    "method": (str, ["calibration"], "band, set, cluster or matched."),
    "policy": (str, ["governor"], "A learnt speed policy. With none, the simple rule."),
}


def overrides(given, node):
    """Give the node's parameters that the launch arguments set."""
    values = {"use_sim_time": given["use_sim_time"].lower() == "true"} if given["use_sim_time"] else {}
    for name, (kind, users, _) in OVERRIDES.items():
        if node in users and given[name]:
            try:
                values[name] = kind(given[name])
            except ValueError:
                raise CascadeError(f"{name} must be a number, not {given[name]!r}") from None
    return values


def nodes(context):
    """Check everything first, so that an error leaves nothing running."""
    given = context.launch_configurations
    check_arguments(__file__, context.argv, generate_launch_description())
    governor, follow, rviz, simulated = (
        given[name].lower() == "true" for name in ("governor", "follow", "rviz", "use_sim_time")
    )
    parameters = Path(given["params_file"]).expanduser()
    if not parameters.is_file():
        raise CascadeError(f"there is no params_file {parameters}")
    if rviz and "rviz2" not in get_packages_with_prefixes():
        raise CascadeError("rviz:=true needs RViz 2: sudo apt install ros-$ROS_DISTRO-rviz2")
    if given["policy"] and not (governor or follow):
        raise CascadeError("a policy advises the governor, so give governor:=true too")
    common = {"namespace": given["namespace"], "output": "screen"}
    actions = []
    if rviz:
        given = {**given, "marker_frame": given["marker_frame"] or marker_frame(parameters, given["map"])}
        actions.append(
            Node(
                package="rviz2",
                executable="rviz2",
                arguments=["-d", str(CONFIG / "cascade_cp.rviz"), "-f", given["marker_frame"]],
                parameters=[{"use_sim_time": simulated}],
                remappings=[("/tf", "tf"), ("/tf_static", "tf_static")],
                **common,
            )
        )
    namespace = make_namespace_absolute(prefix_namespace(given.get("ros_namespace"), given["namespace"]) or "")
    wanted = {"calibration": True, "governor": governor or follow, "follower": follow}
    light = [name for name in wanted if wanted[name]]
    for executable, names in (("perception", ["perception"]), ("container", light)):
        sections = {f"{namespace.rstrip('/')}/{name}": overrides(given, name) for name in names}
        actions.append(
            Node(
                package="cascade_cp_ros",
                executable=executable,
                arguments=light if executable == "container" else [],
                parameters=[str(parameters), *parameter_files(sections)],
                remappings=[("image", given["image"]), ("odom", given["odom"])],
                respawn=True,
                respawn_delay=0.5,
                on_exit=Supervisor(),
                additional_env=launch_environment(),
                **common,
            )
        )
    return actions


def generate_launch_description():
    return LaunchDescription(
        [
            *(
                DeclareLaunchArgument(name, default_value="", description=text)
                for name, (_, _, text) in OVERRIDES.items()
            ),
            DeclareLaunchArgument("image", default_value="image", description="The camera's topic, raw or compressed."),
            DeclareLaunchArgument(
                "odom", default_value="odom", description="Odometry, for keyframes' poses and following the route."
            ),
            DeclareLaunchArgument("namespace", default_value="", description="The namespace of every node."),
            DeclareLaunchArgument(
                "params_file", default_value=str(CONFIG / "cascade_cp.yaml"), description="The parameters."
            ),
            DeclareLaunchArgument(
                "governor", default_value="false", choices=FLAG, description="Limit and lock the robot's speed."
            ),
            DeclareLaunchArgument(
                "follow",
                default_value="false",
                choices=FLAG,
                description="Drive the route, under the governor. The follower avoids no obstacles.",
            ),
            DeclareLaunchArgument("rviz", default_value="false", choices=FLAG, description="Start RViz."),
            DeclareLaunchArgument(
                "use_sim_time",
                default_value="",
                choices=["", *FLAG],
                description="Follow /clock. With none, as params_file says.",
            ),
            OpaqueFunction(function=nodes),
        ]
    )
