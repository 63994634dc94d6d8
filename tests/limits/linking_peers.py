"""The peers of linking.py that are far away, or that vanish without closing their connections."""
import contextlib
import socket
import time
from pathlib import Path

import zmq

from gateways import packet, text
from lan import enter, ip, lay_cable, machines
from nodes import Node, wait_for
from rows import MIB, refusal
from slets_rig import written
from wiring import Tap

PEER, NODE = "10.9.0.1", "10.9.0.2"
MQTT, HTTP, ZMQ = 7001, 7002, 7003


def distant(node, seconds):
    return Tap(node, lambda message: time.sleep(seconds))


class Cable:
    """Between a peer's machine and the node's, in which this process is left."""

    def __init__(self):
        self.peer, self.home = machines(2)
        lay_cable(self.peer, self.home, 0)

    @contextlib.contextmanager
    def at_peer(self):
        enter(self.peer)
        yield
        enter(self.home)

    def silence_peer(self):
        with self.at_peer():
            ip(f"route add blackhole {NODE}")

    def restore_peer(self):
        with self.at_peer():
            ip(f"route delete blackhole {NODE}")


def connections_to_peer():
    """The local ports of those that are established."""
    rows = [line.split() for line in Path("/proc/thread-self/net/tcp").read_text().splitlines()[1:]]
    peer = socket.inet_aton(PEER)[::-1].hex().upper()
    return sorted(int(row[1][-4:], 16) for row in rows if row[2].startswith(peer) and row[3] == "01")


def read_until(connection, words):
    heard = b""
    while words not in heard:
        assert (more := connection.recv(MIB)), heard[-200:]
        heard += more


def greeted(port, greeting, welcome):
    connection = socket.create_connection((NODE, port), timeout=30)
    connection.sendall(greeting)
    read_until(connection, welcome)
    return connection


def event_stream(topic):
    request = b"GET /topics/%s HTTP/1.1\r\nHost: %s\r\nAccept: text/event-stream\r\n\r\n" % (topic, NODE.encode())
    return greeted(HTTP, request, b" 200 ")


def subscribers(topic):
    """One of each protocol that can do without pings, which a WebSocket cannot."""
    stock = zmq.Context().socket(zmq.SUB)  # Its threads stay on the machine where they are started.
    stock.subscribe(topic)
    stock.connect(f"tcp://{NODE}:{ZMQ}")
    return [stock, event_stream(topic),
            greeted(MQTT, packet(0x10, text(b"MQTT") + b"\4\2\0\0" + text(topic)) +
                    packet(0x82, b"\0\1" + text(topic) + b"\0"), b"\x90\3\0\1\0")]


def stalled_reader(node):
    """It stays at hand, and leaves more unread than its socket takes."""
    reader = event_stream(b"stalled")
    assert not refusal(node.command("pub", "stalled", input=b"x" * MIB + b"last\n"))
    return reader


def vanished_clients(seconds):
    """Half of them are sent an event once they are gone. The kernel keeps this time, so no clock can be moved."""
    cable, open_to_all = Cable(), "auth='none' tls='none'"
    node = Node(in_broker=f"<mqtt listen='{NODE}:{MQTT}' {open_to_all}/><http listen='{NODE}:{HTTP}' {open_to_all}/>"
                f"<zmq out='tcp://{NODE}:{ZMQ}' {open_to_all}/>")
    reader = stalled_reader(node)
    before = node.status()["subscriptions"]
    with cable.at_peer():
        clients = subscribers(b"idle") + subscribers(b"busy")
    wait_for(lambda: node.status()["subscriptions"] == before + len(clients))
    time.sleep(1)
    cable.silence_peer()
    assert not refusal(node.command("pub", "busy", "1"))
    time.sleep(seconds)
    left, subscriptions = connections_to_peer(), node.status()["subscriptions"] - before
    assert (len(left), subscriptions) in ((0, 0), (len(clients),) * 2), f"left: {left}, {subscriptions} subscribed"
    read_until(reader, b"last")
    return None if left else "all have ended"


def vanished_server(seconds):
    """It comes back after so long, and sends a second line."""
    cable = Cable()
    with cable.at_peer():
        server = socket.create_server((PEER, 7001))
    node = Node(after_broker=f"<mesh name='m'><alpha kind='tcp' url='tcp://{PEER}:7001' out='a'/>"
                "<omega kind='file' path='out' in='a'/></mesh>")
    connection, _ = server.accept()
    connection.sendall(b"1\n")
    wait_for(written)
    cable.silence_peer()
    time.sleep(seconds)
    log, is_kept = node.log(), connections_to_peer()
    cable.restore_peer()
    connection = connection if is_kept else server.accept()[0]
    connection.sendall(b"2\n")
    wait_for(lambda: written() == b"1\n2\n")
    return None if is_kept else log
