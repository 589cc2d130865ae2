"""Reads JSON or JSON Lines of any length as records of bounded size, and goes on after a broken one.

A long list is given item by item, each inside a copy of what enclosed it, so that it reads as a document of its own.
"""

import json
import re
from collections.abc import Callable, Container, Iterator, Mapping
from typing import Any, NamedTuple

from lasthop._ingest.spans import Broken, Stray

MAX_RECORD_BYTES = 64 * 1024 * 1024
MAX_NESTING = 200
TOO_DEEP = f"it is nested deeper than {MAX_NESTING} levels"

Splits = Mapping[str, "Splits | None"]
"""The keys whose lists are given item by item, each with those inside its items."""
Record = tuple[int, Any]
"""A line number, and a value or a `Broken`."""
_Wrap = Callable[[Any], Any]
"""Puts an item into a copy of what enclosed it."""

_WINDOW = 256 * 1024
_LONGEST_FIRST_ITEM = 16 * 1024 * 1024
_CUT_OFF = "the record is cut off"
_EMPTY_LIST = re.compile(r"\[\s*\]")
_FIRST_KEY = re.compile(r'(?:\[\s*)?\{\s*"(\w+)"')
_SPACE = re.compile(r"[ \t\r\n\ufeff]*")
_OPENING_LINE = re.compile(r"[\[{][ \t\r]*\n")
_LIKE_A_RECORD = re.compile(r'\{\s*(?:"|$)|\[\s*[\[{]')
_OPENS_AN_OBJECT = re.compile(r"[^\n]{0,2000}\{[ \t\r]*\n")
_WHOLE_LINE = re.compile(r"\n([\[{][^\n]*[\]}])[ \t\r]*(?=\n|$)")
_decode_from = json.JSONDecoder().raw_decode


class JsonLayout(NamedTuple):
    splits: Splits
    is_document: Callable[[Any], bool]
    """An outermost object's list of such items is given item by item too, whatever its key."""
    is_message: Callable[[Any], bool]
    """A list of such items is one record."""
    kept_whole: tuple[str, ...]
    """The keys whose lists of documents make sense only inside their own."""
    envelopes: tuple[str, ...] = ()
    """The keys of `splits` that other records have too. They count only if what they hold opens with a key to split."""


class _Unreadable(Broken):
    def __init__(self, reason: str, line: int) -> None:
        super().__init__(reason)
        self.line = line


def is_too_deep(value: object) -> bool:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        if not (level := [each for each in level if type(each) is dict or type(each) is list]):
            return False
        level = [item for each in level for item in (each.values() if type(each) is dict else each)]
    return True


def _checked(value: Any, wrap: _Wrap) -> Any:
    return Broken(TOO_DEEP) if is_too_deep(value) else wrap(value)


