"""Limits on what many clients, or slow ones, may take of one node."""
import base64
import http.client
import json
import os
import re
import resource
import socket
import time
from pathlib import Path

from crowd_peers import BALLAST, GATE, Device, Publisher, Recipient, last_one_waits, password_hash, plugin, suspended
from gateways import RECORD, dial, request, start, text
from meshes import serving
from nodes import END, SUBSCRIBE, SUBSCRIBED, Node, Wire, event, free_port, runnel, wait_for
from rows import GIB, KIB, MIB, Tried, each, refusal, unless_it_gives, write

DELIVER, HANDLED = 13, 16


def numbered(count, size):
    return [(b"%d " % n).ljust(size, b"x") for n in range(count)]


def replayed(node):
    return node.command("replay", "#").stdout.splitlines()


def with_absent_devices(count):
    """Their sessions take no descriptor."""
    node, port = start("mqtt")
    for first in range(0, count, 200):
        for device in [Device(port, b"%d" % n) for n in range(first, min(count, first + 200))]:
            assert not (reason := device.refusal()), reason
            device.leave()
    return node, port


def sessions(count):
    node, _ = with_absent_devices(65_280)
    held = [Wire(node) for _ in range(count - 65_280 - 1)]
    outcome = node.command("status", "--json")
    assert outcome.returncode or json.loads(outcome.stdout)["sessions"] == 65_280 + len(held) + 1, outcome.stdout
    return refusal(outcome)


def guest_sessions(count):
    node, port = with_absent_devices(count - 1)
    last = Device(port, b"last")
    reason = last.refusal()
    assert not Device(port, b"1").refusal(), "a client cannot return to its session"
    assert node.status()["sessions"] > 65_280, "the owner is locked out"
    return reason


