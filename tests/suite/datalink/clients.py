"""Drives a real DataLink client through one step: CLIENT HOST:PORT STEP [BOOKMARK].

Record number N gets packet id N, so every packet can be checked against the record that it should be.
"""

import asyncio
import itertools
import sys
from array import array
from datetime import UTC, datetime, timedelta

import datalink_client
import simpledali
import simplemseed

START = datetime(2024, 1, 1, tzinfo=UTC)
STREAMS = ["FDSN:IU_ANMO_00_B_H_Z/MSEED", "FDSN:IU_COLA_00_B_H_Z/MSEED"]


def record(number):
    station, start = (
        ["ANMO", "COLA"][number % 2],
        START + timedelta(seconds=10 * number),
    )
    header = simplemseed.MiniseedHeader("IU", station, "00", "BHZ", start, 200, 20.0)
    return simplemseed.MiniseedRecord(header, array("h", range(number, number + 200)))


def check(number, stream, data):
    assert (stream, data) == (STREAMS[number % 2], record(number).pack()), number
    assert simplemseed.unpackMiniseedRecord(data).decompress()[0] == number


class DataLinkClient:
    def __init__(self, host, port):
        self.link = datalink_client.DataLink(host, port)
        self.link.connect()

    async def identify(self):
        self.link.identify("tester")

    async def write(self, numbers):
        def send(number, ack):
            it = record(number)
            start, end = (
                int(time.timestamp() * 1e6) for time in (it.starttime(), it.endtime())
            )
            return self.link.write(
                f"IU_{it.header.station}_00_BHZ/MSEED", start, end, it.pack(), ack
            )

        with self.link.batch():
            for number in numbers[:-1]:
                send(number, ack=False)
        assert send(numbers[-1], ack=True).value == numbers[-1]

    async def streams(self):
        assert self.link.info_status()["Status"]["TotalStreams"] == 2
        assert (
            self.link.info_connections("tester")["ConnectionList"][
                "SelectedConnections"
            ]
            == 1
        )
        return [it["Name"] for it in self.link.info_streams()["StreamList"]["Stream"]]

    async def match(self, pattern):
        return self.link.match(pattern).value

    async def earliest(self):
        packet = self.link.read(self.link.position_set("EARLIEST").value)
        check(packet.pktid, packet.streamid, packet.data)
        return packet.pktid

    async def resume(self, number, time):
        try:
            return self.link.position_set(number, time).value == number
        except datalink_client.DataLinkError:
            return False

    async def take(self, count):
        self.link.stream()
        packets = list(itertools.islice(self.link.collect(), count))
        self.link.endstream()
        return [(it.pktid, it.pkttime, it.streamid, it.data) for it in packets]

    async def close(self):
        self.link.bye()


class SimpleDali:
    def __init__(self, link):
        self.link = link

    async def identify(self):
        await self.link.createDaliConnection()
        await self.link.id("tester", "me", 1, "python")

    async def write(self, numbers):
        for number in numbers:
            assert int((await self.link.writeMSeed(record(number))).value) == number

    async def streams(self):
        info = await self.link.parsedInfoStreams()
        assert STREAMS[0] in simpledali.util.prettyPrintInfo(info)
        assert (await self.link.parsedInfoStatus())["Status"]["TotalStreams"] == 2
        return [it["Name"] for it in info["StreamList"]["Stream"]]

    async def match(self, pattern):
        return int((await self.link.match(pattern)).value)

    async def earliest(self):
        packet = await self.link.readEarliest()
        check(int(packet.packetId), packet.streamId, packet.data)
        return int(packet.packetId)

    async def resume(self, number, time):
        try:
            reply = await self.link.positionSet(
                number, datetime.fromtimestamp(time / 1e6, UTC)
            )
        except simpledali.DaliException:
            return False
        return int(reply.value) == number

    async def take(self, count):
        stream = self.link.stream()
        packets = [await anext(stream) for _ in range(count)]
        await stream.aclose()
        return [
            (int(it.packetId), int(it.packetTime), it.streamId, it.data)
            for it in packets
        ]

    async def close(self):
        await self.link.close()


async def take(client, count):
    """The ids of the next packets, and the bookmark after them."""
    packets = await client.take(count)
    for number, _, stream, data in packets:
        check(number, stream, data)
    return [packet[0] for packet in packets], f"{packets[-1][0]} {packets[-1][1]}"


async def main(name, address, step, bookmark=""):
    host, port = address.split(":")
    client = {
        "datalink-client": lambda: DataLinkClient(host, int(port)),
        "simpledali": lambda: SimpleDali(simpledali.SocketDataLink(host, int(port))),
        "simpledali-websocket": lambda: SimpleDali(
            simpledali.WebSocketDataLink(f"ws://{address}/datalink")
        ),
    }[name]()
    await client.identify()
    if step == "begin":
        await client.write(range(1, 21))
        assert await client.streams() == STREAMS
        assert await client.match("ANMO") == 1
        assert await client.earliest() == 1
        numbers, outcome = await take(client, 5)
        assert numbers == [2, 4, 6, 8, 10]
    elif step == "resume":
        await client.write(range(21, 41))
        assert await client.resume(*map(int, bookmark.split()))
        numbers, outcome = await take(client, 30)
        assert numbers == list(range(11, 41))
    else:
        await client.write(range(41, 700))
        assert not await client.resume(*map(int, bookmark.split()))
        numbers, _ = await take(client, 10)
        outcome = numbers[0]
        assert numbers == list(range(outcome, outcome + 10))
    await client.close()
    print(outcome)


asyncio.run(main(*sys.argv[1:]))
