"""Declares a node's settings as ROS parameters."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Generic, TypeVar

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor, SetParametersResult
from rclpy.node import Node

from cascade_cp_ros.errors import CascadeError
from cascade_cp_ros.nodes.parameter_names import check_names
from cascade_cp_ros.settings import (
    CalibrationSettings,
    FollowerSettings,
    GovernorSettings,
    PerceptionSettings,
    Setting,
    settings_of,
)

Settings = TypeVar("Settings", PerceptionSettings, CalibrationSettings, GovernorSettings, FollowerSettings)


class Parameters(Generic[Settings]):
    """Declares the parameters, and keeps their `values` up to date. Raises CascadeError for a wrong one."""

    def __init__(self, node: Node, kind: type[Settings], on_change: Callable[[Settings], None] | None = None) -> None:
        self._settings = settings_of(kind)
        self._on_change: Callable[[Settings], None] | None = on_change
        check_names(node, set(self._settings))
        values = {}
        for name, setting in self._settings.items():
            # Declared bare first, so that a value out of range gets our message and not a traceback.
            given = node.declare_parameter(name, setting.default, ParameterDescriptor(dynamic_typing=True)).value
            values[name] = setting.check(name, given)
            node.undeclare_parameter(name)
            node.declare_parameter(name, values[name], _descriptor(setting), ignore_override=True)
        self.values: Settings = kind(**values)
        node.add_on_set_parameters_callback(self._change)

    def _change(self, parameters: list[Any]) -> SetParametersResult:
        ours = [each for each in parameters if each.name in self._settings]
        try:
            changes = {each.name: self._settings[each.name].check(each.name, each.value) for each in ours}
            self.values = replace(self.values, **changes)
        except CascadeError as error:
            return SetParametersResult(successful=False, reason=str(error))
        if self._on_change is not None:
            self._on_change(self.values)
        return SetParametersResult(successful=True)


def _descriptor(setting: Setting) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(
        description=setting.description,
        additional_constraints=setting.allowed,
        read_only=not setting.live,
        dynamic_typing=True,
    )
    if setting.limits is not None:
        low, high = setting.limits
        if isinstance(setting.default, int):
            descriptor.integer_range = [IntegerRange(from_value=int(low), to_value=int(high))]
        else:
            descriptor.floating_point_range = [FloatingPointRange(from_value=float(low), to_value=float(high))]
    return descriptor
