"""What the table of waits sets up: a node whose clocks can be moved, and commands that run beside an attempt."""
import glob
import os
import subprocess
import time
from unittest import mock

from nodes import Node, die_with_parent
from rows import write
from slets_rig import written


class Clock:
    """All the clocks of one node, under libfaketime. A slow pace keeps a short limit clear of the machine's load."""

    def __init__(self, pace=1):
        self.pace = pace
        self.skip_to(0)

    def skip_to(self, seconds):
        os.rename(write("clock.new", f"+{seconds} x{self.pace}"), "clock")

    def sleep(self, seconds):
        time.sleep(seconds / self.pace)

    def node(self, **config):
        [library] = glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")
        with mock.patch.dict(os.environ, LD_PRELOAD=library, FAKETIME_TIMESTAMP_FILE=os.path.abspath("clock"),
                             FAKETIME_NO_CACHE="1", NO_FAKE_STAT="1", FAKETIME_DONT_FAKE_MONOTONIC="0"):
            return Node(**config)


class Command(subprocess.Popen):
    """One that runs in the background, and writes to NAME.out and NAME.log."""

    def __init__(self, node, name, *words):
        self.name = name
        with open(f"{name}.out", "w") as output, open(f"{name}.log", "w") as log:
            super().__init__(["runnel", name, "--broker", node.endpoint, *words], stdin=subprocess.PIPE,
                             stdout=output, stderr=log, bufsize=0, preexec_fn=die_with_parent)

    def output(self):
        return written(f"{self.name}.out")

    def log(self):
        return written(f"{self.name}.log").decode()

    def refusal(self):
        assert self.wait(60) in (0, 1), self.log()
        return self.log() if self.returncode else None


def stop_during(node, seconds, then):
    """Calls `then` so long after SIGTERM, and gives the node's status."""
    node.process.terminate()
    time.sleep(seconds)
    then()
    status = node.process.wait(30)
    node.kill()
    return status


def comes_within(seconds, condition):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return bool(condition())
