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
from cascade_cp_ros.settings import NODES, settings_of
from cascade_cp_ros.spelling import meant_as, nearest

_OF_ROS = ("use_sim_time", "start_type_description_service", "qos_overrides")
_OWNERS = {node: set(settings_of(kind)) for node, kind in NODES.items()}

Sections = dict[str, set[str]]
"""For each section of a parameter file, the names in it."""


def check_names(node: Node, known: set[str]) -> None:
    """Raise CascadeError for a parameter that was meant for this node, and would not reach it.

    A section for every node, such as `/**`, may hold other nodes' parameters too. Only a slip is refused there.
    """
    full_name, by_name, shared = node.get_fully_qualified_name(), set[str](), set[str]()
    for option, path in pairwise(sys.argv):
        if option == "--params-file":
            sections = dict(_sections(yaml.load(Path(path).read_bytes(), yaml.BaseLoader) or {}))
            _check_sections(path, sections, full_name, known)
            for section, names in sections.items():
                if _reaches(section, full_name):
                    (shared if section.endswith("*") else by_name).update(names)
    ours = set(_OF_ROS).union(*_OWNERS.values())
    # rclpy has no public list of the parameters that were given but not declared.
    for given in node._parameter_overrides:
        name = given.partition(".")[0]
        for_others = name in shared - by_name and meant_as(name, ours) in (None, name) and name not in known
        if given not in known and name not in _OF_ROS and not for_others:
            raise CascadeError(f"{node.get_name()} has no parameter {given}; {_advice(given, known)}")


def _advice(name: str, known: set[str]) -> str:
    if not meant_as(name, known):
        for node, names in _OWNERS.items():
            if meant := meant_as(name, names):
                return f"{meant} is one of the {node} node's"
    return f"the nearest is {nearest(name, [*known, 'use_sim_time'])}"


def _sections(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, set[str]]]:
    """A node's name may be split over nested keys."""
    for key, value in tree.items():
        if key == "ros__parameters":
            yield prefix, {name.partition(".")[0] for name in value}
        elif isinstance(value, dict):
            yield from _sections(value, f"{prefix}/{key.strip('/')}")


def _reaches(section: str, full_name: str) -> bool:
    wildcards = {"**": r"(/\w+)*", "*": r"/\w+"}
    pattern = "".join(wildcards.get(part, f"/{re.escape(part)}") for part in section.split("/") if part)
    return re.fullmatch(pattern, full_name) is not None


def _check_sections(path: str, sections: Sections, full_name: str, known: set[str]) -> None:
    """Where no section of a file names the node, one that nearly does was meant to."""
    namespace, _, name = full_name.rpartition("/")
    if any(_reaches(section, full_name) and not section.endswith("*") for section in sections):
        return
    for section, names in sections.items():
        written_namespace, _, written = section.rpartition("/")
        # Another namespace is another robot, and a numbered name, such as governor2, is another node.
        here = not written_namespace or _reaches(written_namespace.lower(), namespace.lower())
        slip = meant_as(written, [name.lower()]) or written.lower() == f"{name}_node"
        if here and slip and not re.fullmatch(rf"{name}_?\d+", written) and names & known:
            raise CascadeError(f"the section {section} of {path} does not reach {full_name}; name it /**/{name}")
