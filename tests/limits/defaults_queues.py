"""Attempts of defaults.py that fill what waits for others: buffers, queues on disk, and those of clients."""
import copy
import http.server
import os
import signal
import socketserver
import subprocess
import threading
import time

from gateways import Mqtt, dial, packet, text
from nodes import Node, die_with_parent, free_port, wait_for
from prose_servers import serve
from rows import KIB, MIB, each, refusal
from slets_rig import Feed, written

LABEL = "{{substr(payload(), 1, 4)}}"


def item(n, size):
    return (b"%04d" % n).ljust(size, b"x")


def newest(got, count):
    assert got == list(range(count - len(got), count)), "the newest were not kept, or not in order"
    return None if len(got) == count else f"the last {len(got)}"


def publish(node, topic, items):
    with subprocess.Popen(["runnel", "pub", topic, "--format", "lines", "--broker", node.endpoint],
                          stdin=subprocess.PIPE, stderr=subprocess.PIPE, preexec_fn=die_with_parent) as publisher:
        publisher.stdin.writelines(line + b"\n" for line in items)
        said = publisher.communicate()[1]
    assert publisher.returncode == 0, said


def buffered(attributes, count, make):
    """Whatever the buffer keeps, the channel's reader must get every item."""
    node = Node(after_broker=f"<mesh name='m'><channel name='a' {attributes}/><pi kind='template' "
                f"payload='{LABEL}' in='a' out='b'/><omega kind='file' path='out' in='b'/></mesh>")
    publish(node, "@m/a", map(make, range(count)))
    wait_for(lambda: written() == b"".join(b"%04d\n" % n for n in range(count)))
    time.sleep(2)
    pulled = node.command("pull", "@m/b")
    assert not refusal(pulled), pulled.stderr
    got, figures = list(map(int, pulled.stdout.split())), node.status()["meshes"][0]["channels"][0]["buffer"]
    assert (figures["items"], figures["dropped"]) == (len(got), count - len(got)), figures
    effect = newest(got, count)
    return effect and f"{effect}: {node.log()}"


def in_memory(count):
    return buffered("buffer='last 9999'", count, lambda n: item(n, 64 * KIB - 200))


def on_disk(attributes, mebibytes):
    """Noise, which cannot be compressed."""
    noise = [os.urandom(MIB - 4).replace(b"\n", b"x").replace(b"\r", b"y") for _ in range(32)]
    return buffered(attributes, mebibytes, lambda n: item(n, 4) + noise[n % 32])


def queued(mebibytes, slets, release):
    """The other end takes nothing until it is released, and then writes the start of each item to "out"."""
    feed = Feed(slets)
    publish(feed.node, "t", (item(n, MIB - 256) for n in range(mebibytes)))
    feed.sent = b"".join(b"%04d\n" % n for n in range(mebibytes))
    effect = feed.fill(0, 0)
    release()
    wait_for(lambda: written().endswith(b"more\n"), 200)
    feed.await_all(written)
    return effect


def note(body):
    with open("out", "ab") as out:
        out.write(body[:4] + b"\n")


def queued_for_node(mebibytes):
    far = Node("far", after_broker=f"<mesh name='f'><channel name='a'/><pi kind='template' payload='{LABEL}' in='a' "
               "out='b'/><omega kind='file' path='out' in='b'/></mesh>")
    far.process.send_signal(signal.SIGSTOP)
    return queued(mebibytes, f"<channel name='a' to='runnel://127.0.0.1:{far.port}/@f/a'/>",
                  lambda: far.process.send_signal(signal.SIGCONT))


def queued_for_http(mebibytes):
    is_open = threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            is_open.wait()
            note(self.rfile.read(int(self.headers["Content-Length"])))
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
    return queued(mebibytes, f"<omega kind='http' url='http://{serve(Handler)}' body='{LABEL}' timeout='5m' in='a'/>",
                  is_open.set)


def mail_sink(take, greet=lambda: None):
    """The attributes of a sink whose server calls `greet` first, and then `take` with each message."""
    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            greet()
            self.wfile.write(b"220 here\r\n")
            for command in self.rfile:
                if command == b"DATA\r\n":
                    self.wfile.write(b"354 go on\r\n")
                    take(b"".join(iter(self.rfile.readline, b".\r\n")))
                self.wfile.write(b"250 done\r\n")
    return f"kind='mail' url='smtp://{serve(Handler)}' starttls='false' from='a@example.org' to='b@example.org'"


def queued_for_mail(mebibytes):
    is_open = threading.Event()
    sink = mail_sink(lambda message: note(message.partition(b"\r\n\r\n")[2]), is_open.wait)
    return queued(mebibytes, f"<omega {sink} body='{LABEL}' timeout='5m' in='a'/>", is_open.set)


def kept_while_away(count):
    client = Mqtt()
    port, connect = client.socket.getpeername()[1], packet(0x10, text(b"MQTT") + b"\4\0\0\0" + text(b"c"))
    assert not client.ask(connect) and not client.ask(packet(0x82, b"\0\1" + text(b"t") + b"\1"))
    client.socket.sendall(packet(0xe0, b""))
    assert not client.input.read()
    size = 64 * KIB - 128
    publish(client.node, "t", (item(n, size) for n in range(count)))
    time.sleep(1)
    connection, got = dial(port), []
    connection.sendall(connect)
    heard = connection.makefile("rb")
    assert heard.read(4) == b"\x20\2\1\0"
    while count - 1 not in got:
        message = heard.read(len(packet(0x32, text(b"t") + bytes(2 + size))))
        got.append(int(message[-size:][:4]))
        connection.sendall(packet(0x40, message[-size - 2:-size]))
    assert client.node.status()["gateways"][0]["lost"] == count - len(got)
    return newest(got, count)


def with_share(*words):
    """A node as its owner reaches it, and as the bearer of a share does."""
    node = Node(in_broker=f"<record topic='r'/><listen endpoint='tcp://127.0.0.1:{free_port()}' auth='required'/>")
    bearer = copy.copy(node)
    bearer.endpoint = node.command("share", *words).stdout.decode().strip()
    return node, bearer


def shared_rate(rate):
    """Ten seconds' worth at that pace."""
    node, bearer = with_share("r", "--write")
    lines, began = each("{n}\n", 10 * rate).encode(), time.monotonic()
    assert not refusal(bearer.command("pub", "r", "--rate", rate, "--durable", input=lines))
    seconds = time.monotonic() - began
    assert node.command("replay", "r").stdout == lines
    return None if seconds < 11.5 else f"waited until {seconds:.1f} s"


def shared_queue(mebibytes):
    """The reader asks for a longer queue than a share may have, and then stops."""
    node, bearer = with_share("t")
    with open("out", "w") as out:
        reader = bearer.subscriber("t", "--queue", "256MiB", stdout=out)
    reader.send_signal(signal.SIGSTOP)
    count = 4 * mebibytes
    publish(node, "t", (item(n, 256 * KIB) for n in range(count)))
    wait_for(lambda: node.status()["events"]["published"] >= count)
    reader.send_signal(signal.SIGCONT)
    wait_for(lambda: written().endswith(item(count - 1, 256 * KIB) + b"\n"))
    reader.terminate()
    reader.wait()
    got = [int(line[:4]) for line in written().split()]
    assert got == sorted(set(got))
    return None if len(got) == count else f"{count - len(got)} lost: {written('sub.log').decode()}"
