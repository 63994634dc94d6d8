"""The peers that make up a crowd, or hold one back."""
import contextlib
import ctypes
import ctypes.util
import http.server
import re
import shutil
import signal
import socket
import struct
import subprocess
import threading
import time
from pathlib import Path

from gateways import packet, text
from nodes import varint, wait_for
from rows import write

INCLUDE = Path(__file__).resolve().parents[2] / "include"

# A filter that makes a file of each item's topic, and holds the item until there is a file `open`.
GATE = """
#include <fcntl.h>
#include <runnel/slet.h>
#include <unistd.h>

static void declare(rn_slet *slet, rn_footprint *footprint) {}

static void receive(rn_slet *slet, size_t port, const rn_event *item)
{
    close(creat(rn_event_topic(item), 0600));
    while (access("open", F_OK) != 0)
        usleep(20000);
    rn_slet_emit(slet, 0, NULL, rn_event_payload(item), rn_event_size(item), NULL);
}

static const rn_kind gate = {.name = "gate", .help = "Holds items", .inputs = RN_NAMES("in"),
                             .outputs = RN_NAMES("out"), .receive = receive, .declare = declare};
RN_PLUGIN(&gate);
"""

# A source that holds as many of the node's ZeroMQ sockets as `clients` would, with a third of their descriptors.
BALLAST = """
#include <czmq.h>
#include <runnel/slet.h>

static void *sockets[8192];

static void take(rn_slet *slet)
{
    for (int i = 0; i < rn_slet_integer(slet, "clients"); i++) {
        if (!(sockets[i] = zmq_socket(zsys_init(), ZMQ_DEALER)))
            abort();
    }
}

static void give_back(rn_slet *slet)
{
    for (void **socket = sockets; *socket; socket++)
        zmq_close(*socket);
}

static const rn_property properties[] = {{"clients", "a number", RN_INTEGER}, {0}};
static const rn_kind ballast = {.name = "ballast", .help = "Takes room", .outputs = RN_NAMES("out"),
                                .properties = properties, .open = take, .close = give_back};
RN_PLUGIN(&ballast);
"""


def plugin(source):
    subprocess.run(["cc", "-shared", "-fPIC", f"-I{INCLUDE}", write("own.c", source), "-o", "own.so"], check=True)
    return "<plugin path='own.so'/>"


def last_one_waits(progress, count):
    """All the others must get through, and it then has ten seconds."""
    wait_for(lambda: progress() >= count - 1, 60)
    deadline = time.monotonic() + 10
    wait_for(lambda: progress() >= count or time.monotonic() > deadline)
    return progress() < count


@contextlib.contextmanager
def suspended(node):
    node.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        node.process.send_signal(signal.SIGCONT)


def password_hash(password, mebibytes, passes):
    sodium, made = ctypes.CDLL(ctypes.util.find_library("sodium")), ctypes.create_string_buffer(128)
    assert sodium.sodium_init() >= 0
    assert sodium.crypto_pwhash_str(made, password, ctypes.c_ulonglong(len(password)), ctypes.c_ulonglong(passes),
                                    ctypes.c_size_t(mebibytes << 20)) == 0
    return made.value.decode()


class Publisher(threading.Thread):
    """Publishes through librunnel once it is started, and counts the calls that have returned."""

    def __init__(self, node, topic, payloads):
        super().__init__(daemon=True)
        self.topic, self.payloads, self.returned, self.is_confirmed = topic, payloads, 0, False
        self.library = ctypes.CDLL(Path(shutil.which("runnel")).with_name("librunnel.so"))
        self.library.rn_client_new.restype = ctypes.c_void_p
        self.client = ctypes.c_void_p(self.library.rn_client_new())
        assert self.library.rn_connect(self.client, node.endpoint.encode()) == 0

    def run(self):
        for payload in self.payloads:
            assert self.library.rn_publish(self.client, self.topic, payload, ctypes.c_size_t(len(payload))) == 0
            self.returned += 1
        self.is_confirmed = self.library.rn_flush(self.client) == 0

    def finish(self):
        self.join(60)
        assert self.is_confirmed


class Device:
    """A client of MQTT 5 whose session lasts an hour. It has sent its CONNECT."""

    def __init__(self, port, name, login=(), source="127.0.0.1"):
        self.socket = socket.create_connection(("127.0.0.1", port), 60, (source, 0))
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))  # Frees its port.
        self.input = self.socket.makefile("rb")
        self.socket.sendall(packet(0x10, text(b"MQTT") + (b"\5\xc0" if login else b"\5\0") + b"\0\0" + varint(5) +
                                   b"\x11" + struct.pack(">I", 3600) + b"".join(map(text, (name, *login)))))

    def receive(self):
        """The next packet's body."""
        _, size, shift = self.input.read(1), 0, 0
        while (byte := self.input.read(1)[0]) & 128:
            size, shift = size | (byte & 127) << shift, shift + 7
        return self.input.read(size | byte << shift)

    def refusal(self):
        connack = self.receive()
        return f"{connack[1]:x} {connack[2:]}" if connack[1] else None

    def subscribe(self, topic):
        self.socket.sendall(packet(0x82, b"\0\1\0" + text(topic) + b"\1"))
        assert self.receive()[-1] == 1

    def take(self, topic):
        """The next message's properties and payload, which it acknowledges."""
        rest = self.receive().removeprefix(text(topic))
        self.socket.sendall(packet(0x40, rest[:2]))
        return rest[3:3 + rest[2]], rest[3 + rest[2]:]

    def leave(self):
        self.input.close()
        self.socket.close()


class Recipient(http.server.ThreadingHTTPServer):
    """Takes notifications, and answers none until `may_answer` is set. A repeat counts once."""
    request_queue_size = 128

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if body.rstrip().endswith(b"Envelope>"):
                self.server.heard.add((self.path, re.search(b"MessageID>(.*?)<", body)[1], body.count(b"~")))
            del body
            self.server.may_answer.wait()
            with contextlib.suppress(ConnectionError):
                self.send_response_only(202)
                self.end_headers()

    def __init__(self):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.url, self.heard, self.may_answer = f"http://127.0.0.1:{self.server_port}", set(), threading.Event()
        threading.Thread(target=self.serve_forever, daemon=True).start()
