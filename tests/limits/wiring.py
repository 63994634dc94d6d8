"""What slows the nodes of network.py down: a tap on their connections, and a disk that stalls."""
import contextlib
import os
import subprocess
import threading
from collections import namedtuple
from pathlib import Path

import zmq

from nodes import free_port
from rows import write

Message = namedtuple("Message", "kind id code count flags text options batch")


def take_varint(data):
    size = next(at for at, byte in enumerate(data) if byte < 128) + 1
    return sum((byte & 127) << 7 * at for at, byte in enumerate(data[:size])), data[size:]


def parse(frames):
    fields, rest = [frames[0][0]], b"".join(frames)[1:]
    for _ in range(4):
        number, rest = take_varint(rest)
        fields.append(number)
    for _ in range(2):
        size, rest = take_varint(rest)
        fields.append(rest[:size])
        rest = rest[size:]
    return Message(*fields, rest)


class Tap:
    """Stands in for a node's endpoint. It notes all messages, and delays those to the node that `holds` picks."""

    def __init__(self, node, holds=lambda message: False):
        self.target, self.holds = node.endpoint, holds
        self.endpoint = f"tcp://127.0.0.1:{free_port()}"
        self.held, self.asked, self.answered = [], [], []
        self.poller, self.lines = zmq.Poller(), {}
        self.front = self.open(zmq.ROUTER)
        self.front.bind(self.endpoint)
        threading.Thread(target=self.run, daemon=True).start()

    def release(self):
        self.holds = None

    def open(self, kind):
        socket = zmq.Context.instance().socket(kind)
        socket.sndhwm = socket.rcvhwm = 0
        self.poller.register(socket, zmq.POLLIN)
        return socket

    def pass_on(self, caller, frames):
        if caller not in self.lines:
            self.lines[caller] = self.open(zmq.DEALER)
            self.lines[caller].connect(self.target)
        self.lines[caller].send_multipart(frames)
        self.asked.append(parse(frames))

    def run(self):
        while True:
            ready, holds = dict(self.poller.poll(20)), self.holds
            while self.held and not holds:
                self.pass_on(*self.held.pop(0))
            if self.front in ready:
                caller, *frames = self.front.recv_multipart()
                if holds and holds(parse(frames)):
                    self.held.append((caller, frames))
                else:
                    self.pass_on(caller, frames)
            for caller, line in self.lines.items():
                if line in ready:
                    frames = line.recv_multipart()
                    self.answered.append(parse(frames))
                    self.front.send_multipart([caller, *frames])


STALLING_READ = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <unistd.h>

ssize_t pread64(int file, void *into, size_t size, off64_t offset)
{
    while (access("stalled", F_OK) == 0)
        usleep(10000);
    return ((typeof(&pread64))dlsym(RTLD_NEXT, "pread64"))(file, into, size, offset);
}
"""


@contextlib.contextmanager
def stalling_disk():
    """Nodes that start in here cannot read their archives while there is a file `stalled`."""
    subprocess.run(["cc", "-shared", "-fPIC", "-o", "stall.so", write("stall.c", STALLING_READ)], check=True)
    os.environ["LD_PRELOAD"] = str(Path("stall.so").resolve())
    yield
    del os.environ["LD_PRELOAD"]
