"""A real server, and a real browser to look at it. RINGBUS names the program."""

import json
import os
import random
import shutil
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from selenium import webdriver

PROGRAM = os.environ["RINGBUS"]
PATIENCE = 60


def wait_for(probe, describe):
    deadline = time.monotonic() + PATIENCE
    while not (value := probe()):
        assert time.monotonic() < deadline, f"gave up waiting: {describe()}"
        time.sleep(0.02)
    return value


def start_browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-sync",
        "--disable-background-networking",
        "--disable-component-update",
    ]:
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability(
        "goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"}
    )
    return webdriver.Chrome(
        options, webdriver.ChromeService(shutil.which("chromedriver"))
    )


class Site(ExitStack):
    """A server in a scratch directory, whose processes end when it is closed."""

    def __init__(self, size="64KiB", config=""):
        super().__init__()
        scratch = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.env = {"RINGBUS_DIR": str(scratch / "realm")}
        (scratch / "config.toml").touch(0o600)
        (scratch / "config.toml").write_text(config)
        self.settings = ["--size", size, "--config", scratch / "config.toml"]
        # An address of its own, so that the port stays free while the server is down.
        self.address = f"127.{random.randint(1, 254)}.{random.randint(0, 255)}.1:0"
        self.serve()
        self.url = f"http://{self.address}/"

    def serve(self):
        self.server = self.spawn("serve", "--http", self.address, *self.settings)
        stat = wait_for(lambda: self.run("stat", "--json", check=False), lambda: "stat")
        self.address = json.loads(stat)["server"]["http"][0]

    def spawn(self, *arguments, name="ringbus", stdin=subprocess.DEVNULL):
        process = subprocess.Popen(
            [name, *arguments],
            executable=PROGRAM,
            env=self.env,
            stdin=stdin,
            stdout=subprocess.DEVNULL,
        )
        self.enter_context(process)
        self.callback(process.kill)
        return process

    def run(self, *arguments, stdin="", check=True):
        return subprocess.run(
            [PROGRAM, *arguments],
            env=self.env,
            input=stdin,
            text=True,
            capture_output=True,
            check=check,
        ).stdout

    def status(self):
        return json.loads(self.run("stat", "--json"))
