"""Reads the ROS graph for velocities that reach the base without passing the lock."""

from typing import Any

from rclpy.node import Node, NodeNameNonExistentError

_VELOCITIES = {"geometry_msgs/msg/Twist", "geometry_msgs/msg/TwistStamped"}


def bypassers(node: Node, base: str, lock_topic: str) -> list[str]:
    """Name the nodes that publish on the base's topic, and neither hear the lock nor pass on only what did."""

    def obeys(endpoint: Any, passed: frozenset[str]) -> bool:
        try:
            inputs = dict(node.get_subscriber_names_and_types_by_node(endpoint.node_name, endpoint.node_namespace))
        except NodeNameNonExistentError:  # It is coming or going.
            return True
        topics = {topic for topic, kinds in inputs.items() if _VELOCITIES.intersection(kinds)} - passed
        senders = [each for topic in topics for each in node.get_publishers_info_by_topic(topic)]
        return lock_topic in inputs or (bool(senders) and all(obeys(each, passed | topics) for each in senders))

    listeners = node.get_subscriptions_info_by_topic(base)
    locked = {_name(each) for each in node.get_subscriptions_info_by_topic(lock_topic)}
    if listeners and all(_name(each) in locked for each in listeners):
        return []  # The topic is an input of the multiplexer, and the base has another.
    publishers = node.get_publishers_info_by_topic(base)
    return sorted({_name(each) for each in publishers if not obeys(each, frozenset([base]))})


def _name(endpoint: Any) -> str:
    return f"{endpoint.node_namespace.rstrip('/')}/{endpoint.node_name}"
