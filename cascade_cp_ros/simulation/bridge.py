"""Connects a simulated robot to the real nodes, in real time: its camera and odometry out, its velocity in."""

import math
import time
from pathlib import Path

from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry

from cascade_cp_ros.decision.follower import Velocity
from cascade_cp_ros.model.folder import Deployment
from cascade_cp_ros.nodes.player import Player
from cascade_cp_ros.nodes.sandbox import Sandbox
from cascade_cp_ros.offline.recordings.frames import Frame
from cascade_cp_ros.simulation.site import Robot, Site

_COMMAND_TIMEOUT = 0.5
"""Seconds after which the base stops by itself."""
_LONGEST_STEP = 0.05


class Bridge:
    def __init__(self, box: Sandbox, site: Site, robot: Robot) -> None:
        self._box, self._site, self.robot = box, site, robot
        self._player = Player(box.node, "image", site.look(robot).image)
        self._odometry = box.node.create_publisher(Odometry, "odom", 10)
        self._commands = box.record(Twist, "cmd_vel_follower", lambda twist: (time.monotonic(), twist))
        self._moved = time.monotonic()

    def start_nodes(self, deployment: Deployment, map_file: Path) -> None:
        model, box = deployment.model.folder.resolve(), self._box
        self.nodes = {
            "perception": box.start("perception", map=map_file, model=model, device=deployment.networks.device),
            "calibration": box.start("calibration", model=model),
            "governor": box.start("governor"),
            "follower": box.start("follower"),
        }
        box.wait_for_nodes(self._player)
        box.wait_for(lambda: self._odometry.get_subscription_count() == 3, "the nodes to listen to the odometry")
        self._moved = time.monotonic()

    @property
    def arrived(self) -> bool:
        return "At the route's end" in self.nodes["follower"].output

    def step(self, period: float) -> tuple[int, Frame]:
        """Publish one frame, and drive until the next is due. Gives it, and the stamp that it went out with."""
        due, frame = time.monotonic() + period, self._site.look(self.robot)
        stamp = self._player.publish(frame)
        while True:
            self._move()
            if (left := due - time.monotonic()) <= 0:
                return stamp, frame
            self._box.spin(min(left, _LONGEST_STEP))
            self._box.check("driving")

    def _move(self) -> None:
        now, wanted = time.monotonic(), Velocity()
        if self._commands and now - self._commands[-1][0] < _COMMAND_TIMEOUT:
            wanted = Velocity(self._commands[-1][1].linear.x, self._commands[-1][1].angular.z)
        self.robot.drive(wanted, now - self._moved)
        self._moved, (_, place, heading), message = now, self.robot.odometry, Odometry()
        message.header.stamp, message.header.frame_id = self._box.node.get_clock().now().to_msg(), "odom"
        pose = message.pose.pose
        pose.position.x, pose.position.y = float(place.real), float(place.imag)
        pose.orientation.z, pose.orientation.w = math.sin(heading / 2), math.cos(heading / 2)
        self._odometry.publish(message)
