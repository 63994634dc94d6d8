"""What delivering.py sets up: a reader that gives no credit, replicas, MQTT clients, and a look into an archive."""
import contextlib
import ctypes
import ctypes.util
import glob
import io
import os
import re
import shutil
import sqlite3
import struct
import time
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from gateways import dial, packet, text
from nodes import HELLO, PING, PONG, SUBSCRIBE, SUBSCRIBED, WELCOME, Node, Wire, event, sized, varint, wait_for
from rows import KIB, refusal, write
from sizes_peers import CREDIT, dealer, id_and_rest, packets, read_varint
from stragglers_streams import DELIVER, GAP
from waits_rig import Command

RECORD = "<record topic='t'/>"
SIZE = 64 * KIB - 512  # With all that it costs beside, just under a sixteenth of a MiB.


def labelled(number, size=SIZE):
    return (b"<<%06d>>" % number).ljust(size, b"x")


def labels(data):
    return list(map(int, re.findall(rb"<<(\d{6})>>", data)))


def publish_each(wire, topic, count):
    for number in range(count):
        assert not wire.publish([event(topic, labelled(number))])


class Hoarder(Wire):
    """A reader with the smallest window, which it opens only in `drain`."""

    def __init__(self, node, patterns, *options):
        self.socket, self.got, self.lost, self.cost = dealer(node), [], 0, 0
        self.send(HELLO, 1, 1, 16 * KIB, text=b"runnel")
        assert self.receive()[0] == WELCOME
        for id, pattern in enumerate(patterns, 1):
            self.send(SUBSCRIBE, id, text=pattern, options=options)
            assert self.receive()[0] == SUBSCRIBED

    def take(self):
        message = b"".join(self.socket.recv_multipart())
        rest = io.BytesIO(message[1:])
        id, _, count, _ = (read_varint(rest) for _ in range(4))
        for _ in ("text", "options"):
            rest.read(read_varint(rest))
        if message[0] == DELIVER:
            self.got += labels(message)
            self.cost += len(rest.read()) + 64
        elif message[0] == GAP:
            self.lost += count
        elif message[0] == PING:
            self.send(PONG, id)

    def drain(self, count):
        """Each event must come once and in order, or be counted by a gap notice."""
        while len(self.got) + self.lost < count:
            self.send(CREDIT, count=self.cost)
            self.take()
        assert self.got == sorted(set(self.got)) and len(self.got) + self.lost == count


class Replicas:
    """Two that are linked, and a subscriber that may move from the one it has chosen, `old`, to the `new`."""

    def __init__(self):
        first = Node("first", RECORD)
        second = Node("second", f"{RECORD}<link to='{first.endpoint}'/>")
        second.await_log("link to first is up")
        time.sleep(2)  # An archive that has only just started is in doubt.
        before, self.sent = first.status()["sessions"], b""
        self.reader = Command(SimpleNamespace(endpoint=f"{first.endpoint},{second.endpoint}"), "sub", "t")
        wait_for(lambda: "subscribed" in self.reader.log())
        time.sleep(1)
        self.old, self.new = (first, second) if first.status()["sessions"] > before else (second, first)

    def pass_on(self, node):
        line = b"%d\n" % len(self.sent)
        assert not refusal(node.command("pub", "t", "--durable", input=line))
        self.sent += line
        wait_for(lambda: self.reader.output() == self.sent)

    def deliver_and_rest(self):
        """Until the old broker's assurance has returned."""
        self.pass_on(self.old)
        time.sleep(2)

    def fail_over(self):
        """Gives the gap notice, if there is one."""
        earlier = self.reader.log()
        self.old.kill()
        self.pass_on(self.new)
        said = self.reader.log().removeprefix(earlier)
        assert "lost the broker" in said
        return said if "gap" in said else None


class MqttSession:
    """A client of version 5 whose session lasts an hour, and which takes one message at a time."""

    def __init__(self, port, name):
        self.socket = dial(port)
        self.packets = packets(self.socket.makefile("rb"))
        properties = b"\x11" + struct.pack(">I", 3600) + b"\x21\0\1"
        assert self.ask(0x10, text(b"MQTT") + b"\5\0\0\0" + sized(properties) + text(name))[1] == 0

    def ask(self, first, body):
        self.socket.sendall(packet(first, body))
        return next(self.packets)[1]

    def publish(self, payload):
        assert self.ask(0x32, text(b"t") + b"\0\1\0" + payload)[2:3] in (b"", b"\0")

    def take_until(self, last):
        heard = b""
        while not heard.endswith(last):
            id, rest = id_and_rest(next(self.packets)[1])
            self.socket.sendall(packet(0x40, id))
            heard += rest
        return heard


def fragments(payload):
    """The last is empty, as it may be from a pipe."""
    origin = os.urandom(16)
    for counter, offset in enumerate([*range(0, len(payload), 128 * KIB), len(payload)], 1):
        share = payload[offset:offset + 128 * KIB]
        place = b"\x10" + sized(bytes([not share]) + varint(offset) + varint(len(share)) + b"\0")
        yield (b"\x6f" + origin + varint(counter) + sized(b"t") + varint(2 * time.time_ns()) + b"\x08" + sized(place) +
               sized(share))


def packed_zeros(size):
    zstd, frame = ctypes.CDLL(ctypes.util.find_library("zstd")), ctypes.create_string_buffer(64 * KIB)
    length = zstd.ZSTD_compress(frame, ctypes.c_size_t(len(frame)), bytes(size), ctypes.c_size_t(size), 1)
    return frame.raw[:length]


def processor_time(node):
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{node.process.pid}/task").glob("*/schedstat"))


def query(sql):
    with contextlib.closing(sqlite3.connect("file:a-data/archive.sqlite?mode=ro", uri=True)) as archive:
        archive.enable_load_extension(True)
        archive.load_extension(str(Path(shutil.which("runnel")).with_name("runnel-sqlite")))
        return [value for value, in archive.execute(sql)]


def set_time_of_day(offset):
    os.rename(write("clock.new", f"{offset:+.3f}"), "clock")


def node_with_time_of_day():
    """It records, and its other clocks stay as they are."""
    set_time_of_day(0)
    [library] = glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")
    with mock.patch.dict(os.environ, LD_PRELOAD=library, FAKETIME_TIMESTAMP_FILE=os.path.abspath("clock"),
                         FAKETIME_NO_CACHE="1", NO_FAKE_STAT="1", FAKETIME_DONT_FAKE_MONOTONIC="1"):
        return Node(in_broker=RECORD)
