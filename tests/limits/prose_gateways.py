"""Attempts of prose.py at a node's gateways and listeners."""
import contextlib
import json
import time
import urllib.request
from xml.etree import ElementTree

from broker import subscribe_all
from gateways import dial, soap, start
from nodes import Node, Wire, free_port, sized, wait_for
from prose_meshes import cut
from rows import each, refusal

ATOM = "{http://www.w3.org/2005/Atom}"


def fetch(port, path, body=None):
    return urllib.request.urlopen(f"http://127.0.0.1:{port}{path}", body, 30).read()


def atom(lines, *words):
    node, port = start("http")
    assert not refusal(node.command("pub", "t", "--durable", *words, input=lines.encode()))
    feed = ElementTree.fromstring(fetch(port, "/topics/t?format=atom"))
    return [content.text for content in feed.iter(ATOM + "content")]


def latest(got, given):
    assert got == given[::-1][:len(got)]
    return None if len(got) == len(given) else f"the last {len(got)}"


def atom_entries(count):
    lines = each("{n}\n", count)
    return latest(atom(lines, "--format", "lines"), lines.split())


def atom_content(size):
    [content] = atom("x" * size, "--format", "raw")
    return None if content == "x" * size else content


def atom_age(hours):
    entries = atom(json.dumps({"t": int(time.time()) - hours * 3600}), "--format", "jsonl", "--time-field", "t")
    return None if entries else "no entry"


def last_value(size):
    node, port = start("http")
    node.command("pub", "t", "x" * size)
    [topic] = [topic for topic in json.loads(fetch(port, "/api/topics?values=true"))["topics"] if topic["topic"] == "t"]
    assert topic["size"] == size and topic.get("truncated", False) == (len(topic["value"]) < size)
    return cut(topic["value"], "x" * size)


def listed_subscriptions(count):
    node, port = start("http")
    wire = Wire(node)
    subscribe_all(wire, count)
    [client] = [client for client in json.loads(fetch(port, "/api/clients"))["clients"] if client["subscriptions"]]
    assert len(client["subscriptions"]) + client["unlisted"] == count
    return f"{client['unlisted']} unlisted" if client["unlisted"] else None


def listed_clients(count):
    node, port = start("http")
    streams = [dial(port) for _ in range(count - 1)]  # The one who asks is the last.
    for stream in streams:
        stream.sendall(b"GET /topics/t HTTP/1.1\r\nHost: localhost\r\nAccept: text/event-stream\r\n\r\n")
    assert all(b" 200 " in stream.recv(999) for stream in streams)
    answer = json.loads(fetch(port, "/api/clients"))
    assert len(answer["clients"]) + answer["unlisted"] == count, (len(answer["clients"]), answer["unlisted"])
    return f"{answer['unlisted']} unlisted" if answer["unlisted"] else None


def recent_rejects(lines):
    port = free_port()
    node = Node(in_broker=f"<http listen='127.0.0.1:{port}'/>", after_broker="<mesh name='m'><channel name='a'/>"
                "<pi kind='xpath' test='/a' in='a' out='b'/><omega kind='stdout' in='b'/></mesh>")
    node.command("pub", "@m/a", "--format", "lines", input="\n".join(lines).encode())
    wait_for(lambda: node.status()["meshes"][0]["slets"][0]["rejected"] == len(lines))
    token = node.command("token").stdout.decode().strip()
    return [reject["item"] for reject in json.loads(fetch(port, f"/api/parts/@m/a/rejects?k={token}", b""))["rejects"]]


def rejects_listed(count):
    lines = each("x{n} ", count).split()
    return latest(recent_rejects(lines), lines)


def late_body(seconds, size=0):
    connection = dial(start("http")[1])
    connection.sendall(b"POST /topics/t HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % (size + 1) +
                       b"x" * size)
    time.sleep(seconds)
    connection.sendall(b"x")
    answer = connection.recv(999).decode()
    return None if " 200 " in answer else answer


def zmtp_handshake(kind):
    ready = b"\5READY\x0bSocket-Type\0\0\0" + sized(kind)
    return b"\xff" + bytes(8) + b"\x7f\3\0" + b"NULL".ljust(52, b"\0") + b"\4" + sized(ready)


def late_zmq_greeting(seconds):
    port = free_port()
    Node(in_broker=f"<zmq in='tcp://127.0.0.1:{port}'/>")
    connection = dial(port)
    time.sleep(seconds)
    heard = b""
    with contextlib.suppress(ConnectionError):
        connection.sendall(zmtp_handshake(b"PUB"))
        while b"READY" not in heard and (more := connection.recv(999)):
            heard += more
    return None if b"READY" in heard else "closed"


def slow_zmq_message(seconds):
    port = free_port()
    node = Node(in_broker=f"<zmq in='tcp://127.0.0.1:{port}'/>")
    connection = dial(port)
    connection.sendall(zmtp_handshake(b"PUB") + b"\1\1t\0\2x")
    time.sleep(seconds)
    connection.sendall(b"x")

    def settled():
        figures = node.status()["gateways"][0]
        return figures if figures["lost"] + figures["received"] == 1 else None
    return node.log() if wait_for(settled)["lost"] else None


def without_session(seconds):
    connection = dial(Node().port)
    connection.sendall(zmtp_handshake(b"DEALER"))
    time.sleep(seconds)
    connection.setblocking(False)
    with contextlib.suppress(BlockingIOError):
        while connection.recv(999):
            pass
        return "closed"


def sequences(count):
    return soap(body="<r:CreateSequence xmlns:r='http://docs.oasis-open.org/ws-rx/wsrm/200702'><r:AcksTo><a:Address>"
                "http://www.w3.org/2005/08/addressing/anonymous</a:Address></r:AcksTo></r:CreateSequence>", count=count)


def shared_streams(count):
    node, port = start("http", "auth='required'")
    link = node.command("share", "t", "--web").stdout.decode().strip()
    streams = []
    for _ in range(count):
        streams.append(dial(port))
        streams[-1].sendall(f"GET /topics/t?k={link.split('?k=')[1]} HTTP/1.1\r\nHost: localhost\r\n"
                            "Accept: text/event-stream\r\n\r\n".encode())
        if " 200 " not in (answer := streams[-1].recv(999).decode()):
            return answer
