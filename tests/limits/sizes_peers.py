"""What sizes.py sets up: brokers of MQTT and Kafka, a mailbox, links, and ends of Runnel's own protocol."""
import contextlib
import io
import os
import re
import resource
import socket
import socketserver
import subprocess
import threading
from collections import namedtuple
from types import SimpleNamespace

import zmq

from gateways import packet
from nodes import (HELLO, SUBSCRIBE, SUBSCRIBED, WELCOME, Node, Wire, die_with_parent, event, free_port, head, varint,
                   wait_for)
from prose_gateways import zmtp_handshake
from prose_servers import serve
from slets_rig import written

CREDIT, STRAND = 15, 28
Message = namedtuple("Message", "kind id text")


def read_varint(stream):
    byte = stream.read(1)[0]
    return byte if byte < 128 else byte & 127 | read_varint(stream) << 7


def packets(stream):
    """The first byte and the body of each MQTT packet, until the connection ends."""
    with contextlib.suppress(ConnectionError):
        while first := stream.read(1):
            yield first[0], stream.read(read_varint(stream))


def id_and_rest(publish):
    """What follows the topic, in a PUBLISH of QoS 1 or 2."""
    rest = publish[2 + int.from_bytes(publish[:2], "big"):]
    return rest[:2], rest[2:]


def mqtt_broker(hang_ups=0):
    """Of version 3.1.1. It hangs up on the first so many messages, and confirms none until `may_confirm` is set."""
    broker = SimpleNamespace(hang_ups=0, taken=b"", may_confirm=threading.Event())

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            for first, body in packets(self.rfile):
                if first == 0x10:
                    self.wfile.write(packet(0x20, b"\0\0"))
                elif first >> 4 == 3 and broker.hang_ups < hang_ups:
                    broker.hang_ups += 1
                    return
                elif first >> 4 == 3:
                    broker.may_confirm.wait()
                    id, payload = id_and_rest(body)
                    self.wfile.write(packet(0x40, id))
                    broker.taken += payload + b"\n"
    broker.sink = f"<omega kind='mqtt' url='mqtt://{serve(Handler)}' version='3.1.1' timeout='2m' in='a'/>"
    return broker


class Kafka:
    """librdkafka's mock cluster, in a kcat that ignores the broker it is given."""

    def __init__(self):
        with open("kafka.log", "w") as log:
            self.process = subprocess.Popen(
                ["kcat", "-C", "-b", f"127.0.0.1:{free_port()}", "-t", "t", "-X", "test.mock.num.brokers=1"],
                stdout=subprocess.DEVNULL, stderr=log, preexec_fn=die_with_parent)
        self.address = wait_for(lambda: re.search(r"replaced with (\S+)\n", written("kafka.log").decode()))[1]
        self.attributes = f"kind='kafka' brokers='{self.address}' tls='false' topic='t'"
        self.kcat("-L")  # It names its address before it answers there.

    def kcat(self, *words, input=b""):
        return subprocess.run(["kcat", "-q", "-b", self.address, "-t", "t", *words], input=input, check=True,
                              stdout=subprocess.PIPE, preexec_fn=die_with_parent).stdout


def mailbox(subjects):
    """An IMAP server's URL, and the searches that it gets. It takes their words for alternatives."""
    searches = []

    def search(keys):
        searches.append(keys)
        words = re.findall(r'SUBJECT "(\w+)"', keys)
        found = [uid for uid, subject in enumerate(subjects, 1) if not words or any(w in subject for w in words)]
        return f"* SEARCH {' '.join(map(str, found))}\r\n"

    def fetch(uid):
        letter = f"Subject: {subjects[int(uid) - 1]}\r\n\r\nhello\r\n"
        return f"* {uid} FETCH (UID {uid} BODY[]<0> {{{len(letter)}}}\r\n{letter})\r\n"

    def answer(command):
        if command.startswith("UID SEARCH "):
            return search(command.partition(":* ")[2])
        if command.startswith("UID FETCH "):
            return fetch(command.split()[2])
        return f"* {len(subjects)} EXISTS\r\n* OK [UIDVALIDITY 1]\r\n" if command.startswith("EXAMINE") else ""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            self.wfile.write(b"* PREAUTH hello\r\n")
            for line in self.rfile:
                tag, command = line.decode().strip().split(" ", 1)
                self.wfile.write(f"{answer(command)}{tag} OK\r\n".encode())
    return f"imap://{serve(Handler)}", searches


