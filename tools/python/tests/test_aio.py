"""asyncio."""

import asyncio
import unittest

import ringbus
from harness import ServerTest
from ringbus import aio


class Asyncio(ServerTest, unittest.IsolatedAsyncioTestCase):
    async def open(self, target, name="main"):
        return await (await aio.connect(target)).channel(name)

    async def test_each_policy_reaches_an_async_for(self):
        for target in self.directory, self.address:
            channel = await self.open(target)
            reader = await channel.reader(timeout=0)
            async with await channel.publisher() as publisher:
                await publisher.send("t", b"1", properties={"n": 1})
                batch = ringbus.Batch()
                batch.add("t", b"2")
                await publisher.send_batch(batch)
                await publisher.sync()
            async with await channel.background_publisher(max_messages=1) as publisher:
                await publisher.send("t", b"3")
                await publisher.send("t", b"4")
            self.assertEqual(
                [m.payload async for m in reader], [b"1", b"2", b"3", b"4"]
            )

    async def test_cancelling_a_read_or_take_loses_nothing(self):
        channel = await self.open(self.directory)
        await channel.add_subscriber("w", ack_wait=3600)
        reader, worker = await channel.reader(), await channel.subscriber("w")
        send = self.channel.publisher().send
        for _ in range(5):
            before = reader.bookmark
            tasks = [asyncio.create_task(anext(source)) for source in (reader, worker)]
            await asyncio.sleep(0)
            seq = send("t", b"").seq
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            self.assertEqual(reader.bookmark, before)
            self.assertEqual(
                [(await anext(s)).seq for s in (reader, worker)], [seq, seq]
            )
            await worker.ack(seq)
        self.assertEqual(await worker.take(timeout=0), [])

    async def test_a_gap_raises(self):
        reader = await (await self.open(self.directory)).reader()
        self.lap()
        with self.assertRaises(ringbus.GapError) as caught:
            await reader.read()
        self.assertEqual((await reader.read()).seq, caught.exception.gap.last + 1)

    async def test_a_send_that_waits_lets_other_tasks_run(self):
        _, count = self.full_channel()
        channel = await self.open(self.directory, "full")
        publisher, worker = (
            await channel.publisher(timeout=None),
            await channel.subscriber("slow"),
        )
        sending = asyncio.create_task(publisher.send("t", bytes(4000)))
        await worker.ack(await worker.take(100))
        self.assertEqual((await sending).seq, count + 1)
