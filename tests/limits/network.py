"""Limits between nodes: discovery, management, replication, remote channels and deployments."""
import json
import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from broker import RECORD
from configs import deploy
from lan import behind_routers, crowd, long_names, queries
from nodes import END, FLUSH, HELLO, PUBLISH, SUBSCRIBE, WELCOME, Node, Wire, event, links_to, sized, varint, wait_for
from rows import GIB, KIB, MIB, Tried, Untried, each, refusal, unless_it_gives, write
from wiring import Tap, stalling_disk

DELIVER, MANAGE, QUESTION, REPLY = 13, 17, 22, 23
INSPECT, PAGE = 3, 6


def linked(*ends, inside=""):
    near = Node("near", inside + links_to(ends))
    wait_for(lambda: near.log().count(" is up") >= len(ends))
    return near


def first_refusal(reasons):
    return next(filter(None, list(reasons)), None)


def ask_far(wire, command, count=1):
    for n in range(count):
        wire.send(MANAGE, n + 1, text=command, options=(b"node", b"far"))


def unless_answered(wire, is_right):
    text = wire.receive()[2]
    if not text.startswith("{"):
        return text
    assert is_right(json.loads(text)), text[:300]


def is_command(message):
    return (message.kind, message.code) == (QUESTION, INSPECT)


def awaiting(count):
    tap = Tap(Node("far"), is_command)
    wire = Wire(linked(tap))
    ask_far(wire, b"name", count)
    wait_for(lambda: len(tap.held) + wire.socket.poll(0) >= count)
    tap.release()
    return first_refusal(unless_answered(wire, lambda answer: answer == {"name": "far"}) for _ in range(count))


def traced(size):
    """No command line holds so much. The condition is on the end of the message."""
    far = Node("far")
    reader, wire = Wire(far), Wire(linked(far))
    reader.send(SUBSCRIBE, 1, text=b"t", options=(b"where", b"last = 1"))
    reader.receive()
    options = b"node", b"far", b"topic", b"t", b"message"
    room = size - len(b"".join(map(sized, options)) + varint(size))
    wire.send(MANAGE, 1, text=b"trace", options=(*options, b'{"last":1}'.rjust(room)))
    return unless_answered(wire, lambda answer: answer["verdict"] == "gets")


def long_answers(count, pause=0):
    """Each is a list of 300 topics of 1,000 bytes. The questions for the second parts are delayed."""
    far, topics = Node("far"), [f"{n:01000}" for n in range(300)]
    Wire(far).publish([event(topic.encode()) for topic in topics])
    tap = Tap(far, lambda message: is_command(message) and message.text[0] != 0)
    wire = Wire(linked(tap))
    ask_far(wire, b"topics", count)
    wait_for(lambda: len(tap.held) == count)
    time.sleep(pause)
    tap.release()
    return first_refusal(unless_answered(wire, lambda answer: [row["topic"] for row in answer["topics"]] == topics)
                         for _ in range(count))


def publish_unsettled(wire, batch, flags=0):
    """As a publisher does that has heard no acknowledgement."""
    wire.batches += 1
    wire.send(PUBLISH, wire.batches, flags=flags, batch=batch)
    wire.send(FLUSH, wire.batches)
    return wire.receive()[2] or None


def lose_session(wire):
    wire.send(HELLO, 2, 1, MIB, text=b"runnel")
    assert wire.receive()[0] == WELCOME
    wire.batches = 0


def resent_after(mebibytes, sessions):
    """The dedupe drops the event that is resent. Each later one comes to just under 1 MiB."""
    node = Node(in_broker="<pipeline topic='t'><filter kind='dedupe'/><filter kind='template' payload='" +
                "{{payload()}}" * 1024 + "'/></pipeline>")
    assert not refusal(node.command("pub", "t", "twice"))
    wires, dropped = [Wire(node) for _ in range(sessions)], event(b"t", b"twice")
    assert not publish_unsettled(wires[0], dropped)
    for n in range(mebibytes):
        assert not publish_unsettled(wires[n % sessions], event(b"t", b"%01020d" % n))
    if sessions > 1:
        for wire in wires:
            lose_session(wire)
    reason = publish_unsettled(wires[0], dropped, flags=1)
    assert json.loads(node.command("topics", "t", "--json").stdout)["topics"][0]["events"] == 1 + mebibytes
    return reason


def recorder(name, lines):
    node = Node(name, f"<record topic='{name}'/>")
    assert not refusal(node.command("pub", name, "--durable", "--format", "lines", input=lines))
    return node