def unconfirmed(kibibytes):
    """In events that each fill a batch."""
    node = Node(in_broker=RECORD + "<pipeline topic='t'><filter kind='gate'/></pipeline>", after_broker=plugin(GATE))
    payloads = numbered(kibibytes // 256, 256 * KIB)
    publisher = Publisher(node, b"t", payloads)
    publisher.start()
    waits = last_one_waits(lambda: publisher.returned, len(payloads))
    write("open", "")
    publisher.finish()
    assert replayed(node) == payloads
    return "waited" if waits else None


def passwords_waiting(count, per_address):
    """Behind one that is slow to check. They are all sent before the node reads any."""
    port = free_port()
    node = Node(in_broker=f"<mqtt listen='127.0.0.1:{port}'/>"
                f"<user name='slow' password-hash='{password_hash(b'secret', 256, 3)}'/>"
                f"<user name='quick' password-hash='{password_hash(b'secret', 1, 1)}'/>")
    with suspended(node):
        devices = [Device(port, b"slow", (b"slow", b"secret"))]
        devices += [Device(port, b"%d" % n, (b"quick", b"secret"), f"127.0.0.{2 + n // per_address}")
                    for n in range(count)]
    reasons = list(filter(None, (device.refusal() for device in devices)))
    assert len(reasons) <= 1, reasons
    return reasons[0] if reasons else None


def shares(count):
    """The command makes the first and the last. Those between are copies in the node's file, with other keys."""
    listener = f"<listen endpoint='tcp://127.0.0.1:{free_port()}' auth='required'/>"
    node, file = Node(in_broker=listener), Path("a-data/shares.json")
    first = node.command("share", "t").stdout
    node.stop()
    kept = json.loads(file.read_text())
    kept["shares"] += [dict(kept["shares"][0], name=f"s{n}", key=base64.urlsafe_b64encode(os.urandom(32)).decode()[:-1])
                       for n in range(count - 2)]
    file.write_text(json.dumps(kept))
    node = Node(in_broker=listener)
    last = node.command("share", "t")
    if last.returncode:
        return refusal(last)
    assert node.command("share", "--list").stdout.count(b" open") == count
    node.command("pub", "t", "1", "--retain")
    for uri in first, last.stdout:
        assert runnel("sub", uri.decode().strip(), "--count", 1, "--timeout", "20s").stdout == b"1\n"


def costly_batches(count):
    node = Node(in_broker=RECORD + each("<pipeline topic='held{n}'><filter kind='gate'/></pipeline>", count),
                after_broker=plugin(GATE))
    payloads = numbered(count, 8)
    publishers = [Publisher(node, b"held%d" % n, [payload]) for n, payload in enumerate(payloads)]
    for publisher in publishers:
        publisher.start()
    waits = last_one_waits(lambda: len(list(Path().glob("held*"))), count)
    write("open", "")
    for publisher in publishers:
        publisher.finish()
    assert sorted(replayed(node)) == payloads
    return "waited" if waits else None


def unhandled(count):
    node, heard = Node(), []
    member, payloads = Wire(node), [b"event %d;" % n for n in range(count)]

    def hear():
        while member.socket.poll(0):
            heard.extend(re.findall(rb"event \d+;", member.socket.recv()))
        return len(heard)

    member.send(SUBSCRIBE, 1, text=b"t", options=(b"group", b"g"))
    assert member.receive()[0] == SUBSCRIBED
    assert not Wire(node).publish([event(b"t", payload) for payload in payloads])
    waits = last_one_waits(hear, count)
    member.send(HANDLED, 1, count=len(heard))
    wait_for(lambda: hear() >= count)
    assert heard == payloads
    return "waited" if waits else None


def publishing_slets(count, beside="", plugins=""):
    """Each publishes the one line of a file, on a topic of its own."""
    write("in", "1\n")
    broker = f"<broker name='a' data='a-data'>{RECORD}</broker>"
    slets = "<alpha kind='file' path='in' format='lines' out='a'/>"
    slets += each("<omega kind='publish' topic='t/{n}' in='a'/>", count)
    config = write("c.xml", f"<runnel>{plugins}{broker}<mesh name='m'>{beside}{slets}</mesh></runnel>")
    return (refusal(runnel("run", "--once", config)) or
            unless_it_gives(Node(in_broker=RECORD).command("replay", "t/#"), b"1\n" * count))


def slets_beside_ballast(count):
    """All would take 24,000 descriptors, so a plug-in holds the sockets of the first 7,500."""
    return publishing_slets(count - 7500, "<alpha kind='ballast' clients='7500' out='a'/>", plugin(BALLAST))


def slets_in_files(count):
    resource.setrlimit(resource.RLIMIT_NOFILE, (1500, 1500))
    return publishing_slets(count)


def missed_by(device, payloads):
    """It must get the newest, and be told how many went before them."""
    assert not device.refusal()
    properties, first = device.take(b"t")
    missed = payloads.index(first)
    assert (text(b"runnel-gap") + text(b"%d" % missed) in properties) if missed else not properties, properties
    assert all(device.take(b"t") == (b"", payload) for payload in payloads[missed + 1:])
    return missed


def queued(mebibytes):
    """For 32 absent clients, so that no queue is full. A message and its keeping take nearly 256 KiB."""
    node, port = start("mqtt")
    names, payloads = numbered(32, 4), numbered(mebibytes // 8, 256 * KIB - 128)
    for name in names:
        device = Device(port, name)
        assert not device.refusal()
        device.subscribe(b"t")
        device.leave()
    for payload in payloads:
        assert not refusal(node.command("pub", "t", "--format", "raw", input=payload))
    kept = {len(payloads) - missed_by(Device(port, name), payloads) for name in names}
    return None if kept == {len(payloads)} else f"each kept {min(kept) / 4} to {max(kept) / 4} MiB"


def senders(count):
    """The first skips a number once all the others have been heard."""
    node, port = start("udp", "topic='t' format='numbered'")
    sockets = [socket.socket(type=socket.SOCK_DGRAM) for _ in range(count)]
    datagrams = [(sender, b"1 t\n%d" % n) for n, sender in enumerate(sockets)] + [(sockets[0], b"3 t\n%d" % count)]
    for sent, (sender, datagram) in enumerate(datagrams, 1):
        sender.sendto(datagram, ("127.0.0.1", port))
        if sent % 128 == 0 or sent == len(datagrams):
            wait_for(lambda: node.status()["gateways"][0]["received"] == sent)
    wait_for(lambda: replayed(node) == [b"%d" % n for n in range(count + 1)])
    return {1: None, 0: "forgot the first"}[node.status()["gateways"][0]["lost"]]


def is_cut_off(read, expected):
    try:
        assert read() == expected
        return False
    except (ConnectionError, http.client.IncompleteRead):
        return True


def http_silence(seconds):
    """One connection is between requests, and the other has an answer that no socket's buffer holds."""
    node, port = start("http")
    lines = b"".join(payload + b"\n" for payload in numbered(32, MIB))
    assert not refusal(node.command("pub", "t", "--durable", "--format", "lines", input=lines))
    idle, stalled = [http.client.HTTPConnection("127.0.0.1", port, timeout=30) for _ in range(2)]

    def ask(connection, path):
        connection.request("GET", path)
        return connection.getresponse()

    whole = ask(idle, "/api/replay/t").read()
    assert len(whole) >= len(lines)
    answer = ask(stalled, "/api/replay/t")
    time.sleep(seconds)
    cut = {"idle": is_cut_off(lambda: ask(idle, "/health").status, 200), "stalled": is_cut_off(answer.read, whole)}
    return " and ".join(name for name in cut if cut[name]) or None


def websocket_silence(seconds):
    node, port = start("http")
    connection, ping, message = dial(port), b"\x89\0", b"\x81\5hello"
    connection.sendall(b"GET /topics/t HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
                       b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: %s\r\n\r\n" % base64.b64encode(bytes(16)))
    assert b" 101 " in connection.recv(999)
    time.sleep(seconds)
    assert not refusal(node.command("pub", "t", "hello"))
    heard = b""
    while not heard.endswith(message) and (more := connection.recv(999)):
        heard += more
    assert heard.removesuffix(message) == 2 * ping, heard
    return None if heard.endswith(message) else "closed"


def notifications(mebibytes):
    """One event of 4 MiB, for as many subscriptions as make that much."""
    recipient, paths = Recipient(), [f"/{n}" for n in range(mebibytes // 4)]
    node, port = start("http", f"notify='{recipient.url}'")
    for path in paths:
        envelope = ("<s:Envelope xmlns:s='http://www.w3.org/2003/05/soap-envelope'><s:Body>"
                    "<Subscribe xmlns='http://www.w3.org/2011/03/ws-evt'><Delivery><NotifyTo>"
                    f"<Address xmlns='http://www.w3.org/2005/08/addressing'>{recipient.url}{path}</Address>"
                    "</NotifyTo></Delivery></Subscribe></s:Body></s:Envelope>")
        assert not request(port, "POST", "/soap/t", envelope, {"Content-Type": "application/soap+xml"})
    assert not refusal(node.command("pub", "t", "--format", "raw", input=b"~" * 4 * MIB))
    waits = last_one_waits(lambda: len(recipient.heard), len(paths))
    recipient.may_answer.set()
    wait_for(lambda: len(recipient.heard) >= len(paths))
    assert sorted((path, size) for path, _, size in recipient.heard) == sorted((path, 4 * MIB) for path in paths)
    return "waited" if waits else None


def watch(wire, numbers):
    """Each session must be answered with its own parameter."""
    for n in numbers:
        wire.send(SUBSCRIBE, n + 1, text=b"@m/s/call", options=(b"watch", b"true", b"parameters", b'{"p":%d}' % n))
    answers = []
    while len(answers) < len(numbers):
        message = b"".join(wire.socket.recv_multipart())
        if message[0] == END:
            return message.decode(errors="replace")
        answers += [int(re.search(rb'\[{"p":(\d+)}\]$', message)[1])] if message[0] == DELIVER else []
    assert sorted(answers) == list(numbers)


def watchers(count):
    """On a connection for each 2,000, whose answers fit in its window."""
    node = serving("<service name='s' kind='query' in='c0' select=':p AS p'><param name='p' type='int'/></service>",
                   "{}\n")
    wires = []
    for first in range(0, count, 2000):
        wires.append(Wire(node))
        if reason := watch(wires[-1], range(first, min(count, first + 2000))):
            return reason
        for wire in wires:
            wire.keep_alive()
    time.sleep(20)  # Past a lease, so all have been renewed.
    assert not any(wire.socket.poll(0) for wire in wires)
    assert f'"sessions":{count}' in json.dumps(node.status()["meshes"], separators=",:")


ROWS = [
    Tried("delivery", "Sessions | 65,536", 65_536, sessions, "65,?536 sessions"),
    Tried("delivery", "a gateway's client | 65,280", 65_280, guest_sessions, "^97 "),
    Tried("delivery", "Unconfirmed events of a publisher | 4 MiB", 4096, unconfirmed, "waited", step=256),
    Tried("identity", "up to 64 waiting", 64, lambda n: passwords_waiting(n, 8), "too many passwords"),
    Tried("identity", "16 from one address", 16, lambda n: passwords_waiting(n, n), "too many passwords"),
    Tried("sharing", "A node keeps 4,096 shares", 4096, shares, "4,?096 open shares"),
    Tried("pipelines", "Costly batches at once | 2", 2, costly_batches, "waited"),
    Tried("delivery", "at most 256 unhandled events", 256, unhandled, "waited"),
    Tried("meshes", "about 8,000 of them", 8000, slets_beside_ballast, "limit of 8192", step=200, memory=8 * GIB),
    Tried("meshes", "three file descriptors", 470, slets_in_files, "ulimit -n", step=30, memory=8 * GIB),
    Tried("mqtt", "once all queues hold 256 MiB", 256, queued, "kept 8.0 to 8.0 MiB", step=8, memory=4 * GIB),
    Tried("gateways", "the last 4,096 senders", 4096, senders, "forgot"),
    Tried("http", "takes nothing of its answer | 60 s", 56, http_silence, "idle and stalled", step=9),
    Tried("http", "answers no ping | 90 s", 86, websocket_silence, "closed", step=9),
    Tried("soap", "on their way, together | 256 MiB", 256, notifications, "waited", step=4),
    Tried("services", "sessions of one service | 100,000", 100_000, watchers, "100,?000 callers"),
]
