"""Limits on how long Runnel waits, and on how often it may be asked."""
import json
import os
import signal
import sqlite3
import subprocess
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import waits_media
import waits_web
from broker import subscribe_all
from crowd_peers import GATE, Device, password_hash, plugin, suspended
from gateways import RECORD
from nodes import Node, Wire, free_port, wait_for
from rows import KIB, MIB, Tried, refusal, write
from slets_rig import Feed, with_plugin, written
from waits_media import late_track, parts, silent_track
from waits_rig import Clock, Command, comes_within, stop_during
from waits_web import HOUR

MANAGE, ANSWER = 17, 18

# A plug-in that makes the file `loading`, and is not loaded until there is a file `open`.
SLOW_TO_LOAD = GATE + """
__attribute__((constructor)) static void load(void)
{
    close(creat("loading", 0600));
    while (access("open", F_OK) != 0)
        usleep(20000);
}
"""


def between_fragments(seconds):
    node, half = Node(), os.urandom(6 * MIB)
    reader = Command(node, "sub", "t", "--count", "1", "--format", "raw")
    wait_for(lambda: "subscribed" in reader.log())
    publisher = Command(node, "pub", "t", "--format", "raw")
    for piece in range(0, len(half), 4 * KIB):
        publisher.stdin.write(half[piece:piece + 4 * KIB])
    publisher.send_signal(signal.SIGSTOP)
    time.sleep(seconds)
    publisher.send_signal(signal.SIGCONT)
    publisher.communicate(half)
    reason = reader.refusal()
    assert reader.output().removesuffix(b"\n") == (b"" if reason else half + half)
    return reason


def slow_copy(seconds):
    """Another program holds the lock of the second archive. The event is stored in both, even if it is refused."""
    far = Node("far", RECORD)
    near = Node("near", f"<record topic='t' copies='2'/><link to='{far.endpoint}'/>")
    near.await_log("link to far is up")
    assert not refusal(near.command("pub", "t", "1"))
    with closing(sqlite3.connect("far-data/archive.sqlite")) as lock:
        lock.execute("BEGIN IMMEDIATE")
        publisher = Command(near, "pub", "t", "2")
        time.sleep(seconds)
    reason = publisher.refusal()
    wait_for(lambda: all(node.command("replay", "t").stdout == b"1\n2\n" for node in (near, far)))
    return reason


def pull_chain():
    """The far node answers once there is a file `go`."""
    far = Node("far", after_broker=f"{with_plugin()}<mesh name='m'><alpha kind='pondering' out='a'/></mesh>")
    uri = f"runnel://127.0.0.1:{far.port}/@m/a"
    return far, Node(after_broker=f"<mesh name='n'><channel name='a' from='{uri}'/></mesh>")


def unless_pulled(pull):
    reason = pull.refusal()
    assert pull.output() == (b"" if reason else b"1\n")
    return reason


def slow_to_connect(seconds):
    far, near = pull_chain()
    write("go", "")
    with suspended(far):
        pull = Command(near, "pull", "@n/a")
        time.sleep(seconds)
    return unless_pulled(pull)


def slow_to_answer(seconds):
    pull = Command(pull_chain()[1], "pull", "@n/a")
    time.sleep(seconds)
    write("go", "")
    return unless_pulled(pull)


def provider(name, link="", beside="", plugins=""):
    """Its service answers with its name."""
    return Node(name, link and f"<link to='{link.endpoint}'/>", f"{plugins}<mesh name='m'>{beside}"
                f"<channel name='c' buffer='last 1'/><service name='s' kind='query' in='c' "
                f"select=\"'{name}' AS node, count(*) AS items\"/></mesh>")


def session(node):
    watcher = Command(node, "call", "@m/s", "--watch")
    wait_for(watcher.output)
    return watcher


def answerers(watcher):
    return [json.loads(line)["node"] for line in watcher.output().splitlines()]


def slow_to_reply(seconds):
    """A session is first checked after a second. The node's meshes are stuck for so long after the next check."""
    near = provider("near", beside="<channel name='held'/><pi kind='gate' in='held' out='b'/>"
                    "<omega kind='stdout' in='b'/>", plugins=plugin(GATE))
    provider("far", near).await_log("link to near is up")
    watcher = session(near)
    began = time.monotonic()
    time.sleep(3)
    publisher = Command(near, "pub", "@m/held", "1")
    time.sleep(began + 1 + 5 + seconds - time.monotonic())
    write("open", "")
    assert not publisher.refusal()
    comes_within(3, lambda: answerers(watcher)[1:])
    assert watcher.poll() is None, watcher.log()
    return {"near": None, "near far": "passed over"}[" ".join(answerers(watcher))]


def not_offered(seconds):
    near = Node("near")
    first = provider("first", near)
    wait_for(lambda: not near.command("call", "@m/s").returncode)
    watcher = session(near)
    first.kill()
    time.sleep(seconds)
    provider("second", near)
    wait_for(lambda: watcher.poll() is not None or answerers(watcher)[1:])
    assert "gap: unknown" in watcher.log()
    if watcher.poll() is not None:
        return watcher.refusal()
    assert answerers(watcher) == ["first", "second"]


