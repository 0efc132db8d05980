"""ringbus for asyncio. Each call takes the arguments of its blocking namesake.

Cancelling a read or a take loses nothing: the next one gets what had arrived. A send that is
cancelled may still be stored, and then before any later one.
"""

import asyncio
from collections.abc import Callable, Coroutine
from copy import copy
from datetime import timedelta
from functools import partial, wraps
from os import PathLike
from time import monotonic
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, Unpack

from . import _native, _threads
from ._native import Batch, Bookmark, Message
from ._types import Buffer, Messages, SendOptions, Span, Start

__all__ = [
    "BackgroundPublisher",
    "Channel",
    "Publisher",
    "Reader",
    "Realm",
    "Subscriber",
    "connect",
]

_P = ParamSpec("_P")
_T = TypeVar("_T")
_U = TypeVar("_U")
_N = TypeVar(
    "_N",
    bound=_native.Publisher
    | _native.BackgroundPublisher
    | _native.Reader
    | _native.Subscriber,
)


class _Client(Generic[_N]):
    def __init__(self, blocking: _N) -> None:
        self._blocking = blocking
        self._line = _threads.Line()

    async def close(self) -> None:
        """Closes it, which also ends the waits of other tasks."""
        await _threads.run(self._blocking.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_exception: object) -> None:
        await self.close()

    async def _send(self, now: Callable[[], _T | None], later: Callable[[], _T]) -> _T:
        sent = now() if self._line.is_empty() else None
        if sent is None:
            return await self._line.run(later)
        if self._line.owes_turn():
            await asyncio.sleep(0)
        return sent

    async def _receive(
        self,
        poll: Callable[[], _T],
        fill: Callable[[float | None], bool],
        timeout: Span | None,
    ) -> _T:
        """Only `poll` hands anything over, and no `await` follows when it has."""
        if self._line.owes_turn():
            await asyncio.sleep(0)
        left = timeout.total_seconds() if isinstance(timeout, timedelta) else timeout
        end = None if left is None else monotonic() + left
        while not (received := poll()):
            is_filled = await self._line.run(partial(fill, left))
            left = None if end is None else max(end - monotonic(), 0)
            if not is_filled and left == 0:
                break
        return received


class Publisher(_Client[_native.Publisher]):
    """See `ringbus.Publisher`."""

    async def send(
        self, type: str, payload: Buffer, **options: Unpack[SendOptions]
    ) -> Bookmark:
        return await self._send(
            partial(self._blocking._send_now, type, payload, options),
            partial(self._blocking.send, type, payload, **options),
        )

    async def send_batch(self, batch: Batch) -> Bookmark:
        return await self._line.run(partial(self._blocking.send_batch, copy(batch)))

    async def sync(self) -> None:
        await self._line.run(self._blocking.sync)


class BackgroundPublisher(_Client[_native.BackgroundPublisher]):
    """See `ringbus.BackgroundPublisher`."""

    async def send(
        self, type: str, payload: Buffer, **options: Unpack[SendOptions]
    ) -> int:
        return await self._send(
            partial(self._blocking._send_now, type, payload, options),
            partial(self._blocking.send, type, payload, **options),
        )

    async def flush(self) -> Bookmark | None:
        return await self._line.run(self._blocking.flush)


class Reader(_Client[_native.Reader]):
    """See `ringbus.Reader`."""

    @property
    def bookmark(self) -> Bookmark:
        return self._blocking.bookmark

    async def read(self, timeout: Span | None = None) -> Message | None:
        return await self._receive(self._blocking._poll, self._blocking._fill, timeout)

    async def seek(self, start: Start) -> None:
        await self._line.run(partial(self._blocking.seek, start))

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Message:
        message = await self.read(self._blocking._patience)
        if message is None:
            await self._line.run(self._blocking._check_connected)
            raise StopAsyncIteration
        return message


class Subscriber(_Client[_native.Subscriber]):
    """See `ringbus.Subscriber`."""

    async def take(self, most: int = 1, timeout: Span | None = None) -> list[Message]:
        worker = self._blocking
        return await self._receive(
            partial(worker._poll, most), partial(worker._fill, most), timeout
        )

    async def ack(self, messages: Messages) -> None:
        await self._line.run(partial(self._blocking.ack, messages))

    async def retry(self, messages: Messages, reason: str) -> None:
        await self._line.run(partial(self._blocking.retry, messages, reason))

    async def reject(self, messages: Messages, reason: str) -> None:
        await self._line.run(partial(self._blocking.reject, messages, reason))

    async def release(self, messages: Messages) -> None:
        await self._line.run(partial(self._blocking.release, messages))

    async def extend(self, messages: Messages, lease: Span) -> None:
        await self._line.run(partial(self._blocking.extend, messages, lease))

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Message:
        return (await self.take())[0]


def _awaitable(
    method: Callable[Concatenate[_native.Channel, _P], _T], wrap: Callable[[_T], _U]
) -> Callable[Concatenate["Channel", _P], Coroutine[Any, Any, _U]]:
    """A method of the blocking channel, with its signature, as a coroutine."""

    @wraps(method)
    async def call(channel: "Channel", /, *args: _P.args, **kwargs: _P.kwargs) -> _U:
        return wrap(
            await _threads.run(lambda: method(channel._blocking, *args, **kwargs))
        )

    return call


class Channel:
    """See `ringbus.Channel`."""

    def __init__(self, blocking: _native.Channel) -> None:
        self._blocking = blocking

    @property
    def name(self) -> str:
        return self._blocking.name

    publisher = _awaitable(_native.Channel.publisher, Publisher)
    background_publisher = _awaitable(
        _native.Channel.background_publisher, BackgroundPublisher
    )
    reader = _awaitable(_native.Channel.reader, Reader)
    subscriber = _awaitable(_native.Channel.subscriber, Subscriber)
    add_subscriber = _awaitable(_native.Channel.add_subscriber, lambda _: None)
    remove_subscriber = _awaitable(_native.Channel.remove_subscriber, lambda _: None)


class Realm:
    """See `ringbus.Realm`."""

    def __init__(self, blocking: _native.Realm) -> None:
        self._blocking = blocking

    async def channel(self, name: str) -> Channel:
        return Channel(await _threads.run(partial(self._blocking.channel, name)))


async def connect(
    target: str | PathLike[str],
    *,
    token: str | None = None,
    tls_ca: str | PathLike[str] | None = None,
    allow_clear_token: bool = False,
) -> Realm:
    """See `ringbus.connect`."""
    reach = partial(
        _native.connect,
        target,
        token=token,
        tls_ca=tls_ca,
        allow_clear_token=allow_clear_token,
    )
    return Realm(await _threads.run(reach))
