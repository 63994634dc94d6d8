"""Limits of the broker, as its native clients meet them."""
import json
import os
import subprocess
from pathlib import Path

from nodes import END, SUBSCRIBE, SUBSCRIBED, Node, Wire, event, free_port, runnel, wait_for
from rows import GIB, KIB, MIB, Tested, Tried, each, refusal, unless_it_gives, write

RECORD = "<record topic='#'/>"


def recorded(topic, *words):
    node = Node(in_broker=RECORD)
    return (refusal(node.command("pub", topic, "1", "--durable", *words)) or
            unless_it_gives(node.command("replay", topic), b"1\n"))


def subscribed(pattern, *words):
    node = Node(in_broker=RECORD)
    reason = node.command("sub", pattern, "--timeout", "1s", *words)
    assert reason.returncode or b"subscribed" in reason.stderr
    return refusal(reason)


def large_event(size, *reading):
    """Zeros from a sparse file, which travel compressed."""
    node = Node()
    reader = node.subscriber("t", "--count", "1", "--timeout", "20s", *reading, stdout=subprocess.PIPE)
    counter = subprocess.Popen(["wc", "-c"], stdin=reader.stdout, stdout=subprocess.PIPE)
    os.truncate(write("zeros", ""), size)
    if reason := refusal(node.command("pub", "t", "--file", "zeros", "--format", "raw", "--compress")):
        return reason
    wait_for(lambda: reader.poll() is not None or "gap" in Path("sub.log").read_text(), 100)
    if reader.poll() != 0:
        return Path("sub.log").read_text()
    assert int(counter.communicate()[0]) >= size


def subscribe_all(wire, count, options=lambda n: (), pattern=b"t/%d"):
    for first in range(0, count, 10_000):
        numbers = range(first, min(count, first + 10_000))
        for n in numbers:
            wire.send(SUBSCRIBE, n + 1, text=pattern % (n % 1000), options=options(n))
        for kind, _, reason in [wire.receive() for _ in numbers]:
            if kind == END:
                return reason
            assert kind == SUBSCRIBED


def subscriptions_in_all(count):
    """The node's own few count too, so this stays a little under the figure."""
    node, wires = Node(), []
    for first in range(0, count, 100_000):
        wires.append(Wire(node))
        if reason := subscribe_all(wires[-1], min(100_000, count - first)):
            return reason
        for wire in wires:
            wire.keep_alive()


def cursors(count):
    node, wires = Node(in_broker=RECORD), []
    for first in range(0, count, 50_000):
        wires.append(Wire(node))
        if reason := subscribe_all(wires[-1], min(50_000, count - first),
                                   lambda n: (b"name", b"n%d" % (first + n))):
            return reason


def resend_after(publishers):
    node = Node()
    wire, first = Wire(node), event(b"first")
    wire.publish([first])
    for done in range(1, publishers, 4000):
        wire.publish([event(b"t") for _ in range(min(4000, publishers - done))])
    reason = wire.publish([first], flags=1)
    listed = json.loads(node.command("topics", "first", "--json").stdout)
    assert [topic["events"] for topic in listed["topics"]] == [1]
    return reason


def batch(events):
    return Wire(Node()).publish([event(b"t") for _ in range(events)])


def swollen(mebibytes):
    node = Node(in_broker="<pipeline topic='t'><filter kind='template' payload='" +
                "{{payload()}}" * 1024 + "'/></pipeline>")
    return Wire(node).publish([event(b"t", b"x" * 1023) for _ in range(mebibytes)])


def dialled(count):
    """Nothing listens at these sockets."""
    node = Node(in_broker=each("<link to='ipc://l{n}'/>", count - 1))
    far = Node("far")
    return refusal(node.command("link", "add", far.endpoint, "--timeout", "20s"))


def endpoints(count):
    brokers = each("ipc://l{n},", count - 1) + Node().endpoint
    return refusal(runnel("pub", "t", "1", "--broker", brokers))


def retained_afar(mebibytes):
    far = Node("far")
    near = Node("near", f"<link to='{far.endpoint}'/>")
    near.await_log("link to far is up")
    for n in range(mebibytes):
        far.command("pub", f"t/{n}", "--retain", "--format", "raw", input=b"x" * MIB)
    heard = near.command("sub", "t/#", "--count", mebibytes, "--timeout", "5s")
    return unless_it_gives(heard, (b"x" * MIB + b"\n") * mebibytes)


def readers_traced(count):
    node = Node()
    wire = Wire(node)
    subscribe_all(wire, count, lambda n: (b"where", b"%d > -1" % n), b"t%.0a")
    text = node.command("trace", "t", "{}").stdout.decode()
    return None if text.count("> -1") == count else text


def managed(count, *words):
    node = Node(in_broker=f"<listen endpoint='tcp://127.0.0.1:{free_port()}' auth='required'/>")
    node.command("session", "create", "s")
    for n in range(count):
        if reason := refusal(node.command(*[word.format(n=n) for word in words])):
            return reason


def signers(count):
    keys = [runnel("keygen", f"{n}.key").stderr.decode().split("signer:")[1].split()[0] for n in range(count)]
    return subscribed("t", "--signed-by", ",".join("signer:" + key for key in keys))


