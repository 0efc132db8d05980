"""A real server for each test, from the `ringbus` program in PATH."""

import faulthandler
import os
import re
import signal
import subprocess
import tempfile
import threading
import unittest
from contextlib import contextmanager
from pathlib import Path

import ringbus

ENVIRONMENT = {k: v for k, v in os.environ.items() if not k.startswith("RINGBUS_")}


class ServerTest(unittest.TestCase):
    def setUp(self):
        faulthandler.dump_traceback_later(120, exit=True)
        self.addCleanup(faulthandler.cancel_dump_traceback_later)
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.directory = self.scratch / "realm"
        command = [
            "setpriv",
            "--pdeathsig",
            "KILL",
            "ringbus",
            "serve",
            "--dir",
            self.directory,
        ]
        command += ["--size", "64KiB", "--listen", "127.0.0.1:0", *self.server_flags()]
        self.server = self.enterContext(
            subprocess.Popen(
                command, stderr=subprocess.PIPE, text=True, env=ENVIRONMENT
            )
        )
        self.addCleanup(self.server.kill)
        log = ""
        while not (ready := re.search(r"ready .*listening=\[(.+?)\]", log)):
            line = self.server.stderr.readline()
            self.assertTrue(line, f"the server ended: {log}")
            log += line
        self.address = ready[1]
        self.channel = ringbus.connect(self.directory).channel("main")

    def server_flags(self):
        return []

    def remote(self):
        return ringbus.connect(self.address).channel("main")

    def cli(self, *arguments):
        command = ["ringbus", *arguments, "--dir", self.directory]
        return subprocess.check_output(command, text=True, env=ENVIRONMENT)

    def held(self):
        return [m.payload for m in self.channel.reader(start="oldest", timeout=0)]

    def lap(self):
        """Sends more than the ring holds, and returns the last number."""
        with self.channel.publisher() as publisher:
            return [publisher.send("filler", bytes(4000)) for _ in range(40)][-1].seq

    def full_channel(self):
        """A channel that waits for its subscriber "slow", and how many messages fill it."""
        self.cli("channel", "create", "full", "--size", "64KiB", "--when-full", "wait")
        channel = ringbus.connect(self.directory).channel("full")
        channel.add_subscriber("slow")
        with channel.publisher(timeout=0) as publisher:
            for count in range(100):
                try:
                    publisher.send("filler", bytes(4000))
                except ringbus.TimedOutError:
                    return channel, count
        self.fail("the ring never filled")

    @contextmanager
    def frozen_server(self):
        self.server.send_signal(signal.SIGSTOP)
        os.waitpid(self.server.pid, os.WUNTRACED)
        try:
            yield
        finally:
            self.server.send_signal(signal.SIGCONT)

    def interrupt(self, call, *arguments):
        """The signal comes from another thread, which runs only if the call lets go of the GIL."""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        timer = threading.Timer(0.02, os.kill, (os.getpid(), signal.SIGINT))
        with self.assertRaises(KeyboardInterrupt):
            timer.start()
            call(*arguments)
        timer.join()
