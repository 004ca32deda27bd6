"""The governor among other nodes' limits and velocities."""

import pytest

pytest.importorskip("rclpy", reason="ROS is not sourced")
pytest.importorskip("nav2_msgs")

from geometry_msgs.msg import Twist
from nav2_msgs.msg import SpeedLimit
from rclpy.node import Node
from std_msgs.msg import Bool

from cascade_cp_ros.errors import BAD_SETUP


def test_no_source_lifts_anothers_limit(box):
    limits = box.record(SpeedLimit, "speed_limit", lambda limit: limit.speed_limit)
    topics = ("site_speed_limit", "route_speed_limit", "speed_limit")
    site, route, stray = (box.node.create_publisher(SpeedLimit, topic, 5) for topic in topics)
    box.start("governor")
    box.wait_for(lambda: limits and site.get_subscription_count() and route.get_subscription_count(), "the governor")
    box.spin(0.5)
    steps = [(site, 20, 20), (route, 10, 10), (route, 100, 20), (stray, 5, 5), (stray, 100, 20), (site, 0, 25)]
    for publisher, value, expected in steps:
        limits.clear()
        publisher.publish(SpeedLimit(percentage=True, speed_limit=float(value)))
        box.wait_for(lambda expected=expected: limits[-5:] == 5 * [expected], f"a limit of {expected}")


def test_a_velocity_that_passes_the_lock_by_is_reported(rig):
    def stage(name, inputs, output):
        node = Node(name, namespace=rig.box.namespace)
        for topic in inputs:
            node.create_subscription(Bool if topic == "overlap_lock" else Twist, topic, lambda _: None, 1)
        node.create_publisher(Twist, output, 1)
        return node

    rig.box.record(Twist, "cmd_vel")
    sound = [
        stage("controller", [], "cmd_vel_nav"),
        stage("mux", ["cmd_vel_nav", "overlap_lock"], "cmd_vel_out"),
        stage("monitor", ["cmd_vel_out"], "cmd_vel"),
    ]
    stray = [stage("smoother", ["cmd_vel_nav"], "cmd_vel"), stage("behaviours", [], "cmd_vel")]
    rig.box.start("governor")
    namespace = rig.box.namespace
    expected = f"bypassed: {namespace}/cmd_vel comes straight from {namespace}/behaviours, {namespace}/smoother;"
    rig.box.wait_for(lambda: expected in rig.health("governor")["message"], "the report")
    for node in stray:
        node.destroy_node()
    rig.box.wait_for(lambda: rig.health("governor")["message"].startswith("Locked"), "the report to end")
    for node in sound:
        node.destroy_node()


@pytest.mark.parametrize("name", ["limit_topics", "base_topic"])
def test_a_topic_that_cannot_be_one_stops_start_up(box, name):
    governor = box.start("governor", **{name: "[a]"})
    assert (governor.popen.wait(60), f"error: {name} must be" in governor.output) == (BAD_SETUP, True)
