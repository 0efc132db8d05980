"""Ctrl-C, threads and fork."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock, patch

import ringbus
from harness import ServerTest


class Waiting(ServerTest):
    def test_an_interrupted_read_or_take_goes_on(self):
        self.channel.add_subscriber("w")
        sources = [
            self.channel.reader(),
            self.remote().reader(),
            self.channel.subscriber("w"),
        ]
        for source in sources:
            self.interrupt(next, source)
        self.channel.publisher().send("t", b"")
        self.assertEqual([next(source).seq for source in sources], [1, 1, 1])

    def test_a_gap_whose_telling_is_interrupted_is_told_again(self):
        self.channel.add_subscriber("w")
        on_gap = Mock(side_effect=[KeyboardInterrupt, None])
        reader, told = self.channel.reader(), self.channel.reader(on_gap=on_gap)
        self.lap()
        for source in reader, self.channel.subscriber("w"):
            with patch.object(ringbus.Gap, "__init__", side_effect=KeyboardInterrupt):
                self.assertRaises(KeyboardInterrupt, list, source)
            self.assertRaises(ringbus.GapError, next, source)
        self.assertRaises(KeyboardInterrupt, next, told)
        self.assertEqual(told.bookmark.seq, 0)
        message = next(told)
        (first,), (again,) = (call.args for call in on_gap.call_args_list)
        self.assertEqual((again, message.seq), (first, first.last + 1))

    def test_an_interrupted_send_to_a_full_ring_stores_nothing(self):
        channel, count = self.full_channel()
        publisher = channel.publisher(timeout=None)
        self.interrupt(publisher.send, "t", bytes(4000))
        worker = channel.subscriber("slow")
        worker.ack(worker.take(100))
        self.assertEqual(publisher.send("t", bytes(4000)).seq, count + 1)

    def test_calls_to_a_frozen_server_are_interrupted(self):
        inline = self.remote().publisher(timeout=None)
        background = self.remote().background_publisher(max_messages=1)
        reader = self.remote().reader()
        with self.frozen_server():
            self.assertIsNone(reader.read(timeout=0.05))
            self.interrupt(ringbus.connect, self.address)
            self.interrupt(inline.send, "t", b"inline")
            background.send("t", b"queued")
            self.interrupt(background.send, "t", b"not queued")
            self.interrupt(background.close)
        background.close()
        inline.send("t", b"next")
        held = sorted(self.held())
        self.assertIn(held, ([b"inline", b"next", b"queued"], [b"next", b"queued"]))

    def test_closing_ends_the_wait_of_another_thread(self):
        with ThreadPoolExecutor() as pool:
            with self.channel.reader() as reader:
                waiting = pool.submit(reader.read)
            self.assertRaisesRegex(ValueError, "closed", waiting.result)

    def test_a_forked_child_makes_its_own_publisher_and_leaves_the_parents_alone(self):
        for channel in self.channel, self.remote():
            reader = channel.reader(timeout=0)
            publishers = [channel.publisher(), channel.background_publisher()]

            def child(channel=channel, reader=reader, publishers=publishers):
                for inherited in publishers:
                    self.assertRaises(ringbus.ForkedError, inherited.send, "t", b"")
                channel.publisher().send("t", b"child")
                self.assertEqual(next(reader).payload, b"child")
                self.left_open = channel.background_publisher()
                self.left_open.send("t", b"at exit")

            process = multiprocessing.get_context("fork").Process(target=child)
            process.start()
            process.join()
            self.assertEqual(process.exitcode, 0)
            for publisher in publishers:
                with publisher:
                    publisher.send("t", b"parent")
            self.assertEqual(
                [m.payload for m in reader],
                [b"child", b"at exit", b"parent", b"parent"],
            )
