"""What is known of a tool before it is called: its options, its arguments and the type of its result."""

import copy
import functools
import inspect
import re
import string
import types
import typing
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, Literal, NamedTuple, Required, TypedDict, Unpack

from msgspec import Struct

from lasthop._facts.redaction import redact, redact_text
from lasthop._runtime.base import frameworks
from lasthop._runtime.base.arguments import checked_retries
from lasthop._runtime.base.containment import log
from lasthop._runtime.base.plain import call_digest, to_plain
from lasthop._runtime.catalog import result_schemas
from lasthop._runtime.catalog.results import DoubtfulCall
from lasthop._store.db.fork_barrier import fork_barrier

_MAX_SUMMARY_LENGTH = 300
_MAX_SHOWN_VALUE = 40
_PAGE_WORDS = re.compile(r"\b(?:html|web ?pages?|markup)\b", re.IGNORECASE)
# Not the format of what it takes, as in "Turn the CSV data into a report".
_DATA_WORDS = re.compile(
    r"(?<!from )(?<!from a )(?<!from the )\b(?:json|csv|tsv|yaml)\b"
    r"(?!(?: \w+){0,2} (?:into|to) (?!(?:json|csv|tsv|yaml)))",
    re.IGNORECASE,
)
_SIMPLE_TYPES = (str, int, float, bool, Any, inspect.Parameter.empty)


class ToolArguments(TypedDict, total=False):
    effect: Required[Literal["read", "write"] | Callable[..., str]]
    summary: str | None
    key: Callable[..., object] | None
    reconcile: Callable[[DoubtfulCall], Any] | None
    accepts_key: bool
    repeatable: bool
    not_applied: type[BaseException] | tuple[type[BaseException], ...] | list[type[BaseException]]
    scope: Literal["task", "session"]
    on_failure: Literal["return", "raise"]
    detect_errors: bool
    retries: int
    polls: bool


class ToolOptions(NamedTuple):
    effect: str | Callable[..., str]
    summary: str | None = None
    key: Callable[..., object] | None = None
    reconcile: Callable[[DoubtfulCall], Any] | None = None
    accepts_key: bool = False
    repeatable: bool = False
    not_applied: tuple[type[BaseException], ...] = ()
    scope: str = "task"
    on_failure: str = "return"
    detect_errors: bool = True
    retries: int = 0
    polls: bool = False

    @classmethod
    def checked(cls, **arguments: Unpack[ToolArguments]) -> "ToolOptions":
        given: dict[str, Any] = dict(arguments)
        if "effect" not in given:
            raise TypeError('Say what the tool does: effect="read" or effect="write"')
        if unknown := given.keys() - cls._fields:
            raise TypeError(
                f"A tool has no option {', '.join(sorted(unknown))}. It has: name, {', '.join(cls._fields)}"
            )
        kinds = given.pop("not_applied", None) or ()
        options = cls(**given, not_applied=tuple(kinds) if isinstance(kinds, list | tuple | set) else (kinds,))
        for name, choices in (
            ("effect", ("read", "write")),
            ("scope", ("task", "session")),
            ("on_failure", ("return", "raise")),
        ):
            if getattr(options, name) not in choices and not (name == "effect" and callable(options.effect)):
                raise ValueError(f'{name} must be "{choices[0]}" or "{choices[1]}", not {getattr(options, name)!r}')
        for name in ("key", "reconcile"):
            if getattr(options, name) is not None and not callable(getattr(options, name)):
                raise TypeError(f"{name} must be a function, not {type(getattr(options, name)).__name__}")
        if not all(isinstance(kind, type) and issubclass(kind, BaseException) for kind in options.not_applied):
            raise TypeError(f"not_applied takes exception classes, not {kinds!r}")
        if options.effect == "read" and (
            meant := [name for name in ("reconcile", "accepts_key") if getattr(options, name)]
        ):
            raise ValueError(f'{meant[0]} applies to writes only. Is this tool effect="write"?')
        checked_retries("retries", options.retries)
        return options


class Arguments(Struct):
    named: dict[str, Any]
    """By name and with defaults, however they were passed, and without what a framework injects."""
    context: Any = None
    receiver: tuple[Any, ...] = ()
    """`self`, for a method."""
    model_call_id: str | None = None


