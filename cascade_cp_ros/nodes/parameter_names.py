"""Refuses parameters that ROS would ignore in silence: unknown names, and sections that miss their node."""

import re
import sys
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml
from rclpy.node import Node

from cascade_cp_ros.errors import CascadeError
from cascade_cp_ros.nodes.launching import this_launch
from cascade_cp_ros.settings import NODES, settings_of
from cascade_cp_ros.spelling import bare, is_slip_of, nearest

_OF_ROS = ("use_sim_time", "start_type_description_service", "qos_overrides")
_SIMILAR = 0.8

Sections = dict[str, set[str]]
"""For each section of a parameter file, the dotted names in it."""


def check_names(node: Node, known: set[str]) -> None:
    """Raise CascadeError for a parameter that was meant for this node, and would not take effect.

    What is given to every node, as under `/**`, may be another node's. Only a plain slip is refused there.
    """
    for_this_node: set[str] = set()
    for source, sections in _given():
        _check_sections(node, source, sections, known)
        for_this_node.update(*(names for section, names in sections.items() if _names_node(section, node)))
    known = known | {"use_sim_time"}
    # rclpy has no public list of the parameters that were given but not declared.
    for name in sorted(node._parameter_overrides.keys() - known):
        if name.partition(".")[0] in _OF_ROS:
            continue
        problem = f"{node.get_name()} has no parameter {name}; {_advice(name, known)}"
        if name.startswith(f"{node.get_name()}."):
            raise CascadeError(f"{problem}, and the node's name goes above ros__parameters, not below it")
        if name in for_this_node or any(is_slip_of(name, each) for each in known):
            raise CascadeError(problem)
        if nearest(name, known, cutoff=_SIMILAR):
            node.get_logger().warning(problem)


def _advice(name: str, known: set[str]) -> str:
    slips = [each for each in known if is_slip_of(name, each)]
    for owner, kind in NODES.items():
        if not slips and (meant := next((each for each in settings_of(kind) if is_slip_of(name, each)), None)):
            return f"{meant} is one of the {owner} node's"
    return f"the nearest is {nearest(name, slips or known)}"


def _given() -> Iterator[tuple[str, Sections]]:
    """Give each parameter file and each -p as its source and its sections."""
    # A launch file names its nodes, and uses -p only for what SetParameter gives to all of them.
    launched = this_launch() or any(word.startswith("__node:=") for word in sys.argv)
    for option, value in pairwise(sys.argv):
        if option == "--params-file":
            # ROS allows tabs where PyYAML does not.
            documents = yaml.load_all(Path(value).read_bytes().expandtabs(), yaml.BaseLoader)
            yield value, dict(section for document in documents if document for section in _sections(document))
        elif option in ("-p", "--param"):
            prefix, _, name = value.partition(":=")[0].rpartition(":")
            unprefixed = "/**" if launched else ""
            yield f"-p {value}", {f"/**/{prefix}" if prefix else unprefixed: {name}}


def _sections(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, set[str]]]:
    """A node's name may be split over nested keys."""
    for key, value in tree.items():
        if key == "ros__parameters":
            yield prefix, set(_dotted(value))
        elif isinstance(value, dict):
            yield from _sections(value, f"{prefix}/{key.strip('/')}")


def _dotted(tree: Any) -> Iterator[str]:
    for key, value in dict(tree).items():
        if isinstance(value, dict):
            yield from (f"{key}.{name}" for name in _dotted(value))
        else:
            yield key


def _matches(section: str, name: str) -> bool:
    wildcards = {"**": r"(/\w+)*", "*": r"/\w+"}
    pattern = "".join(wildcards.get(part, f"/{re.escape(part)}") for part in section.split("/") if part)
    return re.fullmatch(pattern, name) is not None


def _names_node(section: str, node: Node) -> bool:
    """The empty section stands for the node's own command line."""
    return not section or (not section.endswith("*") and _matches(section, node.get_fully_qualified_name()))


def _check_sections(node: Node, source: str, sections: Sections, known: set[str]) -> None:
    full_name = node.get_fully_qualified_name()
    namespace, _, name = full_name.rpartition("/")
    has_own = any(_names_node(section, node) for section in sections)
    for section, names in sections.items():
        if _names_node(section, node) or not any(nearest(each, known, cutoff=_SIMILAR) for each in names):
            continue
        written_namespace, _, written = section.rpartition("/")
        here = _matches(written_namespace, namespace) or bare(written_namespace) == bare(namespace)
        problem = f"the section {section} of {source} does not reach {full_name}; name it /**/{name}"
        if written != name:
            # Names that differ in a number, such as governor and governor2, are two nodes.
            numbered = re.findall(r"\d+", written) != re.findall(r"\d+", name)
            if (here or not written_namespace) and not numbered and is_slip_of(written.removesuffix("_node"), name):
                raise CascadeError(problem)
        elif not has_own:
            if here or not written_namespace or not namespace:
                raise CascadeError(problem)
            node.get_logger().warning(problem)  # It may be another robot's.
