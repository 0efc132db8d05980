"""A C publisher, a Python reader and `ringbus dump` on one ring."""

import json
import os
import subprocess
from base64 import b64decode
from pathlib import Path

from harness import ServerTest

HERE = Path(__file__).parent


class Agreement(ServerTest):
    def test_python_and_dump_see_what_c_has_sent(self):
        library, program = self.scratch / "libringbus.so.0", self.scratch / "publish"
        library.symlink_to(os.environ["C_LIBRARY"])
        build = ["cc", HERE / "agreement.c", library, f"-I{HERE}/../../c/include"]
        subprocess.check_call([*build, f"-Wl,-rpath,{self.scratch}", "-o", program])
        subprocess.check_call([program, self.directory])
        sent = [(n + 1, "Kríti", bytes(range(n)), {"n": n}) for n in range(40)]

        read = list(self.channel.reader(start="oldest", timeout=0))
        self.assertEqual([(m.seq, m.type, m.payload, m.properties) for m in read], sent)

        text = self.cli("dump", self.directory / "main.ring", "--format", "jsonl")
        dumped = [json.loads(line) for line in text.splitlines()]
        self.assertEqual(
            [(d["seq"], d["type"], payload(d), d["props"]) for d in dumped], sent
        )
        self.assertEqual(
            [d["bookmark"] for d in dumped], [str(m.bookmark) for m in read]
        )


def payload(line):
    return line["text"].encode() if "text" in line else b64decode(line["base64"])
