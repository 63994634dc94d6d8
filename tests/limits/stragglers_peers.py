"""Attempts of stragglers.py in which a node or a command waits for a peer."""
import contextlib
import http.server
import json
import socket
import socketserver
import subprocess
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

from crowd_peers import plugin, suspended
from gateways import RECORD, start
from meshes import once, sink
from nodes import Node, free_port, wait_for
from prose_meshes import PRINT
from prose_servers import serve, site, take_letters
from rows import KIB, refusal, unless_it_gives, write
from slets_rig import with_plugin, written
from waits import unless_pulled
from waits_rig import Clock, Command, comes_within
from waits_web import Subscriber, subscribe

# A service's logic that answers once there is a file `go`.
PONDERER = """
#include <runnel/slet.h>
#include <unistd.h>

static void process(rn_slet *slet, const rn_event *parameters)
{
    while (access("go", F_OK) != 0)
        usleep(20000);
    rn_slet_emit(slet, 0, NULL, "1", 1, NULL);
}

static const rn_kind ponderer = {.name = "ponderer", .help = "Is slow to answer", .process = process};

RN_PLUGIN(&ponderer);
"""


def go_after(seconds):
    time.sleep(seconds)
    write("go", "")


def slow_logic(seconds, attributes=""):
    node = Node(after_broker=f"{plugin(PONDERER)}<mesh name='m'><channel name='c' buffer='last 1'/>"
                f"<service name='s' kind='ponderer' in='c' {attributes}/></mesh>")
    call = Command(node, "call", "@m/s")
    go_after(seconds)
    return unless_pulled(call)


def pondering():
    return f"{with_plugin()}<mesh name='m'><alpha kind='pondering' out='a'/></mesh>"


def slow_page(seconds):
    pull = Command(Node(after_broker=pondering()), "pull", "--all", "@m/a")
    go_after(seconds)
    return unless_pulled(pull)


def slow_site(seconds):
    url = site(lambda: time.sleep(seconds) or b"1")
    return unless_it_gives(once(f"<alpha kind='http' url='{url}/0' out='b'/>{PRINT}"), b"1\n")


def mailed(failures=0, seconds=0):
    """The server turns the first connections away, and is so slow to greet the next."""
    connections, letters = [], []

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            connections.append(self.client_address)
            if len(connections) <= failures or letters or (seconds and connections[1:]):
                return self.wfile.write(b"421 busy\r\n")
            time.sleep(seconds)
            with contextlib.suppress(ConnectionError):
                take_letters(self, letters)
    reason = sink(f"kind='mail' url='smtp://{serve(Handler)}' starttls='false' from='a@example.org' "
                  "to='b@example.org'", "1\n")
    assert len(letters) == (not reason), reason
    return reason and f"{reason} after {len(connections)} connections"


def slow_mqtt_broker(seconds):
    far, port = start("mqtt", "")
    assert not refusal(far.command("pub", "t", "1", "--retain"))
    with ThreadPoolExecutor() as pool, suspended(far):
        run = pool.submit(once, f"<alpha kind='mqtt' url='mqtt://127.0.0.1:{port}' topic='t' retained='true' "
                                f"out='b'/>{PRINT}")
        time.sleep(seconds)
    return unless_it_gives(run.result(), b"1\n")


def silent_broker(seconds):
    node = Node()
    reader = Command(node, "sub", "t", "--count", "1")
    wait_for(lambda: "subscribed" in reader.log())
    with suspended(node):
        time.sleep(seconds)
    wait_for(lambda: node.command("pub", "t", "1") and reader.poll() is not None)
    assert reader.output() == b"1\n"
    return reader.log() if "lost the broker" in reader.log() else None