def cluster_of(numbers):
    """Each member records one event. The last dials the others."""
    members = []
    for n in numbers:
        links = links_to(members) if n == numbers[-1] else ""
        members.append(Node(f"n{n}", f"{links}<record topic='t/{n}'/>", attributes=f"cluster='c{numbers[0]}'"))
        assert not refusal(members[-1].command("pub", f"t/{n}", n, "--durable"))
    return members[-1]


def spread_over(count):
    """In clusters of 16, which cost less to join than one of them all."""
    hub = linked(*[cluster_of(range(count)[first:first + 16]) for first in range(0, count, 16)])
    for n in range(count):
        wait_for(lambda: hub.command("replay", f"t/{n}").stdout)
    return unless_it_gives(hub.command("replay", "t/#"), each("{n}\n", count).encode())


def is_for_page(message):
    return (message.kind, message.code) == (QUESTION, PAGE)


def await_backfill(node, count):
    wait_for(lambda: node.status()["archive"]["events"] >= count)


def backfilled_pages(count, size):
    lines = b"".join(b"%0*d\n" % (size, n) for n in range(count))
    tap = Tap(recorder("far", lines))
    near = linked(tap, inside=RECORD)
    await_backfill(near, count)
    assert not unless_it_gives(near.command("replay", "far"), lines)
    pages = [message.count for message in tap.answered if message.kind == REPLY and message.count]
    assert sum(pages) == count
    return pages


def first_page(kibibytes):
    return "a second page" if len(backfilled_pages(kibibytes, KIB)) > 1 else None


def largest_page(wanted, count, size):
    largest = max(backfilled_pages(count, size))
    return f"pages of at most {largest} events" if largest < wanted else None


def peers_at_once(count):
    taps = [Tap(recorder(f"p{n}", b"%d\n" % n), is_for_page) for n in range(count)]
    near = linked(*taps, inside=RECORD)
    wait_for(lambda: len(near.status()["archive"]["peers"]) == count)
    wait_for(lambda: sum(not tap.held for tap in taps) <= 1)
    time.sleep(3)
    in_flight = [len(tap.held) for tap in taps]
    for tap in taps:
        tap.release()
    await_backfill(near, count)
    assert max(in_flight) == 1
    assert sorted(near.command("replay", "#").stdout.split()) == [b"%d" % n for n in range(count)]
    return f"{in_flight.count(0)} waited" if 0 in in_flight else None


def waiting_for_pages(count):
    """Each replay asks for one page. A command that is sent after those questions is answered after any refusal."""
    with stalling_disk():
        tap = Tap(recorder("far", b"1\n"))
    near = linked(tap)
    wire = Wire(near)
    write("stalled", "")
    for n in range(count):
        wire.send(SUBSCRIBE, n + 1, flags=1, text=b"far")
    wait_for(lambda: sum(map(is_for_page, tap.asked)) >= count)
    assert not refusal(near.command("status", "--node", "far"))
    os.remove("stalled")
    heard = [wire.receive() for _ in range(3 * count)]
    assert heard.count((END, 0, "")) == count == sum(events for kind, events, _ in heard if kind == DELIVER)
    return first_refusal(message.text.decode() for message in tap.answered if b"try again" in message.text)


def late_among_holes(holes):
    node, origin, now = Node(in_broker="<record topic='t' keep='1s'/>"), os.urandom(16), time.time_ns()

    def is_stored(counter):
        before = node.status()["archive"]["last_seq"]
        assert not Wire(node).publish([b"\x0f" + origin + varint(counter) + event(b"t", published=now)[17:]])
        return node.status()["archive"]["last_seq"] > before

    assert all(is_stored(2 + 2 * n) for n in range(holes + 1))
    wait_for(lambda: node.status()["archive"]["events"] == 0, 100)
    assert not is_stored(2)
    return None if is_stored(1) else "taken for expired"


def first_through(entry, outlet, lines):
    with open("out", "w") as out:
        reader = outlet.subscriber("out", "--count", "1", "--timeout", "100s", stdout=out)
    assert not refusal(entry.command("pub", "in", "--format", "lines", input=lines))
    assert reader.wait() == 0
    return Path("out").read_bytes()


def crossing(size):
    far = Node("far", "<host/>")
    near = linked(far, inside="<host/>")
    assert not deploy("<mesh name='m'><alpha kind='subscribe' topic='in' out='c' on='near'/>"
                      "<omega kind='publish' topic='out' in='c' on='far'/></mesh>", node=near)
    item = b"x" * size + b"\n"
    first = first_through(near, far, item + b"end\n")
    assert first in (item, b"end\n")
    return None if first == item else near.log()