class JsonRecords:
    def __init__(self, read: Callable[[], str], layout: JsonLayout) -> None:
        """`read` gives the next piece of text, and an empty one at the end."""
        self._read, self._layout = read, layout
        self._text, self._at, self._is_over = "", 0, False
        self.line = 1
        self._indent: str | None = ""
        """The white space before the position, if nothing else is before it on its line."""
        self._is_one_line = False

    def __iter__(self) -> Iterator[Record]:
        while self._peek():
            self._is_one_line = self._starts_a_line_record()
            is_prose = not any(each.match(self._text, self._at) for each in (_LIKE_A_RECORD, _OPENS_AN_OBJECT))
            try:
                is_a_list = self._peek() == "[" and not self._layout.is_message(self._first_item())
                yield from (self._items if is_a_list else self._split)(self._layout.splits, lambda value: value)
            except _Unreadable as broken:
                kind = Stray if is_prose else Broken
                goes_on = self._is_one_line and self._skip_to("\n")
                is_rest_lost = not goes_on and not self._is_one_line and str(broken) != _CUT_OFF
                yield (
                    broken.line,
                    Broken(f"{broken}; the rest of the file was not read") if is_rest_lost else kind(broken),
                )
                if not goes_on:
                    return
            self._is_one_line = False

    def _starts_a_line_record(self) -> bool:
        """Whether the next record is a line of JSON Lines. Only then can reading go on at the next line."""
        self._fill(_WINDOW)
        if _OPENING_LINE.match(self._text, self._at):
            return self._is_over and not self._text[self._at + 1 :].strip()
        line_end = self._text.find("\n", self._at, self._at + _WINDOW)
        if (
            line_end < 0
            or not _LIKE_A_RECORD.match(self._text, self._at)
            or self._text[line_end - 2 : line_end].rstrip()[-1:] in "]}"
        ):
            return True
        try:
            _decode_from(self._text, self._at)
        except (ValueError, RecursionError) as error:
            if self._is_over or not self._is_cut(error):
                is_last = not self._text[line_end:].strip()
                return is_last or (self._text[self._at] == "{" and bool(_WHOLE_LINE.search(self._text, self._at)))
        return False

    def _split(self, splits: Splits | None, wrap: _Wrap) -> Iterator[Record]:
        line = self.line
        # Whole if it can be, which is faster. Its parts are on one line anyway.
        if not splits or self._text[self._at] != "{" or self._ends_on_this_line():
            yield line, _checked(self._value(), wrap)
            return
        head: dict[str, Any] = {}
        was_split, size = False, 0
        for _ in self._members("}"):
            key = self._value() if self._peek() == '"' else self._fail("a name in double quotes")
            self._take(":")
            if parts := self._parts_under(key, splits, head, wrap):
                was_split = True
                yield from parts
                continue
            head[key], length = self._decoded()
            self._advance(self._at + length)
            if (size := size + length) > MAX_RECORD_BYTES:
                raise self._too_large()
        if not was_split or (splits is self._layout.splits and self._layout.is_document(head)):
            yield line, _checked(head, wrap)

    def _parts_under(self, key: str, splits: Splits, head: dict[str, Any], wrap: _Wrap) -> Iterator[Record] | None:
        layout, opening = self._layout, self._peek()
        splits_here = key in splits and (key not in layout.envelopes or self._opens_with(splits[key] or ()))
        if splits_here and opening == "{":
            return self._split(splits[key], lambda inner: wrap({**head, key: inner}))
        if opening != "[" or key in layout.kept_whole or _EMPTY_LIST.match(self._text, self._at):
            return None
        if splits_here or (
            splits is layout.splits and layout.is_document(self._first_item()) and not layout.is_document(head)
        ):
            return self._items(splits.get(key), lambda item: wrap({**head, key: [item]}))
        return None

    def _opens_with(self, keys: Container[str]) -> bool:
        self._fill(_WINDOW)
        first = _FIRST_KEY.match(self._text, self._at)
        return first is not None and first[1] in keys

    def _first_item(self) -> Any:
        """Of the list that starts here, which is left unread. None if it is broken or long."""
        self._fill(_WINDOW)
        space = _SPACE.match(self._text, self._at + 1)
        assert space is not None
        try:
            item = self._decoded(space.end() - self._at, _LONGEST_FIRST_ITEM)[0]
        except _Unreadable:
            return None
        return None if is_too_deep(item) else item

    def _ends_on_this_line(self) -> bool:
        line_end = self._text.find("\n", self._at, self._at + _WINDOW)
        return line_end > 0 and self._is_one_line

    def _items(self, splits: Splits | None, wrap: _Wrap) -> Iterator[Record]:
        for _ in self._members("]"):
            while True:
                indent = None if self._is_one_line or not self._peek() else self._indent
                try:
                    yield from self._split(splits, wrap) if self._peek() else self._fail("a value")
                    break
                except _Unreadable as broken:
                    if indent is None or not self._skip_to(f"\n{indent}{{"):
                        raise
                    yield broken.line, Broken(broken)

    def _members(self, closing: str) -> Iterator[None]:
        """Stops before each member of the list or object that starts here, for the caller to read it."""
        self._advance(self._at + 1)
        if self._peek() != closing:
            yield
            while self._peek() != closing:
                self._take(",")
                yield
        self._advance(self._at + 1)

    def _value(self) -> Any:
        value, length = self._decoded()
        self._advance(self._at + length)
        return value

    def _decoded(self, skipped: int = 0, limit: int = MAX_RECORD_BYTES) -> tuple[Any, int]:
        """The next value and its length."""
        if not self._peek():
            self._fail("a value")
        while True:
            try:
                value, end = _decode_from(self._text, self._at + skipped)
                if end < len(self._text) or self._is_over:
                    break
            except RecursionError:
                raise _Unreadable(TOO_DEEP, self.line) from None
            except ValueError as error:
                if self._is_over or not self._is_cut(error):
                    raise self._described(error) from None
            if (held := len(self._text) - self._at) > limit:
                raise self._too_large()
            self._fill(min(held * 4, limit + 1))
        if self._is_one_line and self._text.find("\n", self._at, end) >= 0:
            raise _Unreadable(_CUT_OFF, self.line)
        if end - self._at > limit:
            raise self._too_large()
        return value, end - self._at

    def _is_cut(self, error: BaseException) -> bool:
        if not isinstance(error, json.JSONDecodeError):
            return False
        may_go_on = not self._is_over and error.pos > len(self._text) - 12
        return may_go_on or error.msg.startswith("Unterminated") or error.pos == len(self._text)

    def _described(self, error: ValueError) -> _Unreadable:
        if not isinstance(error, json.JSONDecodeError):
            return _Unreadable("it holds a number that is too long", self.line)
        lines = self._text.count("\n", self._at, error.pos)
        if self._is_cut(error) or (self._is_one_line and (lines or self._text[error.pos : error.pos + 1] in "\r\n")):
            return _Unreadable(_CUT_OFF, self.line)
        return _Unreadable(f"it is not valid JSON ({error.msg.removesuffix(' at').lower()})", self.line + lines)

    def _too_large(self) -> _Unreadable:
        return _Unreadable(f"a record is larger than {MAX_RECORD_BYTES // 2**20} MiB", self.line)

    def _take(self, expected: str) -> None:
        if self._peek() != expected:
            self._fail(f"'{expected}'")
        self._advance(self._at + 1)

    def _fail(self, expected: str) -> Any:
        reason = f"it is not valid JSON (expecting {expected})" if self._peek() else _CUT_OFF
        raise _Unreadable(reason, self.line)

    def _peek(self) -> str:
        """The next character that is not white space. Empty at the end, which for a line record is its line's."""
        while True:
            space = _SPACE.match(self._text, self._at)
            assert space is not None
            if self._is_one_line and "\n" in space[0]:
                return ""
            before, indent = space[0].rpartition("\n")[1:]
            indent_so_far = "" if before else self._indent
            self._advance(space.end())
            self._indent = None if indent_so_far is None else (indent_so_far + indent)[:200]
            if self._at < len(self._text) or self._is_over:
                return self._text[self._at : self._at + 1]
            self._fill(_WINDOW)

    def _advance(self, to: int) -> None:
        self.line += self._text.count("\n", self._at, to)
        self._at, self._indent = to, None

    def _skip_to(self, marker: str) -> bool:
        """To the last character of its next occurrence."""
        while (found := self._text.find(marker, self._at)) < 0:
            if self._is_over:
                return False
            self._advance(max(self._at, len(self._text) - len(marker)))
            self._fill(_WINDOW)
        self._advance(found + len(marker) - 1)
        self._indent = marker[1:-1]
        return True

    def _fill(self, wanted: int) -> None:
        if self._is_over or (held := len(self._text) - self._at) >= wanted:
            return
        pieces = [self._text[self._at :]]
        while held < wanted + _WINDOW and not self._is_over:
            pieces.append(self._read())
            held, self._is_over = held + len(pieces[-1]), not pieces[-1]
        self._text, self._at = "".join(pieces), 0