def message_of(frame):
    stream = io.BytesIO(frame[1:])
    id, _, _, _, size = (read_varint(stream) for _ in range(5))
    return Message(frame[0], id, stream.read(size))


class BareClient:
    """A session on a Unix socket, whose buffer is small, and with no library that reads ahead."""

    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(60)
        self.socket.connect(path)
        self.input = self.socket.makefile("rb")
        self.socket.sendall(zmtp_handshake(b"DEALER"))
        self.input.read(64)
        assert b"READY" in self.frame()
        self.send([head(HELLO, 1, 1, 1 << 20, text=b"runnel")])
        assert self.frame()[0] == WELCOME

    def send(self, frames):
        self.socket.sendall(b"".join(bytes([0, len(frame)]) + frame for frame in frames))

    def frame(self):
        is_long = self.input.read(1)[0] & 2
        return self.input.read(int.from_bytes(self.input.read(8 if is_long else 1), "big"))


def dealer(node):
    made = zmq.Context.instance().socket(zmq.DEALER)
    made.routing_id, made.rcvtimeo, made.linger = os.urandom(16).hex().encode(), 60_000, 0
    made.connect(node.endpoint)
    return made


class StripedLink(Wire):
    """The dialling end, which sends its strands in any order."""

    def __init__(self, node):
        self.socket = dealer(node)
        self.send(HELLO, 1, 1, 1 << 20, 2, b"runnel", (b"broker", varint(1 << 60), b"name", b"mock", b"place", b"p"))
        assert self.receive()[0] == WELCOME

    def messages(self):
        while True:
            outer = message_of(self.socket.recv_multipart()[0])
            yield message_of(outer.text) if outer.kind == STRAND else outer


def credit_gate(node, is_open):
    """An endpoint that relays a link to `node`, but keeps back that node's credit until `is_open` is set."""
    near, far = zmq.Context.instance().socket(zmq.ROUTER), dealer(node)
    port = near.bind_to_random_port("tcp://127.0.0.1")

    def relay():
        kept = []
        while True:
            if near in zmq.select([near, far], [], [])[0]:
                route, *frames = near.recv_multipart()
                far.send_multipart(frames)
            elif (frames := far.recv_multipart())[0][0] == CREDIT:
                kept.append(frames)
            else:
                near.send_multipart([route, *frames])
            while is_open.is_set() and kept:
                near.send_multipart([route, *kept.pop(0)])
    threading.Thread(target=relay, daemon=True).start()
    return f"tcp://127.0.0.1:{port}"


def linked(far, endpoint=None, attributes=""):
    near = Node("near", f"<link to='{endpoint or far.endpoint}'/>", attributes=attributes)
    near.await_log("link to far is up")
    far.await_log("link to near is up")
    return near


def travelling(wanted, topics):
    """Those of `topics` that cross a link needlessly. The far side wants patterns with options, the first of which
    is also a topic."""
    far = Node("far")
    near, reader = linked(far), Wire(far)
    for n, (pattern, options) in enumerate(wanted, 1):
        reader.send(SUBSCRIBE, n, text=pattern, options=options)
    assert all(reader.receive()[0] == SUBSCRIBED for _ in wanted)
    writer, crossed = Wire(near), []
    for n, topic in enumerate(topics, 1):
        assert not writer.publish([event(topic, b"unwanted"), event(wanted[0][0], b"wanted")])
        while b"wanted" not in (delivery := b"".join(reader.socket.recv_multipart())):
            reader.keep_alive()
        assert b"unwanted" not in delivery
        crossed += [topic.decode()] * (far.status()["links"][0]["received"] - n - len(crossed))
    return crossed


@contextlib.contextmanager
def descriptors_free(count):
    limits, taken = resource.getrlimit(resource.RLIMIT_NOFILE), []
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    with contextlib.suppress(OSError):
        while True:
            taken.append(os.dup(2))
    for descriptor in taken[:count]:
        os.close(descriptor)
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)
