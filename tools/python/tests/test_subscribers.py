"""Taking and settling."""

from datetime import UTC, datetime, timedelta

import ringbus
from harness import ServerTest


class Subscribers(ServerTest):
    def test_each_verdict_has_its_effect(self):
        self.channel.add_subscriber(
            "w", "^job", backoff=0.001, ack_wait=timedelta(hours=1)
        )
        self.assertRaises(ringbus.AlreadyExistsError, self.channel.add_subscriber, "w")
        self.channel.publisher().send("job", b"")
        with self.remote().subscriber("w") as worker:
            message = next(worker)
            worker.extend(message, 60)
            worker.release([message])
            self.assertRaises(ringbus.TooLateError, worker.extend, message, 60)
            self.assertEqual(next(worker).tries, 1)
            worker.retry(message.seq, "busy")
            self.assertEqual(next(worker).tries, 2)
            worker.reject(message, "hopeless")
            self.channel.publisher().send("job", b"")
            worker.ack(worker.take(10))
            self.assertEqual(worker.take(timeout=0), [])
        listed = self.cli("subscriber", "list", "--json")
        self.assertRegex(listed, r'"done": ?1')
        self.assertRegex(listed, r'"failed": ?1')
        self.channel.remove_subscriber("w")
        self.assertRaises(ringbus.NotFoundError, self.channel.subscriber, "w")

    def test_a_payload_is_not_taken_for_numbers(self):
        self.channel.add_subscriber("w")
        self.assertRaises(TypeError, self.channel.subscriber("w").ack, b"\x01")

    def test_delivery_options_steer_messages(self):
        self.channel.add_subscriber("w")
        send = self.channel.publisher().send
        send("delayed", b"", delay=3600)
        send("later", b"", not_before=datetime.now(UTC) + timedelta(hours=1))
        send("theirs", b"", to="other")
        send("ours", b"", to=["other", "w"], ttl=3600)
        self.assertEqual(
            [m.type for m in self.channel.subscriber("w").take(10)], ["ours"]
        )

    def test_a_gap_raises_and_the_messages_taken_with_it_come_next(self):
        self.channel.add_subscriber("w")
        last, seen, gaps = self.lap(), [], 0
        worker = self.channel.subscriber("w")
        while last not in seen:
            try:
                seen += [m.seq for m in worker.take(100)]
            except ringbus.GapError as error:
                seen += range(error.gap.first, error.gap.last + 1)
                gaps += 1
        self.assertGreater(gaps, 0)
        self.assertEqual(seen, list(range(1, last + 1)))
