"""Real nodes on loopback, and Runnel's wire format spelt out, for the soak and the limits."""
import ctypes
import functools
import json
import os
import signal
import socket
import subprocess
import time
from pathlib import Path

HELLO, WELCOME, BYE, PING, PONG, PUBLISH, FLUSH, ACK, SUBSCRIBE, SUBSCRIBED = range(1, 11)
END = 12
_held, _running = [], []


def free_port():
    """It stays bound without listening, so that only a node, with SO_REUSEADDR, can take it."""
    holder = socket.socket()
    holder.bind(("127.0.0.1", 0))
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    _held.append(holder)
    return holder.getsockname()[1]


def die_with_parent():
    ctypes.CDLL(None).prctl(1, signal.SIGKILL)


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "a condition was not met in time"
        time.sleep(0.02)
    return value


def isolate(build):
    """Puts the build's runnel first on the path, and keeps the user's own state out of it."""
    for name in [name for name in os.environ if name.startswith("RUNNEL_")]:
        del os.environ[name]
    os.environ.update(PATH=f"{build}:{os.environ['PATH']}", no_proxy="*",
                      XDG_STATE_HOME=os.path.abspath("state"))


def runnel(*words, input=b""):
    return subprocess.run(["runnel", *map(str, words)], input=input, capture_output=True,
                          preexec_fn=die_with_parent)


class Node:
    """`runnel run`, with its config, data and log in the current folder."""

    def __init__(self, name="a", in_broker="", after_broker="", attributes=""):
        self.name, self.port = name, free_port()
        self.endpoint = f"tcp://127.0.0.1:{self.port}"
        Path(f"{name}.xml").write_text(
            f"<runnel><broker name='{name}' listen='{self.endpoint}' data='{name}-data' "
            f"{attributes}>{in_broker}</broker>{after_broker}</runnel>")
        with open(f"{name}.log", "w") as log:
            self.process = subprocess.Popen(["runnel", "run", f"{name}.xml"], stdout=log, stderr=log,
                                            stdin=subprocess.DEVNULL, preexec_fn=die_with_parent)
        _running.append(self)
        self.await_log(" is ready")

    def await_log(self, text):
        wait_for(lambda: text in self.log() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log()

    def log(self):
        return Path(f"{self.name}.log").read_text(errors="replace")

    def command(self, name, *words, input=b""):
        return runnel(name, "--broker", self.endpoint, *words, input=input)

    def subscriber(self, *words, stdout):
        """`runnel sub`, once it is subscribed. It logs to sub.log."""
        with open("sub.log", "w") as log:
            process = subprocess.Popen(["runnel", "sub", "--broker", self.endpoint, *words],
                                       stdout=stdout, stderr=log, preexec_fn=die_with_parent)
        wait_for(lambda: "subscribed" in Path("sub.log").read_text())
        return process

    def status(self):
        return json.loads(self.command("status", "--json").stdout)

    def stop(self):
        self.process.terminate()
        assert self.process.wait(30) == 0, self.log()[-2000:]
        _running.remove(self)

    def kill(self):
        self.process.kill()
        self.process.wait()
        _running.remove(self)


def links_to(nodes):
    return "".join(f"<link to='{node.endpoint}'/>" for node in nodes)


def stop_all():
    """Each node must have survived, and end well."""
    while _running:
        _running[-1].stop()


@functools.lru_cache(256)
def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def sized(data):
    return varint(len(data)) + data


def head(kind, id=0, code=0, count=0, flags=0, text=b"", options=()):
    """A message, up to its batch."""
    return (bytes([kind]) + b"".join(map(varint, (id, code, count, flags))) + sized(text) +
            sized(b"".join(map(sized, options))))


def event(topic, payload=b"", origin=None, published=None):
    """The first event of a publisher, which is a new one unless `origin` is given."""
    return (b"\x0d" + (origin or os.urandom(16)) + sized(topic) +
            varint(2 * (published or time.time_ns())) + sized(payload))


class Wire:
    """A session on a bare ZeroMQ socket, for what would take too many processes."""

    def __init__(self, node):
        import zmq

        self.socket = zmq.Context.instance().socket(zmq.DEALER)
        self.socket.rcvtimeo, self.socket.linger = 60_000, 0
        self.socket.sndhwm = self.socket.rcvhwm = 0
        self.socket.connect(node.endpoint)
        self.batches = 0
        self.send(HELLO, 1, 1, 1 << 20, text=b"runnel")
        assert self.receive()[0] == WELCOME

    def send(self, kind, id=0, code=0, count=0, flags=0, text=b"", options=(), batch=b""):
        self.socket.send(head(kind, id, code, count, flags, text, options) + batch)

    def keep_alive(self):
        self.send(PONG)

    def receive(self):
        """The next message's type, count and text."""
        frame = self.socket.recv()
        if frame[0] == SUBSCRIBED:  # They come by the million.
            return SUBSCRIBED, 0, ""
        numbers, at = [], 1
        for _ in range(5):
            end = next(i for i in range(at, len(frame)) if frame[i] < 128) + 1
            numbers.append(sum((byte & 127) << 7 * i for i, byte in enumerate(frame[at:end])))
            at = end
        if frame[0] == PING:
            self.send(PONG, numbers[0])
            return self.receive()
        return frame[0], numbers[2], frame[at:at + numbers[4]].decode(errors="replace")

    def publish(self, events, flags=0):
        """Waits for the acknowledgement, and gives the reason if any event was refused."""
        self.batches += 1
        self.send(PUBLISH, self.batches, 0, self.batches - 1, flags, batch=b"".join(events))
        self.send(FLUSH, self.batches, 0, self.batches - 1)
        kind, refused, reason = self.receive()
        assert kind in (ACK, BYE), reason
        return reason if refused or kind == BYE else None