def subscriber_at_stop(seconds):
    node, lines = Node(), b"".join((b"%d" % n).ljust(KIB, b"x") + b"\n" for n in range(32_000))
    reader = node.subscriber("t", "--queue", "64MiB", "--count", "32000", "--timeout", "10s", stdout=subprocess.PIPE)
    assert not refusal(node.command("pub", "t", "--format", "lines", input=lines))
    assert stop_during(node, seconds, lambda: write("out", reader.stdout.read())) == 0
    assert lines.startswith(written()) and reader.wait() == (written() != lines)
    return node.log() if written() != lines else None


def mesh_at_stop(seconds, count):
    """Its sink confirms nothing until so long after the signal. With 256 items it pauses the source."""
    feed = Feed("<omega kind='deferring' in='a'/>", with_plugin())
    feed.fill(count, 64 * KIB)
    status = stop_during(feed.node, seconds, lambda: write("go", ""))
    assert feed.sent.startswith(written()) and (status == 1 or (status == 0 and written() == feed.sent))
    return feed.node.log() if status else None


def delayed_at_stop(seconds):
    feed = Feed(f"<pi kind='delay' for='{seconds}s' in='a' out='b'/><omega kind='file' path='out' in='b'/>")
    feed.send(b"1\n")
    status = stop_during(feed.node, 0, lambda: None)
    assert (status, written()) in ((0, b"1\n"), (1, b""))
    return feed.node.log() if status else None


def publisher_at_stop(seconds):
    node = Node(in_broker=RECORD + "<pipeline topic='t'><filter kind='gate'/></pipeline>", after_broker=plugin(GATE))
    publisher = Command(node, "pub", "t", "--format", "lines")
    publisher.stdin.write(b"1\n")
    wait_for(Path("t").exists)
    publisher.terminate()
    time.sleep(seconds)
    write("open", "")
    reason = publisher.refusal()
    assert publisher.log().endswith(f"published {0 if reason else 1}\n"), publisher.log()
    assert reason or node.command("replay", "t").stdout == b"1\n"
    return reason


def cursor_at_end(seconds, is_signalled=False):
    """The node stands still from before the subscriber reads its one event."""
    node = Node(in_broker=RECORD)
    reader = Command(node, "sub", "t", "--name", "n", "--count", "2" if is_signalled else "1")
    wait_for(lambda: "subscribed" in reader.log())
    reader.send_signal(signal.SIGSTOP)
    assert not refusal(node.command("pub", "t", "1"))
    time.sleep(0.3)
    with suspended(node):
        reader.send_signal(signal.SIGCONT)
        wait_for(reader.output)
        if is_signalled:
            reader.terminate()
        time.sleep(seconds)
    reason = reader.refusal()
    assert reader.output() == b"1\n"
    assert reason or node.command("sub", "t", "--name", "n", "--timeout", "1s").stdout == b""
    return reason


def wrong_passwords(count):
    """Each is for another name. Other addresses are not slowed, and this one may go on after a second."""
    clock, port = Clock(pace=0.05), free_port()
    clock.node(in_broker=f"<mqtt listen='127.0.0.1:{port}'/>"
               f"<user name='ann' password-hash='{password_hash(b'secret', 1, 1)}'/>")

    def log_in(name, source="127.0.0.1"):
        return Device(port, name, (name, b"secret"), source).refusal()
    *others, last = [log_in(b"n%d" % n) for n in range(count)]
    assert all(others) and len(set(others)) == 1 and "too many" not in others[0], others
    assert not log_in(b"ann", "127.0.0.2")
    clock.skip_to(1)
    assert not log_in(b"ann") and log_in(b"one more") == others[0] and "too many" in log_in(b"ann")
    return None if last == others[0] else last


def manage(wire, command, *options):
    wire.send(MANAGE, 1, text=command, options=options)
    kind, _, text = wire.receive()
    assert kind == ANSWER
    return text


def audited(count):
    """A skip of the clock begins a second, and another ends it."""
    clock = Clock(pace=0.05)
    node = clock.node(in_broker="<record topic='$SYS/audit/#'/>")
    wire = Wire(node)
    clock.skip_to(2)
    manage(wire, b"name")
    assert subscribe_all(wire, count, pattern=b"$SYS/audit/%d")
    clock.skip_to(4)

    def all_counted():
        lines = node.command("replay", "$SYS/audit/#", "--where", "outcome = 'refused'").stdout.splitlines()
        events = list(map(json.loads, lines))
        return sum(event["count"] for event in events) == count and events
    events = wait_for(all_counted)
    assert len({event["subject"] for event in events if "subject" in event}) == 64
    return " ".join(f"{event['action']}: {event['reason']}" for event in events if "subject" not in event) or None