def fragments(count):
    node = Node(in_broker="<host/>")
    mesh = ("<mesh name='m'><alpha kind='subscribe' topic='in' out='c0' on='a'/>" +
            each("<pi kind='select' select='n + 1 AS n' in='c{n}' out='c{m}'/>", count - 2) +
            f"<omega kind='publish' topic='out' in='c{count - 2}'/></mesh>")
    if reason := deploy(mesh, node=node):
        return reason
    assert json.loads(first_through(node, node, b'{"n":2}\n')) == {"n": count}
    assert len(set(re.findall(r"(\S+) runs here", node.log())) - {"@m/channels.fed"}) == count


def holder():
    return Node("far", after_broker="<mesh name='m'><channel name='c' buffer='last 9'/></mesh>")


def source_at(end):
    return end.endpoint.replace("tcp:", "runnel:") + "/@m/c"


def readers(count):
    far = holder()
    near = Node("near", after_broker="<mesh name='n'>" + each(
        f"<channel name='c{{n}}' from='{source_at(far)}'/><omega kind='stdout' in='c{{n}}'/>", count) + "</mesh>")
    wait_for(lambda: near.log().count("connected to") >= count, 100)
    time.sleep(3)
    refusals = [line for line in near.log().splitlines() if "offline" in line and "limit" in line]
    assert not refusal(far.command("pub", "@m/c", "the item"))
    wait_for(lambda: near.log().count("the item") >= count)
    near.stop()
    assert near.log().count("the item") == count
    return first_refusal(refusals)


def pulls(count):
    far = holder()
    assert not refusal(far.command("pub", "@m/c", "1"))
    tap = Tap(far, lambda message: message.kind == PUBLISH and b"@m/c/pull" in message.batch)
    near = Node("near", after_broker=f"<mesh name='n'><channel name='c' from='{source_at(tap)}'/></mesh>")
    outcomes = [ThreadPoolExecutor().submit(near.command, "pull", "@n/c") for _ in range(count)]
    wait_for(lambda: len(tap.held) + sum(outcome.done() for outcome in outcomes) == count)
    tap.release()
    return first_refusal(unless_it_gives(outcome.result(), b"1\n") for outcome in outcomes)


ROWS = [
    Tried("archive", "The limit is 256 archives", 256, spread_over, "limit is 256"),
    Tried("discovery", "Reach | IPv4 broadcast: not across routers", 0, behind_routers, "no broker answered"),
    Tried("discovery", "together | 1,100 bytes", 1100, long_names, "1,100 bytes", step=47),
    Tried("discovery", "a broker answers | 100 a second", 100, queries, "the next second"),
    Tried("discovery", "Brokers in one search | 4,096", 4096, crowd, "4,?096"),
    Tried("management", "that await others | 256", 256, awaiting, "256 commands"),
    Tried("management", "such as a traced message | 256 KiB", 256 * KIB, traced, "256 ?KiB"),
    Tried("management", "is sending to others | 16", 16, long_answers, "no longer has the rest"),
    Tried("management", "each kept for 10 s between parts", 8, lambda n: long_answers(1, n),
          "no longer has the rest", step=4),
    Tried("pipelines", "Results kept for resends | 64 MiB", 64, lambda n: resent_after(n, 1), "no longer known"),
    Tried("pipelines", "for all lost ones together", 64, lambda n: resent_after(n, 2), "no longer known"),
    Tried("replication", "A page | 4 KiB at first", 4, first_page, "a second page"),
    Tried("replication", "up to 224 KiB", 224, lambda n: largest_page(n, 8000, KIB), "at most 224"),
    Tried("replication", "or 4,096 events", 4096, lambda n: largest_page(n, 100_000, 8), "at most 4096"),
    Tried("replication", "for at most 8 peers", 8, peers_at_once, "1 waited"),
    Tried("replication", "one archive's pages | 4,096", 4096, waiting_for_pages, "4,?096 others"),
    Untried("replication", "Peers | Every pair", "is no figure"),
    Tried("replication", "more than three holes", 3, late_among_holes, "taken for expired"),
    Tried("deploying", "must be 32 KiB under 4 MiB", 4 * MIB - 32 * KIB, crossing, "32 KiB under 4 MiB"),
    Tried("deploying", "in 254 fragments", 254, fragments, "254", memory=32 * GIB),
    Tried("remote", "Readers that wait on one channel | 1,024", 1024, readers, "1,?024", memory=32 * GIB),
    Tried("remote", "wait for other nodes | 16 at a time", 16, pulls, "16 pulls"),
]