def note_image(size):
    node = Node()
    node.command("session", "create", "s")
    return refusal(node.command("session", "note", "s", "--image",
                                write("i.png", b"\x89PNG\r\n\x1a\n".ljust(size, b"\0"))))



ROWS = [
    Tested("delivery", "A payload | 4 MiB",
           "library/a_payload_at_the_limit_passes_and_one_past_it_cannot_be_retained"),
    Tried("delivery", "headers and content type | 16 KiB", 16 * KIB - 8,
          lambda n: recorded("t", "--header", "h=" + "x" * n), "16 ?KiB", step=8),
    Tried("delivery", "A topic or pattern | 1,024 bytes", 1024, lambda n: recorded("t" * n), "1,?024"),
    Tried("delivery", "bytes, 64 levels", 64, lambda n: recorded(each("t", n, "/")), "64"),
    Tried("delivery", "A group's or a cursor's name | 128 bytes", 128,
          lambda n: subscribed("t", "--group", "g" * n), "128"),
    Tried("archive", "each of up to 128 bytes", 128, lambda n: subscribed("t", "--name", "n" * n), "128"),
    Tried("archive", "up to 100,000 names", 100_000, cursors, "100,?000"),
    Tried("delivery", "Subscriptions | 100,000 for a client", 100_000,
          lambda n: subscribe_all(Wire(Node()), n), "100,?000"),
    Tried("delivery", "1,000,000 for a broker", 1_000_000 - 10, subscriptions_in_all, "1,?000,?000", step=11),
    Tried("delivery", "A queue | 1 KiB", KIB, lambda n: subscribed("t", "--queue", f"{n}B"), "1 ?KiB", step=-1),
    Tried("delivery", "to 256 MiB", 256 * MIB, lambda n: subscribed("t", "--queue", f"{n}B"), "256 ?MiB"),
    Tested("delivery", "Retained values | 64 MiB",
           "broker/retained_values_past_their_limit_are_refused_until_some_are_cleared"),
    Tried("delivery", "The 65,536 most recent", 65_536 - 10, resend_after, "resen|too old", step=11),
    Tested("delivery", "`runnel topics` knows | 64 MiB",
           "broker/past_their_limit_quiet_topics_are_forgotten_one_by_one_and_busy_ones_stay"),
    Tried("protocol", "A batch is 1 to 4,096 events", 4096, batch, "malformed|4,?096"),
    Tried("large-events", "at its publisher's broker | 2 GiB", 2 * GIB, large_event, "max-event"),
    Tried("large-events", "An event, at a reader | 2 GiB", 5 * MIB,
          lambda n: large_event(n, "--max-size", "5MiB"), "(?s)gap.*max-size"),
    Tried("large-events", "which copy it in memory | 64 MiB", 64 * MIB,
          lambda n: large_event(n, "--json"), "(?s)gap.*max-size"),
    Tested("large-events", "for one subscription | 64 events", "assembler/too_many_at_once_cost_the_quietest"),
    Tested("identity", "`max-sessions` | Connections",
           "identity/sessions_and_subscriptions_are_counted_across_a_users_connections"),
    Tested("identity", "`max-rate` | Events", "identity/a_rate_holds_across_connections_and_loses_nothing"),
    Tried("signing", "takes up to 16 keys", 16, signers, "16"),
    Tried("discovery", "A list holds up to 64 endpoints", 64, endpoints, "64"),
    Tried("management", "Endpoints that one broker dials | 1,024", 1024, dialled, "1,?024"),
    Tried("management", "`trace` lists for a broker | 100", 100, readers_traced, "1 more"),
    Tried("pipelines", "What filters make of one batch | 32 MiB", 32, swollen, "32 ?MiB", step=2),
    Tried("sessions", "A node keeps 256 sessions", 256,
          lambda n: managed(n - 1, "session", "create", "s{n}"), "256"),
    Tried("sessions", "up to 256 who have joined", 256,
          lambda n: managed(n, "session", "join", "s", "w{n}"), "256"),
    Tried("sessions", "16 private mixers", 16, lambda n: managed(n, "session", "mixer", "s", "m{n}"), "16"),
    Tried("sessions", "24 for a session", 24, lambda n: managed(1, "session", "create", "x" * n), "24"),
    Tried("sessions", "20 for a mixer or for one who joins", 20,
          lambda n: managed(1, "session", "join", "s", "x" * n), "20"),
    Tried("sessions", "a JPEG or PNG of up to 4 MiB", 4 * MIB, note_image, "4 ?MiB"),
    Tried("commands", "The range is 1e-6 to 1e12", 10**12,
          lambda n: refusal(Node(in_broker=RECORD).command("replay", "t", "--speed", n)), "1e\\+?12"),
    Tested("commands", "Open windows may take 256 MiB", "windows/memory_has_a_limit"),
    Tried("network", "up to 16 MiB from a broker", 15, retained_afar, "gap", step=2),
    Tested("commands", "16 MiB are held", "pacer/a_full_jitter_buffer_releases_its_earliest"),
    Tested("commands", "Fields after the first 1,000", "csv_writer/fields_past_the_limit_share_a_column"),
]
