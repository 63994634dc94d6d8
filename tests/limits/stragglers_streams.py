"""Attempts of stragglers.py on how events reach a reader: their pace, their credit and their way."""
import ctypes
import json
import shutil
import signal
import socket
import socketserver
import ssl
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from broker import subscribe_all
from crowd_peers import suspended
from gateways import RECORD
from meshes import once, sink
from nodes import HELLO, WELCOME, Node, Wire, event, wait_for
from prose_meshes import PRINT
from prose_servers import serve
from rows import KIB, refusal, unless_it_gives, write
from slets_rig import postgres
from waits_rig import Clock, Command, comes_within

DELIVER, GAP = 13, 14


def stamped(seconds):
    return b'{"t":%.3f}\n' % (1_600_000_000 + seconds)


def publish_stamped(node, *times):
    lines = b"".join(map(stamped, times))
    assert not refusal(node.command("pub", "t", "--format", "jsonl", "--time-field", "t", input=lines))
    return lines


def time_going_back(seconds):
    node = Node(in_broker=RECORD)
    lines, began = publish_stamped(node, 0, -seconds, -0.01), time.monotonic()
    assert node.command("replay", "t", "--speed", "1").stdout == lines
    return "spaced anew" if time.monotonic() - began > 1.8 else None


def jittered(node, jitter):
    reader = Command(node, "sub", "t", "--jitter", jitter)
    wait_for(lambda: "subscribed" in reader.log())
    return reader


def early_event(seconds):
    node = Node()
    reader, began = jittered(node, "100ms"), time.monotonic()
    lines = publish_stamped(node, 0, seconds)
    wait_for(lambda: reader.output() == lines)
    return "afresh" if time.monotonic() - began < 1.8 else None


def late_events(seconds):
    """Once the timing has started afresh, an event is held again."""
    node = Node()
    reader = jittered(node, "1s")
    lines = publish_stamped(node, 10)
    wait_for(reader.output)
    lines += publish_stamped(node, 0)
    time.sleep(seconds)
    lines += publish_stamped(node, seconds)
    wait_for(lambda: reader.output() == lines)
    lines += publish_stamped(node, seconds + 0.3)
    is_held = not comes_within(0.6, lambda: reader.output() == lines)
    wait_for(lambda: reader.output() == lines)
    return "afresh" if is_held else None


def sent_without_credit(window, size, count):
    node = Node()
    reader, publisher, total = Wire(node), Wire(node), 0
    reader.send(HELLO, 2, 1, window, text=b"runnel")
    assert reader.receive()[0] == WELCOME and not subscribe_all(reader, 1)
    for _ in range(count):
        assert not publisher.publish([event(b"t/0", b"x" * size)])
    while reader.socket.poll(1000):
        total += sum(map(len, reader.socket.recv_multipart()))
    reader.socket.close()
    return total


def large_window(window):
    return None if sent_without_credit(window, 64 * KIB, 80) > window - 64 * KIB else "held to less"


def small_window(window):
    total = sent_without_credit(window, KIB, 40)
    assert total > window - 2 * KIB
    return None if total < window + 2 * KIB else "held to more"


def deserted_group(seconds):
    """Three members die with an event, and a fourth so much later."""
    clock = Clock()
    node = clock.node(in_broker="<record topic='#'/>")
    assert not refusal(node.command("pub", "t/0", "1"))

    def join_and_die():
        member = Wire(node)
        assert not subscribe_all(member, 1, lambda n: (b"group", b"g", b"name", b"n", b"from-seq", b"0"))
        kind = member.receive()[0]
        member.socket.close()
        time.sleep(0.5)
        return kind
    assert [join_and_die() for _ in range(3)] == [DELIVER] * 3
    clock.skip_to(seconds)
    time.sleep(2)
    assert join_and_die() == DELIVER
    return {GAP: None, DELIVER: "forgotten"}[join_and_die()]


def lost_archive(seconds):
    clock, far = Clock(), Node("far", "<record topic='t/far'/>")
    near = clock.node(in_broker=f"<record topic='t/near'/><link to='{far.endpoint}'/>")
    near.await_log("link to far is up")
    assert not refusal(near.command("pub", "t/near", "1")) and not refusal(near.command("replay", "t/#"))
    far.kill()
    wait_for(lambda: b"far" in near.command("replay", "t/#").stderr)
    clock.skip_to(seconds)
    time.sleep(2)
    replay = near.command("replay", "t/#")
    assert replay.stdout == b"1\n"
    return None if b"far" in replay.stderr else "forgotten"


def link_at_start(seconds):
    far = Node("far", RECORD)
    far.process.send_signal(signal.SIGSTOP)
    threading.Timer(seconds, far.process.send_signal, [signal.SIGCONT]).start()
    near = Node("near", f"<link to='{far.endpoint}'/>", "<mesh name='m'><alpha kind='timer' every='1s' count='1' "
                "out='a'/><omega kind='publish' topic='t' in='a'/></mesh>")
    near.await_log("link to far is up")
    return None if comes_within(2, lambda: far.command("replay", "t").stdout) else "started without it"


def silent_host(seconds):
    home = Node("home")
    hosts = {name: Node(name, f"<link to='{home.endpoint}'/><host/>", attributes="tags='x'") for name in "bc"}
    for host in hosts.values():
        host.await_log("link to home is up")
    write("m.xml", "<runnel><mesh name='m'><alpha name='tick' kind='timer' every='1s' out='a' needs='x'/>"
                   "<omega kind='stdout' in='a'/></mesh></runnel>")
    first = json.loads(home.command("deploy", "m.xml", "--json").stdout)["placement"]["tick"]
    with suspended(hosts[first]):
        time.sleep(seconds)
        [now] = (slet.get("node") for slet in home.status()["meshes"][0]["slets"] if slet["name"] == "tick")
    return None if now == first else f"moved to {now}"


def library_patience(seconds):
    library, node = ctypes.CDLL(str(Path(shutil.which("runnel")).resolve().with_name("librunnel.so"))), Node()
    library.rn_client_new.restype, library.rn_error.restype = ctypes.c_void_p, ctypes.c_char_p
    client = ctypes.c_void_p(library.rn_client_new())
    with suspended(node):
        threading.Timer(seconds, node.process.send_signal, [signal.SIGCONT]).start()
        return library.rn_error(client).decode() if library.rn_connect(client, node.endpoint.encode()) else None


def slow_handshake(seconds):
    subprocess.run(["openssl", "req", "-x509", "-nodes", "-subj", "/CN=a", "-addext", "subjectAltName=IP:127.0.0.1",
                    "-keyout", "key.pem", "-out", "ca.pem"], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("ca.pem", "key.pem")

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            time.sleep(seconds)
            with suppress(OSError), context.wrap_socket(self.request, server_side=True) as line:
                line.sendall(b"1\n")
                line.unwrap()
    source = f"<alpha kind='tcp' url='tls://{serve(Handler)}' ca='ca.pem' out='b'/>"
    return unless_it_gives(once(source + PRINT), b"1\n")


def relay(source, target):
    with suppress(OSError):
        while data := source.recv(64 * KIB):
            target.sendall(data)


def slow_postgres(seconds):
    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            time.sleep(seconds)
            with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as server:
                threading.Thread(target=relay, args=(server, self.request), daemon=True).start()
                relay(self.request, server)
    with postgres() as url:
        return sink(f"kind='postgres' url='postgresql://ann@{serve(Handler)}/postgres?sslmode=disable' table='t'",
                    "1\n")
