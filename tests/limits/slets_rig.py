"""What the table of slets sets up: a mesh that is fed until it pauses, a plug-in, a full pipe and PostgreSQL."""
import fcntl
import os
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from nodes import Node, die_with_parent, free_port, wait_for
from rows import refusal

HERE = Path(__file__).resolve().parent
PAUSE = 3  # Seconds. A broker waits 10 for a subscriber.


def written(name="out"):
    return Path(name).read_bytes() if os.path.exists(name) else b""


class Feed:
    """A node whose mesh gives the channel "a" all that is published on "t"."""

    def __init__(self, slets, plugin=""):
        self.node = Node(after_broker=f"{plugin}<mesh name='m'>"
                         f"<alpha name='feed' kind='subscribe' topic='t' out='a'/>{slets}</mesh>")
        self.sent = b""

    def send(self, lines):
        assert not refusal(self.node.command("pub", "t", input=lines))
        self.sent += lines

    def is_all_taken(self):
        source, = (slet for slet in self.node.status()["meshes"][0]["slets"] if slet["name"] == "feed")
        return source["out"] == self.sent.count(b"\n")

    def fill(self, count, size):
        """Has the source take that many lines of that size, and tells if it then leaves a short one waiting."""
        self.send(b"".join((b"n%d" % n).ljust(size - 1, b"x") + b"\n" for n in range(count)))
        wait_for(self.is_all_taken)
        self.send(b"more\n")
        deadline = time.monotonic() + PAUSE
        while time.monotonic() < deadline and not self.is_all_taken():
            time.sleep(0.2)
        return None if self.is_all_taken() else "paused"

    def await_all(self, output):
        wait_for(lambda: output().endswith(b"more\n"))
        self.node.stop()
        assert output() == self.sent, "items were lost, doubled or out of order"


def with_plugin():
    subprocess.run(["cc", "-shared", "-fPIC", "-O2", f"-I{HERE}/../../include", HERE / "stalling.c", "-o",
                    "stalling.so"], check=True)
    return "<plugin path='stalling.so'/>"


@contextmanager
def full_pipe(name):
    """The reading end of a named pipe, and what it is filled with."""
    os.mkfifo(name)
    writer = os.open(name, os.O_RDWR)
    filling = b"\n" * fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)
    os.write(writer, filling)
    with open(name, "rb") as reader:
        os.close(writer)
        yield reader, filling


def has_open(process, name):
    with suppress(FileNotFoundError):
        return any(os.readlink(link) == os.path.abspath(name) for link in Path(f"/proc/{process.pid}/fd").iterdir())


@contextmanager
def postgres():
    """A new server's URL. It refuses to run as root, so it is another user in a namespace."""
    programs, port = Path(shutil.which("runnel")).parent / "peers/postgresql/bin", free_port()
    as_user = ["unshare", "--user", "--map-user=65534"]
    subprocess.run([*as_user, programs / "initdb", "-N", "-U", "ann", "-A", "trust", "--locale=C", "-E", "UTF8", "pg"],
                   check=True, stdout=subprocess.DEVNULL)
    with open("pg.log", "w") as log:
        server = subprocess.Popen([*as_user, programs / "postgres", "-D", "pg", "-h", "127.0.0.1", "-p", str(port),
                                   "-k", "", "-F"], stderr=log, preexec_fn=die_with_parent)
    try:
        wait_for(lambda: b"ready to accept connections" in written("pg.log"))
        yield f"postgresql://ann@127.0.0.1:{port}/postgres?sslmode=disable"
    finally:
        server.send_signal(signal.SIGQUIT)
        server.wait()
