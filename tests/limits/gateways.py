"""Limits of the gateways, met with packets that are spelt out here."""
import contextlib
import http.client
import socket
import struct
import time

from nodes import Node, free_port, varint, wait_for
from rows import KIB, MIB, Tested, Tried, each, unless_it_gives

RECORD = "<record topic='#'/>"


def dial(port):
    return socket.create_connection(("127.0.0.1", port), timeout=30)


def start(kind, attributes=""):
    port = free_port()
    return Node(in_broker=f"{RECORD}<{kind} listen='127.0.0.1:{port}' {attributes}/>"), port


def text(data):
    return struct.pack(">H", len(data)) + data


def packet(head, body):
    return bytes([head]) + varint(len(body)) + body


def user_properties(size):
    """That take exactly so many bytes."""
    sizes = [size // 4] * 3 + [size - 3 * (size // 4)]
    properties = b"".join(b"\x26" + text(b"k") + text(b"v" * (each - 6)) for each in sizes)
    return varint(size) + properties


class Mqtt:
    """Version 5. Each call gives the reason code of a refusal, in words, or None."""

    def __init__(self):
        self.node, port = start("mqtt")
        self.socket = dial(port)
        self.input = self.socket.makefile("rb")

    def answer(self):
        head, size, shift = self.input.read(1)[0], 0, 0
        while (byte := self.input.read(1)[0]) & 128:
            size, shift = size | (byte & 127) << shift, shift + 7
        body = self.input.read(size | byte << shift)
        code = {0x20: body[1:2], 0xe0: body[:1]}.get(head, body[2:3])
        return f"{code.hex()} {body[:200]}" if code >= b"\x80" else None

    def ask(self, data):
        self.socket.sendall(data)
        return self.answer()

    def connect(self, name=b"c", properties=b"\0"):
        try:
            return self.ask(packet(0x10, text(b"MQTT") + b"\5\2\0\0" + properties + text(name)))
        except (IndexError, ConnectionError):
            return "closed"

    def publish(self, topic=b"t", payload=b"1", properties=b"\0"):
        return (self.connect() or self.ask(packet(0x32, text(topic) + b"\0\1" + properties + payload)) or
                unless_it_gives(self.node.command("replay", "#"), payload + b"\n"))


def unreleased(count):
    client = Mqtt()
    client.connect()
    client.socket.sendall(b"".join(packet(0x34, text(b"t") + struct.pack(">H", n + 1) + b"\0")
                                   for n in range(count)))
    return next(filter(None, (client.answer() for _ in range(count))), None)


def delivered(size):
    client = Mqtt()
    client.connect()
    client.ask(packet(0x82, b"\0\1\0" + text(b"t") + b"\0"))
    client.node.command("pub", "t", "--format", "raw", input=b"x" * size)
    client.node.command("pub", "t", "end")
    heard = b""
    while not heard.endswith(b"end"):
        heard += client.input.read1(MIB)
    return None if b"x" * size in heard else repr(heard)


def greeting_after(seconds):
    client = Mqtt()
    time.sleep(seconds)
    return client.connect()


def request(port, method, path, body=None, headers={}):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
    with contextlib.suppress(ConnectionError):  # A refusal may come before the end of the body.
        connection.request(method, path, body, headers)
    answer = connection.getresponse()
    return f"{answer.status} {answer.read()}" if answer.status >= 300 else None


def post(size):
    node, port = start("http")
    return (request(port, "POST", "/topics/t?durable", b"x" * size) or
            unless_it_gives(node.command("replay", "t"), b"x" * size + b"\n"))


def headers_after(seconds):
    connection = dial(start("http")[1])
    connection.sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\n")
    time.sleep(seconds)
    connection.sendall(b"\r\n")
    answer = connection.recv(999).decode()
    return None if " 200 " in answer else answer


def connections(count):
    port, held = start("http")[1], []
    for _ in range(count):
        held.append(dial(port))
        held[-1].sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n")
        if " 200 " not in (answer := held[-1].recv(999).decode()):
            return answer


def bodies(count):
    """Of 4 MiB each, which lack their last byte until all have been sent."""
    port = start("http")[1]
    held = [dial(port) for _ in range(count)]
    for connection in held:
        connection.sendall(b"POST /topics/t HTTP/1.1\r\nHost: localhost\r\n"
                           b"Content-Length: %d\r\n\r\n" % (4 * MIB) + bytes(4 * MIB - 1))
    for connection in held:
        connection.sendall(b"x")
    answers = [connection.recv(999).decode() for connection in held]
    return next((answer for answer in answers if " 200 " not in answer), None)


def sampled(rate):
    return request(start("http")[1], "GET", f"/topics/t?sample={rate}",
                   headers={"Accept": "text/event-stream"})


def soap(header="", body="<a/>", count=1):
    hook = f"http://127.0.0.1:{free_port()}"
    port = start("http", f"notify='{hook}'")[1]
    envelope = ("<s:Envelope xmlns:s='http://www.w3.org/2003/05/soap-envelope' "
                "xmlns:a='http://www.w3.org/2005/08/addressing' xmlns:e='http://www.w3.org/2011/03/ws-evt'>"
                f"<s:Header>{header}</s:Header><s:Body>{body.replace('HOOK', hook)}</s:Body></s:Envelope>")
    kind = {"Content-Type": "application/soap+xml"}
    return next(filter(None, (request(port, "POST", "/soap/t", envelope, kind) for _ in range(count))), None)


def subscribe(reference="", beside="", count=1):
    return soap(body="<e:Subscribe><e:Delivery><e:NotifyTo><a:Address>HOOK</a:Address>"
                f"{reference}</e:NotifyTo></e:Delivery>{beside}</e:Subscribe>", count=count)


def stock_socket(kind, side):
    import zmq

    endpoint = f"tcp://127.0.0.1:{free_port()}"
    node = Node(in_broker=f"{RECORD}<zmq {side}='{endpoint}'/>")
    stock = zmq.Context.instance().socket(getattr(zmq, kind))
    stock.sndhwm = 0
    stock.connect(endpoint)
    return node, stock


def counted(node, name, count):
    """The log, if the gateway refuses something before it has counted so many."""
    def settled():
        figures = node.status()["gateways"][0]
        return figures if figures["refused"] or figures[name] == count else None
    return node.log() if wait_for(settled)["refused"] else None


def prefixes(count):
    node, stock = stock_socket("SUB", "out")
    for n in range(count):
        stock.subscribe(f"t{n}/")
    return counted(node, "prefixes", count)


def stock_frame(size):
    node, stock = stock_socket("XPUB", "in")
    stock.recv()
    stock.send_multipart([b"t", b"x" * size])
    return counted(node, "received", 1) or wait_for(lambda: node.command("replay", "t").stdout) and \
        unless_it_gives(node.command("replay", "t"), b"x" * size + b"\n")



ROWS = [
    Tried("mqtt", "4 MiB, the most", 4 * MIB - 11, lambda n: Mqtt().publish(payload=b"x" * n), "^95", step=12),
    Tried("mqtt", "Unacknowledged messages | 1,024", 1024, unreleased, "^93"),
    Tried("mqtt", "Topic aliases | 64", 64,
          lambda n: Mqtt().publish(properties=b"\3\x23" + struct.pack(">H", n)), "^94"),
    Tried("mqtt", "A client identifier | 1,024 bytes", 1024, lambda n: Mqtt().connect(b"c" * n), "^85"),
    Tried("mqtt", "A CONNECT | 160 KiB", 160 * KIB - 20,
          lambda n: Mqtt().connect(properties=user_properties(n)), "closed", step=21),
    Tried("mqtt", "within 10 seconds", 8, greeting_after, "closed", step=4),
    Tried("mqtt", "1,024 bytes, 64 levels", 1024, lambda n: Mqtt().publish(b"t" * n), "^90"),
    Tried("mqtt", "A message's properties | 16 KiB", 16 * KIB - 8,
          lambda n: Mqtt().publish(properties=user_properties(n)), "^(95|97|87)", step=16),
    Tried("mqtt", "An event for a client | 4 MiB", 4 * MIB, delivered, "runnel-gap"),
    Tested("mqtt", "A full queue drops its oldest", "mqtt_session/a_full_queue_drops_the_oldest_and_says_so"),
    Tested("mqtt-slets", "The largest packet, up to 8 MiB",
           "mqtt_slets/a_message_past_max_size_is_rejected_and_the_next_arrives"),
    Tried("http", "A payload is 4 MiB at most", 4 * MIB, post, "^413"),
    Tried("http", "WebSockets included | 10,000", 10_000, connections, " 503 "),
    Tried("http", "line and headers | About 32 KiB", 31 * KIB,
          lambda n: request(start("http")[1], "GET", "/health", headers={"A": "x" * n}), "^431", step=KIB),
    Tried("http", "within 10 s for a connection's first", 8, headers_after, " 408 ", step=4),
    Tried("http", "256 MiB for all bodies at once", 64, bodies, " 503 "),
    Tried("http", "from 1 to 10,000", 10_000, sampled, "^400.*10,?000"),
    Tried("soap", "of one `<http>` | 1,000 each", 1000, lambda n: subscribe(count=n), "1,?000"),
    Tried("soap", "Header blocks | 64", 64, lambda n: soap(each("<h{n} xmlns='urn:h'/>", n)), "64"),
    Tried("soap", "A filter, an address, an action | 4 KiB", 4 * KIB,
          lambda n: subscribe(beside=f"<e:Filter>/{'a' * (n - 1)}</e:Filter>"), "4 ?KiB|4,?096"),
    Tried("soap", "reference parameters | 8 KiB", 8 * KIB - 300,
          lambda n: subscribe(f"<a:ReferenceParameters><r xmlns='urn:r'>{'x' * n}</r></a:ReferenceParameters>"),
          "8 ?KiB|8,?192", step=300),
    Tried("gateways", "A socket may have 1,024 prefixes", 1024, prefixes, "1,?024"),
    Tried("gateways", "frame of over 4 MiB ends it", 4 * MIB, stock_frame, "4 ?MiB"),
    Tested("gateways", "does not fit in a datagram",
           "udp_gateway/an_event_too_large_to_send_is_counted_and_skips_a_number"),
]
