"""Runs blocking calls for asyncio, each on a thread of its own.

A pool would be used up by a few idle readers, and Python would wait for its threads at exit.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from threading import Thread
from typing import TypeVar

T = TypeVar("T")

_CALLS_PER_TURN = 128


def start(call: Callable[[], T]) -> asyncio.Future[T]:
    """Starts a call. Await it through a shield, since it cannot be stopped."""
    loop = asyncio.get_running_loop()
    future: asyncio.Future[T] = loop.create_future()

    def run() -> None:
        try:
            report = partial(future.set_result, call())
        except BaseException as error:  # noqa: BLE001
            report = partial(future.set_exception, error)
        with suppress(RuntimeError):  # The loop is closed.
            loop.call_soon_threadsafe(report)

    Thread(target=run, name="ringbus-aio", daemon=True).start()
    return future


async def run(call: Callable[[], T]) -> T:
    return await asyncio.shield(start(call))


class Line:
    """One object's blocking calls, in order. One that is cancelled keeps its place until it ends."""

    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._pending = 0
        self._calls = 0

    def is_empty(self) -> bool:
        return not self._pending

    def owes_turn(self) -> bool:
        """Counts a call that needs no wait, and says when other tasks should get to run."""
        self._calls += 1
        return self._calls % _CALLS_PER_TURN == 0

    async def run(self, call: Callable[[], T]) -> T:
        self._pending += 1
        try:
            await self._lock.acquire()
        except BaseException:
            self._pending -= 1
            raise
        try:
            future = start(call)
        except BaseException:
            self._leave()
            raise
        future.add_done_callback(lambda _: self._leave())
        return await asyncio.shield(future)

    def _leave(self) -> None:
        self._pending -= 1
        self._lock.release()