class ToolSpec:
    """`function` is None for a declared tool, which an integration intercepts."""

    def __init__(
        self, name: str, options: ToolOptions, function: Callable[..., Any] | None = None, origin: str | None = None
    ) -> None:
        self.name = name
        self.options = options
        self.is_write = options.effect != "read"
        self.origin = _origin_of(function) if function else origin
        """What tells it from another tool with its name."""
        self.function = function
        self.executor: str | None = None
        """Names the gateway's client that runs it, and that asks before each call."""
        self._parameters = dict(inspect.signature(function).parameters) if function else {}
        self._signature = inspect.Signature(list(self._parameters.values()))
        self._injected = {
            parameter.name
            for position, parameter in enumerate(self._parameters.values())
            if (position == 0 and parameter.name in ("self", "cls"))
            or any(marker in str(parameter.annotation) for marker in frameworks.CONTEXT_ANNOTATIONS)
        }
        self._collector = next((each.name for each in self._parameters.values() if each.kind is each.VAR_KEYWORD), None)
        self._hints: dict[str, Any] = {}
        self._adapters: dict[str, Any] = {}
        self.result_schema = functools.cache(self._result_schema)
        if function is not None and self._collector is None:
            self._check_summary()

    def _check_summary(self) -> None:
        for _, field, _, _ in string.Formatter().parse(self.options.summary or ""):
            if field is not None and re.split(r"[.\[]", field)[0] not in self._parameters:
                raise ValueError(
                    f"The summary of {self.name} names {{{field}}}, but it takes: {', '.join(self._parameters)}"
                )

    def arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Arguments:
        """Raises TypeError if they do not fit."""
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        given = bound.arguments
        if self._collector is not None:
            given = {
                **{name: value for name, value in given.items() if name != self._collector},
                **given[self._collector],
            }
        named, context = {}, None
        for name, value in given.items():
            if name in self._injected or frameworks.is_one_of(value, frameworks.CONTEXT_TYPES):
                context = value if context is None or name not in self._injected else context
            else:
                named[name] = value
        bound_to = (self.function.__self__,) if inspect.ismethod(self.function) else ()
        return Arguments(named, context, (given["self"],) if "self" in self._injected else bound_to)

    def for_call(self, named: Mapping[str, Any]) -> "ToolSpec":
        """As a read, if its `effect` is a function that takes this call for one."""
        if not callable(self.options.effect):
            return self
        try:
            effect = self.options.effect(**named)
        except Exception as error:
            effect = type(error).__name__
        if effect not in ("read", "write"):
            log.warning('effect= of %s gave %.40r, not "read" or "write", so this call is a write.', self.name, effect)
        if effect != "read":
            return self
        as_read = copy.copy(self)
        as_read.is_write = False
        return as_read

    def digest_of_proposal(self, values: Mapping[str, Any]) -> str | None:
        """The digest that a call with these JSON arguments will have once a framework has bound and converted them."""
        if self.function is None:
            return None
        defaults = {name: each.default for name, each in self._parameters.items() if each.default is not each.empty}
        named = {name: value for name, value in {**defaults, **values}.items() if name not in self._injected}
        return call_digest(self.name, to_plain(self.typed_arguments(named)))

    def typed_arguments(self, named: Mapping[str, Any]) -> dict[str, Any]:
        typed = dict(named)
        for name, value in named.items():
            with suppress(Exception):
                if (
                    name in self._parameters
                    and self._hint(name) not in _SIMPLE_TYPES
                    and (adapter := self._adapter(name))
                ):
                    typed[name] = adapter.validate_python(value)
        return typed

    def key_of(self, named: dict[str, Any], arguments_digest: str) -> str:
        key = self.options.key
        return arguments_digest if key is None else call_digest(self.name, ["key", to_plain(key(**named))])

    def summarise(self, named: dict[str, Any], plain: Any) -> str | None:
        template = self.options.summary
        if template is None:
            # So that a person can tell two calls apart.
            shown = (f"{name}={str(value)[:_MAX_SHOWN_VALUE]}" for name, value in redact(plain).items())
            return " ".join(f"{self.name}({', '.join(shown)})".split())[:_MAX_SUMMARY_LENGTH] if named else None
        try:
            text = _SummaryFormatter().vformat(template, (), named)
        except Exception:  # a template that does not fit these values must not stop the write
            text = template
        return " ".join(redact_text(text[: _MAX_SUMMARY_LENGTH * 8]).split())[:_MAX_SUMMARY_LENGTH]

    @property
    def returns_nothing(self) -> bool:
        return self._hint("return") is type(None)

    @property
    def speaks_of_pages(self) -> bool:
        return _PAGE_WORDS.search(self._described) is not None

    @property
    def promises_data(self) -> bool:
        """Beyond what validation holds it to: its type lets text through beside data, or its words name a format."""
        hint = self._hint("return")
        choices = set(typing.get_args(hint)) if typing.get_origin(hint) in (typing.Union, types.UnionType) else set()
        return bool(str in choices and choices - {str, bytes, type(None)}) or bool(_DATA_WORDS.search(self._described))

    @property
    def _described(self) -> str:
        return f"{self.name.replace('_', ' ')} {getattr(self.function, '__doc__', None) or ''}"

    def _result_schema(self) -> str | None:
        if (hint := self._hint("return")) in (Any, type(None)):
            return None
        with fork_barrier:
            return result_schemas.of_plain_type(hint) or result_schemas.of_adapter(self._adapter("return"))

    def is_valid_result(self, result: Any) -> bool:
        expected = self._hint("return")
        if expected is type(result) or expected in (Any, type(None)) or isinstance(result, Iterator):
            return True
        try:
            self.as_result(result)
        except ValueError:
            return False
        return True

    def as_result(self, data: Any) -> Any:
        """`data` as the annotated type. Raises ValueError if it is not one."""
        adapter = self._adapter("return") if self._hint("return") not in (Any, type(None)) else None
        try:
            return data if adapter is None else adapter.validate_python(data, by_name=True, by_alias=True)
        except (TypeError, RuntimeError):  # the annotation is not one that pydantic can check
            return data

    def _hint(self, name: str) -> Any:
        """Not before its first use, when the names in it exist. One that only a type checker knows counts as `Any`."""
        if name not in self._hints:
            function, hint = inspect.unwrap(self.function) if self.function else None, Any
            with suppress(Exception):
                holder = type("Hint", (), {"__annotations__": {name: function.__annotations__[name]}})
                hint = typing.get_type_hints(holder, {}, getattr(function, "__globals__", {}), include_extras=True)[
                    name
                ]
            self._hints[name] = hint
        return self._hints[name]

    def _adapter(self, name: str) -> Any:
        if name not in self._adapters:
            with fork_barrier:
                self._adapters[name] = _adapter_for(self._hint(name))
        return self._adapters[name]