def tickets(count):
    """They wait behind a reload. Each answer comes once."""
    node, config = Node(), Path("a.xml")
    config.write_text(config.read_text().replace("</runnel>", plugin(SLOW_TO_LOAD) + "</runnel>"))
    node.process.send_signal(signal.SIGHUP)
    wait_for(Path("loading").exists)
    wire = Wire(node)
    answers = [manage(wire, b"kinds") for _ in range(count)]
    write("open", "")
    for answer in answers[:16]:
        asking = wire, b"kinds", b"ticket", b"%d" % json.loads(answer)["ticket"]
        wait_for(lambda: "kinds" in json.loads(manage(*asking)))
        assert "no answer for that ticket" in manage(*asking)
    return None if answers[-1].startswith('{"ticket"') else answers[-1]


ROWS = [
    Tried("large-events", "After 15 seconds without a fragment", 13, between_fragments, "(?s)gap.*15 seconds", step=4),
    Tried("replication", "confirm within 4 seconds", 3, slow_copy, "archives|copies", step=2),
    Tried("remote", "does not connect within 2 seconds", 1, slow_to_connect, "cannot pull from.*answer", step=2),
    Tried("remote", "or answer within 20", 18, slow_to_answer, "cannot pull from.*within 20 s", step=4),
    Tried("services", "does not reply for 2 s", 1, slow_to_reply, "passed over", step=2),
    Tried("services", "after 30 s it ends with an error", 27, not_offered, "for 30 s", step=6),
    Tried("soap", "or takes over 10 seconds", 9, waits_web.slow_recipient, "sent again", step=2),
    Tried("soap", "after an hour without use", HOUR - 20, waits_web.unused_sequence, "UnknownSequence", step=20),
    Tried("soap", "is a fault. | `PT1H`", HOUR - 20, waits_web.unrenewed_subscription, "UnknownSubscription", step=20),
    Tried("web-slets", "or as `Retry-After` asks, up to an hour", HOUR, waits_web.sink_put_off, "cut", step=30),
    Tried("web-slets", "later if `Retry-After` asks, up to an hour", HOUR, waits_web.source_put_off, "cut", step=30),

    Tried("delivery", "gives subscribers 5 seconds", 4, subscriber_at_stop, "have not taken", step=2),
    Tried("meshes", "Subscriptions are read for up to 3 seconds", 2, lambda n: mesh_at_stop(n, 256),
          "events were still waiting", step=2),
    Tried("meshes", "and sinks get 2 more", 4, lambda n: mesh_at_stop(n, 1), "abandon", step=2),
    Tried("filters", "waits 5 seconds at a stop", 4, delayed_at_stop, "lost", step=2),
    Tried("commands", "leaves the broker up to 5 seconds", 4, publisher_at_stop, "not confirm.*5 s", step=2),
    Tried("commands", "gives up 5 seconds after a signal", 4, lambda n: cursor_at_end(n, is_signalled=True),
          "cursor may not be saved.*5 s", step=2),
    Tried("commands", "after 10 seconds if the broker falls silent", 8, cursor_at_end, "cursor may not be", step=4),
    Tried("soap", "first delivers for up to 5 seconds", 4, waits_web.recipient_at_stop, r"only \['first'\]", step=2),
    Tried("soap", "spends up to 2 on this message", 1, waits_web.slow_farewell, "hung up", step=2),

    Tried("media", "as long as `wait`, which is `200ms`", 120, waits_media.silent_stream, "too late", step=160),
    Tried("media", "by about a second at most", 1000, waits_media.lagging_stream, "too late", step=400),
    Tried("media", "One that is further behind", 1000, waits_media.stream_behind, "moved by 1.0 s", step=20),
    Tried("media", "or 10 s ahead", 10_000, waits_media.stream_ahead, "moved by -10.0 s", step=20),
    Tried("media", "keeps its tile for 5 s", 4, waits_media.stopped_picture, "gone", step=2),
    Tried("media", "held for `wait`, which is `2s`", 1, partial(parts, late_track), "part=2", step=2),
    Tried("media", "A track that is silent for that long", 1, partial(parts, silent_track), "part=2", step=2),
    Tried("media", "with a `wait` of `5s`", 4, waits_media.late_for_file, "clip-2.mkv", step=2),
    Tried("replaying-media", "within a second of the first", 500, waits_media.live_apart, "one track", step=1000),
    Tried("replaying-media", "from 10 s before", -10_000, waits_media.recorded_apart, "one track", step=-1),
    Tried("replaying-media", "to 2 s after it", 1999, waits_media.recorded_apart, "one track", step=2),

    Tried("identity", "30 in all | Once a second", 30, wrong_passwords, "too many wrong passwords"),
    Tried("identity", "64 different ones in a second", 64, audited, "^subscribe: too many to list"),
    Tried("protocol", "Up to 16 of each may wait", 16, tickets, "16 such commands are waiting"),
]
