"""What is known of a tool before it is called: its name, its arguments and how to describe a call."""

import inspect
import re
import string
from collections.abc import Callable
from typing import Any

from lasthop._facts.redaction import redact, redact_text
from lasthop._runtime import frameworks
from lasthop._runtime.plain import to_plain

declared_tools: set[str] = set()

_MAX_SUMMARY_LENGTH = 300


class ToolSpec:
    def __init__(self, function: Callable[..., Any], is_write: bool, name: str | None, summary: str | None) -> None:
        if not callable(function) or (frameworks.is_theirs(function) and not inspect.isroutine(function)):
            raise TypeError(
                f"@lasthop.tool takes a function, not {type(function).__name__}. "
                "Put it directly on the function, under the framework's own decorator."
            )
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("A tool must return its result: a generator would do its work after the call has ended.")
        self.name = (
            name or getattr(function, "__name__", None) or getattr(getattr(function, "func", None), "__name__", "")
        )
        if not isinstance(self.name, str) or not re.fullmatch(r"[^\s\x00]{1,200}", self.name):
            raise ValueError(f"A tool needs a name without spaces, as the model knows it; got name={self.name!r}")
        self.is_write = is_write
        self.is_async = inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)
        self._summary = summary
        self._signature = inspect.signature(function)
        self._injected = {
            parameter.name
            for position, parameter in enumerate(self._signature.parameters.values())
            if (position == 0 and parameter.name in ("self", "cls"))
            or any(marker in str(parameter.annotation) for marker in frameworks.CONTEXT_ANNOTATIONS)
        }
        self._check_summary()

    def _check_summary(self) -> None:
        parameters = self._signature.parameters
        if self._summary is None or any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
            return
        for _, field, _, _ in string.Formatter().parse(self._summary):
            if field is not None and re.split(r"[.\[]", field)[0] not in parameters:
                raise ValueError(
                    f"The summary of {self.name} names {{{field}}}, but its arguments are: {', '.join(parameters)}"
                )

    def arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """By name and with defaults, however they were passed, and without what a framework injects."""
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        named: dict[str, Any] = {}
        for name, value in bound.arguments.items():
            if self._signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
                named.update(value)
            else:
                named[name] = value
        return {
            name: value
            for name, value in named.items()
            if name not in self._injected and not frameworks.is_one_of(value, frameworks.CONTEXT_TYPES)
        }

    def summarise(self, arguments: dict[str, Any]) -> str | None:
        if self._summary is None:
            return None
        try:
            text = _SummaryFormatter().vformat(self._summary, (), arguments)
        except Exception:  # a template that does not fit these values must not stop the write
            text = self._summary
        return " ".join(redact_text(text[: _MAX_SUMMARY_LENGTH * 8]).split())[:_MAX_SUMMARY_LENGTH]


class _SummaryFormatter(string.Formatter):
    def get_field(self, field_name: str, args: Any, kwargs: Any) -> tuple[Any, str]:
        value, used = super().get_field(field_name, args, kwargs)
        plain = to_plain(value)
        key = field_name.rstrip("]")
        redacted = next(iter(redact({key: plain}).values()))
        return value if redacted == plain else redacted, used
