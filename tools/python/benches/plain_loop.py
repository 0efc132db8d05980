"""Measures messages a second in plain loops, with the installed package and the `ringbus` in PATH."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from time import perf_counter

import ringbus

COUNT = 1_000_000
PAYLOAD = bytes(32)
ROUNDS = 3


@contextmanager
def timed(name: str) -> Iterator[None]:
    start = perf_counter()
    yield
    print(
        f"{name:16} {COUNT / (perf_counter() - start) / 1e6:5.1f} M messages a second"
    )


def measure(channel: ringbus.Channel) -> None:
    with channel.reader() as reader, channel.publisher() as publisher:
        with timed("send"):
            for _ in range(COUNT):
                publisher.send("sample", PAYLOAD)
        received = 0
        with timed("read"):
            for message in islice(reader, COUNT):
                received += len(message.payload)
        assert received == COUNT * len(PAYLOAD)
    with timed("background send"), channel.background_publisher() as background:
        for _ in range(COUNT):
            background.send("sample", PAYLOAD)


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as directory,
        subprocess.Popen(
            ["ringbus", "serve", "--dir", directory], stderr=subprocess.PIPE, text=True
        ) as server,
    ):
        try:
            assert server.stderr and any(" ready " in line for line in server.stderr)
            channel = ringbus.connect(directory).channel("main")
            for _ in range(ROUNDS):
                measure(channel)
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
