"""Node parameters, each with its description and its range, checked in one place."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor, SetParametersResult
from rclpy.node import Node

from cascade_cp_ros.errors import CascadeError


@dataclass(frozen=True)
class Setting:
    default: bool | int | float | str
    description: str
    limits: tuple[float, float] | None = None
    choices: Sequence[str] = ()
    live: bool = False
    """Whether it can change while the node runs."""

    @property
    def allowed(self) -> str:
        if self.limits is not None:
            whole = "whole " if isinstance(self.default, int) else ""
            return f"a {whole}number from {self.limits[0]} to {self.limits[1]}"
        if self.choices:
            return f"one of {', '.join(self.choices)}"
        return "true or false" if isinstance(self.default, bool) else "text"

    def check(self, name: str, value: Any) -> Any:
        """A whole number will do for a real one, as YAML files often give it."""
        checked: Any = float(value) if isinstance(self.default, float) and type(value) is int else value
        if (
            type(checked) is not type(self.default)
            or (self.limits is not None and not self.limits[0] <= value <= self.limits[1])
            or (self.choices and checked not in self.choices)
        ):
            raise CascadeError(f"{name} must be {self.allowed}, not {value!r}")
        return checked

    def descriptor(self) -> ParameterDescriptor:
        descriptor = ParameterDescriptor(
            description=self.description,
            additional_constraints=self.allowed,
            read_only=not self.live,
            dynamic_typing=True,
        )
        if self.limits is not None and isinstance(self.default, int):
            descriptor.integer_range = [IntegerRange(from_value=int(self.limits[0]), to_value=int(self.limits[1]))]
        elif self.limits is not None:
            descriptor.floating_point_range = [
                FloatingPointRange(from_value=float(self.limits[0]), to_value=float(self.limits[1]))
            ]
        return descriptor


def declare(node: Node, settings: Mapping[str, Setting], on_change: Callable[[], None] | None = None) -> dict[str, Any]:
    """Declare the parameters, and give their values in a dictionary that follows live changes."""
    values: dict[str, Any] = {}
    for name, setting in settings.items():
        # Declared bare first, so that a value out of range gets our message and not a traceback.
        given = node.declare_parameter(name, setting.default, ParameterDescriptor(dynamic_typing=True)).value
        values[name] = setting.check(name, given)
        node.undeclare_parameter(name)
        node.declare_parameter(name, values[name], setting.descriptor(), ignore_override=True)

    def change(parameters: list[Any]) -> SetParametersResult:
        try:
            values.update({p.name: settings[p.name].check(p.name, p.value) for p in parameters if p.name in settings})
        except CascadeError as error:
            return SetParametersResult(successful=False, reason=str(error))
        if on_change is not None:
            on_change()
        return SetParametersResult(successful=True)

    node.add_on_set_parameters_callback(change)
    return values
