"""The nodes on a bag or a folder, under simulated time. It takes robot.launch.py's arguments too."""

from pathlib import Path

from ament_index_python import get_package_prefix, get_package_share_directory
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, ExecuteProcess, IncludeLaunchDescription, OpaqueFunction, Shutdown
from launch.launch_description_sources import PythonLaunchDescriptionSource

from cascade_cp_ros.errors import CascadeError
from cascade_cp_ros.nodes.launching import FLAG, check_arguments, launch_environment

ROBOT = Path(get_package_share_directory("cascade_cp_ros"), "launch", "robot.launch.py")
COMMAND = Path(get_package_prefix("cascade_cp_ros"), "bin", "cascade-cp")


def check(context):
    check_arguments(__file__, context.argv, generate_launch_description())


def stop(event, context):
    if event.returncode and not context.is_shutdown:
        raise CascadeError("the player failed; its own message above says why")
    return Shutdown(reason="the recording has ended")


def player(context):
    given = context.launch_configurations
    camera = Path("/", given["namespace"].strip("/"), given["image"])
    data = Path(given["data"]).expanduser()
    command = [str(COMMAND), "play", str(data), "--clock", "--wait", "900", "--publish-on", str(camera)]
    if given["loop"].lower() == "true":
        command.append("--loop")
    for name in ("topic", "rate"):
        if given[name]:
            command += [f"--{name}", given[name]]
    return [
        ExecuteProcess(cmd=command, name="player", output="screen", additional_env=launch_environment(), on_exit=stop)
    ]


def generate_launch_description():
    return LaunchDescription(
        [
            DeclareLaunchArgument("data", description="A bag, a TUM folder or a folder of images."),
            DeclareLaunchArgument("map", description="The keyframe map."),
            DeclareLaunchArgument("topic", default_value="", description="The bag's camera, if it has several."),
            DeclareLaunchArgument("rate", default_value="", description="Frames a second. With none, as recorded."),
            DeclareLaunchArgument(
                "loop",
                default_value="true",
                choices=FLAG,
                description="Start again at the end.",
            ),
            OpaqueFunction(function=check),
            # No transforms are played, so the markers go straight into RViz's fixed frame.
            IncludeLaunchDescription(
                PythonLaunchDescriptionSource(str(ROBOT)),
                launch_arguments={"use_sim_time": "true", "marker_frame": "map"}.items(),
            ),
            OpaqueFunction(function=player),
        ]
    )
