"""Attempts of waits.py in which a node waits for an HTTP server, or for a SOAP client."""
import contextlib
import http.server
import re
import select
import time
import urllib.error
import urllib.request

from gateways import RECORD, start
from nodes import free_port, wait_for
from prose_servers import serve
from rows import refusal, write
from slets_rig import written
from waits_rig import Clock, comes_within, stop_during

HOUR = 3600


def call(port, body, header=""):
    """The envelope of the answer, or of the fault."""
    envelope = ("<s:Envelope xmlns:s='http://www.w3.org/2003/05/soap-envelope' xmlns:rn='urn:runnel:soap' "
                "xmlns:a='http://www.w3.org/2005/08/addressing' xmlns:e='http://www.w3.org/2011/03/ws-evt' "
                "xmlns:r='http://docs.oasis-open.org/ws-rx/wsrm/200702'>"
                f"<s:Header>{header}</s:Header><s:Body>{body}</s:Body></s:Envelope>")
    request = urllib.request.Request(f"http://127.0.0.1:{port}/soap/t", envelope.encode(),
                                     {"Content-Type": "application/soap+xml"})
    try:
        return urllib.request.urlopen(request, timeout=30).read().decode()
    except urllib.error.HTTPError as fault:
        return fault.read().decode()


def element(name, envelope):
    return re.search(f"[<:]{name}\\b[^>]*>([^<]+)<", envelope)[1]


def subscribe(port, url):
    address = f"<a:Address>{url}</a:Address>"
    return element("Subscription", call(port, f"<e:Subscribe><e:EndTo>{address}</e:EndTo><e:Delivery>"
                                              f"<e:NotifyTo>{address}</e:NotifyTo></e:Delivery></e:Subscribe>"))


class Subscriber:
    """A node and its SOAP subscriber, who takes so many seconds over the first message."""

    def __init__(self, seconds):
        self.heard, self.was_left = [], None
        subscriber = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                subscriber.heard.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
                if len(subscriber.heard) == 1:
                    time.sleep(seconds)
                    subscriber.was_left = bool(select.select([self.connection], [], [], 0)[0])
                with contextlib.suppress(ConnectionError):
                    self.wfile.write(b"HTTP/1.0 202 Accepted\r\n\r\n")
        url = f"http://{serve(Handler)}"
        self.node, port = start("http", f"notify='{url}'")
        subscribe(port, url)

    def publish_two(self):
        assert not refusal(self.node.command("pub", "t", "--format", "lines", input=b"first\nsecond\n"))
        wait_for(lambda: self.heard)

    def payloads(self):
        return [element("Payload", message) for message in self.heard if "SubscriptionEnd" not in message]


def slow_recipient(seconds):
    subscriber = Subscriber(seconds)
    subscriber.publish_two()
    wait_for(lambda: "second" in subscriber.payloads())
    assert len({element("MessageID", message) for message in subscriber.heard}) == 2
    return {"first second": None, "first first second": "sent again"}[" ".join(subscriber.payloads())]


def recipient_at_stop(seconds):
    subscriber = Subscriber(seconds)
    subscriber.publish_two()
    subscriber.node.stop()
    wait_for(lambda: "SubscriptionEnd" in subscriber.heard[-1])
    assert "SourceShuttingDown" in subscriber.heard[-1], subscriber.heard[-1]
    return None if subscriber.payloads() == ["first", "second"] else f"only {subscriber.payloads()}"


def slow_farewell(seconds):
    subscriber = Subscriber(seconds)
    assert stop_during(subscriber.node, 0, lambda: wait_for(lambda: subscriber.was_left is not None)) == 0
    [farewell] = subscriber.heard
    assert "SourceShuttingDown" in farewell
    return "hung up" if subscriber.was_left else None


def soap_node(clock, attributes=""):
    port = free_port()
    return clock.node(in_broker=f"{RECORD}<http listen='127.0.0.1:{port}' {attributes}/>"), port


def skip_and_settle(clock, seconds):
    clock.skip_to(seconds)
    time.sleep(2)


def unused_sequence(seconds):
    """It is used once after half an hour, so its age does not count."""
    clock = Clock()
    node, port = soap_node(clock)
    name = element("Identifier", call(port, "<r:CreateSequence><r:AcksTo><a:Address>http://www.w3.org/2005/08/"
                                            "addressing/anonymous</a:Address></r:AcksTo></r:CreateSequence>"))

    def send(number):
        return call(port, f"<rn:Payload>{number}</rn:Payload>", f"<r:Sequence><r:Identifier>{name}</r:Identifier>"
                    f"<r:MessageNumber>{number}</r:MessageNumber></r:Sequence>")
    skip_and_settle(clock, HOUR // 2)
    assert 'Upper="1"' in (answer := send(1)), answer
    skip_and_settle(clock, HOUR // 2 + seconds)
    is_taken = 'Upper="2"' in (answer := send(2))
    assert node.command("replay", "t").stdout == b"1\n" + b"2\n" * is_taken
    return None if is_taken else answer


def unrenewed_subscription(seconds):
    clock, url = Clock(), f"http://127.0.0.1:{free_port()}"
    _, port = soap_node(clock, f"notify='{url}'")
    name = subscribe(port, url)
    skip_and_settle(clock, seconds)
    answer = call(port, "<e:GetStatus/>", f"<rn:Subscription>{name}</rn:Subscription>")
    return None if "GetStatusResponse" in answer else answer


def put_off(seconds, slets):
    """The server asks for that wait once. Gives what it was sent, and whether the wait was cut to an hour."""
    clock, bodies = Clock(), []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            bodies.append(self.rfile.read(int(self.headers["Content-Length"] or 0)))
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\nanswer" if bodies[1:] else
                             b"HTTP/1.0 503 Busy\r\nRetry-After: %d\r\n\r\n" % seconds)
        do_POST = do_GET
    node = clock.node(after_broker="<mesh name='m'><alpha kind='timer' every='100ms' out='ticks'/>"
                      f"<omega kind='file' path='ticks' in='ticks'/>{slets.replace('URL', serve(Handler))}</mesh>")
    node.await_log("503")

    def has_asked_by(moment):
        clock.skip_to(moment)
        return comes_within(2, lambda: bodies[1:])
    assert not has_asked_by(HOUR - 20)
    is_early = has_asked_by(seconds - 20)
    clock.skip_to(seconds)
    wait_for(lambda: bodies[1:])
    return bodies, "cut to an hour" if is_early else None


def sink_put_off(seconds):
    write("in", "1\n2\n")
    bodies, effect = put_off(seconds, "<alpha kind='file' path='in' format='lines' out='a'/>"
                                      "<omega kind='http' url='http://URL' in='a'/>")
    wait_for(lambda: b"2" in bodies)
    assert bodies == [b"1", b"1", b"2"]
    return effect


def source_put_off(seconds):
    _, effect = put_off(seconds, "<alpha kind='http' url='http://URL' out='a'/><omega kind='file' path='out' in='a'/>")
    assert wait_for(written) == b"answer\n"
    return effect
