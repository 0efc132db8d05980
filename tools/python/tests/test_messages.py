"""Sending and reading."""

import ast
import json
import pickle
import subprocess
from array import array
from datetime import UTC, datetime, timedelta
from pathlib import Path

import ringbus
from harness import ServerTest


class Messages(ServerTest):
    def test_each_policy_arrives_whole_by_directory_and_by_address(self):
        properties = {"s": "007", "i": -(2**63), "f": 4.0, "b": True}
        for channel in self.channel, self.remote():
            reader = channel.reader(timeout=0)
            with channel.publisher() as publisher:
                first = publisher.send("é", b"\0\xff", properties=properties)
                batch = ringbus.Batch()
                batch.add("b", bytearray(b"x"))
                batch.add("b", array("H", [257]), properties={"n": 1})
                self.assertEqual(publisher.send_batch(batch).seq, first.seq + 2)
                publisher.sync()
            with channel.background_publisher(max_messages=1) as publisher:
                self.assertEqual([publisher.send("q", b"") for _ in "12"], [1, 2])
            got = list(reader)
            self.assertEqual(
                [(m.type, m.payload) for m in got],
                [("é", b"\0\xff"), ("b", b"x"), ("b", b"\1\1"), ("q", b""), ("q", b"")],
            )
            self.assertEqual(got[2].properties, {"n": 1})
            for message in got[0], pickle.loads(pickle.dumps(got[0])):
                self.assertEqual(repr(message.properties), repr(properties))
                self.assertEqual(message.bookmark, first)
                self.assertAlmostEqual(
                    message.time.timestamp(), message.time_ns / 1e9, 3
                )

    def test_the_command_line_agrees(self):
        self.cli("pub", "a", "theirs")
        bookmark = self.channel.publisher().send("b", b"ours", properties={"mag": 4.6})
        last = json.loads(
            self.cli("tail", "--no-follow", "--format", "jsonl").splitlines()[1]
        )
        self.assertEqual(
            (last["text"], last["props"], last["bookmark"]),
            ("ours", {"mag": 4.6}, str(bookmark)),
        )
        self.assertEqual(self.held(), [b"theirs", b"ours"])

    def test_selections_and_starts(self):
        publisher = self.channel.publisher()
        marks = [
            publisher.send(t, b"", properties={"n": n})
            for n, t in enumerate(["a1", "a2", "a3", "b"])
        ]

        def seqs(*match, start="oldest", **options):
            return [
                m.seq
                for m in self.channel.reader(*match, start=start, timeout=0, **options)
            ]

        self.assertEqual(seqs("^a", reject="2", filter="n > 0"), [3])
        self.assertEqual(seqs(start="now"), [])
        self.assertEqual(seqs(start=3), [3, 4])
        self.assertEqual(seqs(start=-1), [4])
        self.assertEqual(seqs(start=ringbus.Bookmark(str(marks[1]))), [3, 4])
        self.assertEqual(
            seqs(start=datetime.now(UTC) - timedelta(days=1)), [1, 2, 3, 4]
        )

    def test_a_bookmark_file_resumes_at_the_next_message(self):
        file = ringbus.BookmarkFile(self.scratch / "bookmark")
        self.assertIsNone(file.load())
        reader = self.channel.reader()
        self.assertIsNone(reader.read(timeout=0.001))
        for payload in b"1", b"2":
            self.channel.publisher().send("t", payload)
        next(reader)
        file.save(reader.bookmark)
        self.assertEqual(next(self.channel.reader(start=file.load())).payload, b"2")
        reader.seek("oldest")
        self.assertEqual(next(reader).payload, b"1")

    def test_a_gap_raises_or_is_handed_over_and_reading_goes_on(self):
        gaps = []
        raising = self.channel.reader(timeout=0)
        told = self.channel.reader(timeout=0, on_gap=gaps.append)
        last = self.lap()
        with self.assertRaises(ringbus.GapError) as caught:
            next(raising)
        gap = pickle.loads(pickle.dumps(caught.exception)).gap
        self.assertEqual(
            (gap.first, gap.count, gap.reason), (1, gap.last, "overwritten")
        )
        for reader in raising, told:
            self.assertEqual(
                [m.seq for m in reader], list(range(gap.last + 1, last + 1))
            )
        self.assertEqual(gaps, [gap])

    def test_an_outage_is_not_taken_for_the_end(self):
        reader = self.remote().reader(timeout=0)
        self.server.kill()
        self.server.wait()
        self.assertRaises(ringbus.NoServerError, list, reader)

    def test_a_failed_close_names_the_unconfirmed_tickets(self):
        publisher = self.remote().background_publisher(timeout=0)
        with (
            self.frozen_server(),
            self.assertRaises(ringbus.TimedOutError) as caught,
            publisher,
        ):
            publisher.send("t", b"")
            publisher.send("t", b"")
        self.assertEqual(caught.exception.unconfirmed, range(1, 3))

    def test_bad_input_raises_by_kind_and_stores_nothing(self):
        publisher, reader = self.channel.publisher(), self.channel.reader
        send = publisher.send
        for kind, call in [
            (ringbus.NoServerError, lambda: ringbus.connect(self.scratch)),
            (ringbus.NotFoundError, lambda: self.channel.subscriber("nobody")),
            (ringbus.TooLargeError, lambda: send("t", bytes(60_000))),
            (ringbus.AheadOfRingError, lambda: reader(start=99)),
            (ringbus.InvalidInputError, lambda: reader("(")),
            (ringbus.InvalidInputError, lambda: reader(start="soon")),
            (ringbus.InvalidInputError, lambda: reader(timeout=-1)),
            (ringbus.InvalidInputError, lambda: send("", b"")),
            (ringbus.InvalidInputError, lambda: send("t", b"", to=[])),
            (ValueError, lambda: reader(start=datetime.fromisoformat("2026-01-01"))),
            (TypeError, lambda: send("t", "text")),
            (TypeError, lambda: send("t", b"", dealy=1)),
            (TypeError, lambda: send("t", b"", properties={"n": None})),
            (OverflowError, lambda: send("t", b"", properties={"n": 2**63})),
        ]:
            self.assertRaises(kind, call)
        publisher.close()
        self.assertRaisesRegex(ValueError, "closed", send, "t", b"")
        self.assertEqual(self.held(), [])

    def test_the_stubs_declare_what_there_is(self):
        stubs = ast.parse(Path(ringbus.__file__).with_name("_native.pyi").read_text())
        classes = [node for node in stubs.body if isinstance(node, ast.ClassDef)]
        self.assertEqual(
            {c.name for c in classes} | {"connect"}, set(ringbus._native.__all__)
        )
        for stub in classes:
            declared = {method.name for method in stub.body}
            present = set(vars(getattr(ringbus, stub.name)))
            self.assertLessEqual(declared, present)
            self.assertLessEqual({name for name in present if name[0] != "_"}, declared)


class Access(ServerTest):
    TOKEN = "a token for the tests"

    def server_flags(self):
        command = """openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test
            -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE
            -keyout server.key -out server.pem"""
        subprocess.run(
            command.split(), cwd=self.scratch, check=True, capture_output=True
        )
        config = self.scratch / "ringbus.toml"
        config.write_text(f"""
            tls = {{ certificate = "server.pem", key = "server.key" }}
            access = [{{ token = "{self.TOKEN}", rights = ["publish"] }}]
        """)
        return ["--config", config]

    def test_a_token_over_tls_has_its_rights_and_no_others(self):
        realm = ringbus.connect(
            self.address, token=self.TOKEN, tls_ca=self.scratch / "server.pem"
        )
        realm.channel("main").publisher().send("t", b"secret")
        self.assertEqual(self.held(), [b"secret"])
        self.assertRaises(ringbus.DeniedError, realm.channel("main").reader)
        with self.assertRaises(ringbus.Error):
            ringbus.connect(f"ringbus+tls://{self.address}", token=self.TOKEN)
