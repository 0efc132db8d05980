"""The types of arguments, for the stubs and for `aio`."""

from collections.abc import Collection, Iterable, Mapping
from datetime import datetime, timedelta
from typing import Literal, Protocol, TypeAlias, TypedDict

from ._native import Bookmark, Message


class Buffer(Protocol):
    def __buffer__(self, flags: int, /) -> memoryview: ...


Span: TypeAlias = float | timedelta
Start: TypeAlias = Literal["oldest", "now"] | Bookmark | int | datetime
Property: TypeAlias = str | int | float | bool
Messages: TypeAlias = Message | int | Iterable[Message | int]


class SendOptions(TypedDict, total=False):
    properties: Mapping[str, Property] | None
    delay: Span | None
    not_before: datetime | None
    ttl: Span | None
    to: str | Collection[str] | None