def _origin_of(function: Callable[..., Any]) -> str:
    plain: Any = inspect.unwrap(function)
    while isinstance(plain, functools.partial):
        plain = inspect.unwrap(plain.func)
    if inspect.ismethod(plain):  # two classes may inherit one method
        owner = plain.__self__ if isinstance(plain.__self__, type) else type(plain.__self__)
        return f"{owner.__module__}:{owner.__qualname__}.{plain.__name__}"
    named = plain if hasattr(plain, "__qualname__") else type(plain)
    line = f":{plain.__code__.co_firstlineno}" if named.__qualname__.endswith("<lambda>") else ""
    return f"{named.__module__}:{named.__qualname__}{line}"


def _adapter_for(hint: Any) -> Any:
    """None if pydantic cannot check this type."""
    from pydantic import ConfigDict, TypeAdapter

    # A model takes no config from outside, and any other class needs one.
    for config in (None, ConfigDict(arbitrary_types_allowed=True)):
        with suppress(Exception):
            return TypeAdapter(_checkable(hint), config=config)
    return None


def _checkable(hint: Any) -> Any:
    """Before Python 3.12, pydantic takes only the TypedDict of typing_extensions."""
    import typing_extensions

    if typing.is_typeddict(hint):
        hints = typing.get_type_hints(hint)
        fields = {
            name: _checkable(item) if name in hint.__required_keys__ else typing.NotRequired[_checkable(item)]
            for name, item in hints.items()
        }
        build: Any = typing_extensions.TypedDict
        return build(hint.__name__, fields)
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    return origin[tuple(map(_checkable, parts))] if origin in (list, dict, tuple) and parts else hint


class _SummaryFormatter(string.Formatter):
    def get_field(self, field_name: str, args: Any, kwargs: Any) -> tuple[Any, str]:
        value, used = super().get_field(field_name, args, kwargs)
        plain = to_plain(value)
        redacted = next(iter(redact({field_name.rstrip("]"): plain}).values()))
        return value if redacted == plain else redacted, used