def absent_in_replay(seconds, is_linked=False):
    """The replay is held up by its pipe until the node with the archive is killed."""
    node, lines = Node(in_broker=RECORD), b"".join((b"%d" % n).ljust(KIB, b"x") + b"\n" for n in range(16_000))
    assert not refusal(node.command("pub", "t", "--format", "lines", input=lines))
    asked = Node("near", f"<link to='{node.endpoint}'/>") if is_linked else node
    wait_for(lambda: asked.command("replay", "t", "--limit", "1").stdout)
    replay = subprocess.Popen(["runnel", "replay", "t", "--broker", asked.endpoint], bufsize=0,
                              stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    first = replay.stdout.read(1)
    node.kill()
    with ThreadPoolExecutor() as pool:
        ending = pool.submit(replay.communicate, timeout=60)
        time.sleep(seconds)
        Node(in_broker=f"{RECORD}<listen endpoint='{node.endpoint}'/>")
    rest, log = ending.result()
    assert lines.startswith(first + rest) and replay.returncode == (first + rest != lines)
    return log.decode() if replay.returncode else None


def silent_link(seconds):
    far = Node("far")
    near = Node("near", f"<link to='{far.endpoint}'/>")
    near.await_log("link to far is up")
    with suspended(far):
        time.sleep(seconds)
        [link] = near.status()["links"]
    return None if link["state"] == "up" else "given up"


def slow_to_link(seconds):
    near, far = Node("near"), Node("far")
    with suspended(far):
        adding = subprocess.Popen(["runnel", "link", "add", far.endpoint, "--broker", near.endpoint],
                                  stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        time.sleep(seconds)
    log = adding.communicate()[1]
    near.await_log("link to far is up")
    return log if adding.returncode else None


def slow_to_start(seconds):
    """Once the network is up, the command stays until it is stopped."""
    write("slow.sh", f'sleep {seconds}; exec "$@"')
    write("t.xml", f"<topology><broker name='a' endpoint='tcp://127.0.0.1:{free_port()}' via='sh slow.sh'/></topology>")
    with open("up.log", "w") as log:
        up = subprocess.Popen(["runnel", "topology", "up", "t.xml"], stdout=log, stderr=log)
    wait_for(lambda: up.poll() is not None or b"the network is up" in written("up.log"), 60)
    up.terminate()
    return written("up.log").decode() if up.wait(30) else None


def absent_reader(seconds):
    """The channel has no buffer, and gets an item while its reader is stopped."""
    clock = Clock()
    far = clock.node(name="far", after_broker="<mesh name='m'><channel name='c'/></mesh>")
    mesh = (f"<mesh name='n'><channel name='c' from='runnel://127.0.0.1:{far.port}/@m/c'/>"
            "<omega kind='file' path='out' in='c'/></mesh>")
    near = Node(after_broker=mesh)
    wait_for(lambda: far.command("pub", "@m/c", "1") and comes_within(1, written))
    near.stop()
    assert not refusal(far.command("pub", "@m/c", "2"))
    time.sleep(1)
    clock.skip_to(seconds)
    time.sleep(2)
    assert not refusal(far.command("pub", "@m/c", "3"))
    near = Node(after_broker=mesh)
    wait_for(lambda: written().endswith(b"3\n"))
    return None if b"2" in written() else near.log()


def udp_node():
    with socket.socket(type=socket.SOCK_DGRAM) as holder:
        holder.bind(("127.0.0.1", 0))
        address = holder.getsockname()
    return Node(in_broker=f"{RECORD}<udp listen='127.0.0.1:{address[1]}' topic='t' format='numbered'/>"), address


def refusals_logged(seconds):
    node, address = udp_node()
    before = node.log().count("warning")
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        sender.sendto(b"no number", address)
        wait_for(lambda: node.log().count("warning") == before + 1)
        time.sleep(seconds)
        sender.sendto(b"no number", address)
    return None if comes_within(1, lambda: node.log().count("warning") == before + 2) else "not logged"


def repeated_datagram(seconds):
    node, address = udp_node()
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        sender.sendto(b"5 t\nfirst", address)
        time.sleep(seconds)
        sender.sendto(b"1 t\nagain", address)
        sender.sendto(b"6 t\nlast", address)
    wait_for(lambda: node.command("replay", "t").stdout.endswith(b"last\n"))
    return {b"first\nagain\nlast\n": None, b"first\nlast\n": "dropped"}[node.command("replay", "t").stdout]


def notified(size):
    subscriber = Subscriber(0)
    assert not refusal(subscriber.node.command("pub", "t", "--format", "raw", input=b"x" * size))
    wait_for(lambda: subscriber.heard)
    return None if subscriber.payloads() == ["x" * size] else subscriber.heard[0]


def unwell_recipient(seconds):
    began, accepted = time.monotonic(), []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            message = self.rfile.read(int(self.headers["Content-Length"])).decode()
            if "SubscriptionEnd" in message or time.monotonic() > began + seconds:
                accepted.append(message)
            self.wfile.write(b"HTTP/1.0 %d X\r\n\r\n" % (202 if accepted else 503))
    url = f"http://{serve(Handler)}"
    node, port = start("http", f"notify='{url}'")
    subscribe(port, url)
    assert not refusal(node.command("pub", "t", "first"))
    wait_for(lambda: accepted, 90)
    return None if ">first<" in accepted[0] else accepted[0]


def slow_over_http(seconds):
    port = free_port()
    Node(in_broker=f"<http listen='127.0.0.1:{port}'/>", after_broker=f"{plugin(PONDERER)}<mesh name='m'>"
         "<channel name='c' buffer='last 1'/><service name='s' kind='ponderer' in='c' timeout='5m'/></mesh>")
    with ThreadPoolExecutor() as pool:
        pool.submit(go_after, seconds)
        try:
            assert json.load(urllib.request.urlopen(f"http://127.0.0.1:{port}/api/call/@m/s")) == 1
        except urllib.error.HTTPError as error:
            return f"{error.code} {error.read().decode()}"


def lost_reference(seconds):
    far = Node("far", attributes="clock='trusted'")
    near = Node("near", f"<link to='{far.endpoint}'/>")
    wait_for(lambda: near.status()["clock"]["reference"] == "far")
    with suspended(far):
        time.sleep(seconds)
        return {"far": None, "near": "taken over"}[near.status()["clock"]["reference"]]
