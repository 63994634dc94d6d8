"""Limits on the way of an event to its reader: queues, credit, failover, the archive's blocks, and stamps."""
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from broker import subscribe_all
from crowd_peers import suspended
from delivering_peers import (RECORD, Hoarder, MqttSession, Replicas, fragments, labelled, labels,
                              node_with_time_of_day, packed_zeros, processor_time, publish_each, query, set_time_of_day)
from nodes import (ACK, BYE, PING, PONG, PUBLISH, SUBSCRIBE, SUBSCRIBED, Node, Wire, event, free_port, head, sized,
                   wait_for)
from rows import KIB, MIB, Tried, refusal
from sizes_peers import STRAND, StripedLink, linked
from stragglers_streams import DELIVER
from waits import answerers, provider, session
from waits_rig import Clock, Command, comes_within

QUESTION, ASSURE = 22, 27
MAY_MOVE = 2


def run_of(topic, payloads):
    """Events of one publisher, of which only the first states more than its payload."""
    return [event(topic, payloads[0])] + [b"\0" + sized(payload) for payload in payloads[1:]]


def cost_of_conditions(fields, values):
    """The node's processor time for events that meet none. One that meets a condition on each field comes first."""
    node = Node()
    reader, writer = Wire(node), Wire(node)
    assert not subscribe_all(reader, fields * values, lambda n: (b"where", b"f%d = %d" % divmod(n, values)), b"t%.0a")

    def all_fields(value):
        return b"{%s}" % b",".join(b'"f%d":%d' % (field, value) for field in range(fields))
    assert not writer.publish([event(b"t", all_fields(0))])
    assert [reader.receive()[:2] for _ in range(fields)] == [(DELIVER, 1)] * fields
    before = processor_time(node)
    for _ in range(5):
        assert not writer.publish(run_of(b"t", [all_fields(-1)] * 4000))
    cost = processor_time(node) - before
    assert node.status()["events"]["delivered"] == fields
    node.stop()
    return cost


def indexed(fields):
    ratio = cost_of_conditions(fields, 1000) / cost_of_conditions(fields, 1)
    return f"{ratio:.0f} times the work" if ratio > 10 else None


def stretched(sixteenths):
    """Of a queue of 1 MiB. All is on its way before the reader's broker can ask for a pause."""
    far = Node("far")
    near, reader = linked(far), Hoarder(far, [b"t"], b"queue", b"1MiB")
    writer = Wire(near)
    with suspended(far):
        publish_each(writer, b"t", sixteenths)
    wait_for(lambda: far.status()["links"][0]["received"] >= sixteenths)
    reader.drain(sixteenths)
    assert far.status()["events"]["dropped"] == reader.lost
    return f"a gap of {reader.lost}" if reader.lost else None


def shared_queues(mebibytes):
    """Each subscription asks for all of it, and one is sent the 4 MiB that would be its share."""
    node = Node()
    reader = Hoarder(node, [b"t/%d" % n for n in range(mebibytes // 4)], b"queue", b"256MiB")
    publishing = ThreadPoolExecutor().submit(publish_each, Wire(node), b"t/0", 65)
    is_paused = not comes_within(6, publishing.done)
    reader.drain(65)
    publishing.result()
    assert not reader.lost
    return "paused" if is_paused else None


def overdrawn(kibibytes):
    node, count = Node(), kibibytes // 64 + 1  # The window itself lets one through.
    reader = Hoarder(node, [b"$reply/r"])
    publish_each(Wire(node), b"$reply/r", count)
    while len(reader.got) < count and reader.socket.poll(3000):
        reader.take()
    waiting = count - len(reader.got)
    reader.drain(count)
    assert not reader.lost
    return f"{waiting} waited for credit" if waiting else None


def read_back(seconds):
    """A subscriber comes from another archive. Its latest event was published so long after this one's first,
    which fills a block, as only whole blocks are passed over."""
    node = Node(in_broker=RECORD)
    time.sleep(1)
    began = time.time_ns()
    assert not refusal(node.command("pub", "t", labelled(0, 64 * KIB).decode(), "--durable"))
    time.sleep(seconds)
    resume = b"%s/1/1/%d/%d" % (os.urandom(16).hex().encode(), began, time.time_ns())
    assert not refusal(node.command("pub", "t", labelled(1, 0).decode(), "--durable"))
    reader = Hoarder(node, [b"t"], b"resume", resume)
    while 1 not in reader.got:
        reader.take()
    return {(0, 1): None, (1,): "not sent again"}[tuple(reader.got)]


def other_broker_lost(seconds):
    """So long before the subscriber's latest event."""
    replicas = Replicas()
    other = Node("other", f"<link to='{replicas.new.endpoint}'/>")
    replicas.new.await_log("link to other is up")
    time.sleep(1)
    other.kill()
    time.sleep(seconds)
    replicas.deliver_and_rest()
    return replicas.fail_over()


def silent_before_death(milliseconds):
    """The last ping that was answered may be 150 ms older than the silence."""
    replicas = Replicas()
    replicas.deliver_and_rest()
    replicas.old.process.send_signal(signal.SIGSTOP)
    time.sleep(milliseconds / 1000)
    return replicas.fail_over()


def withdrawal_answered(milliseconds):
    clock = Clock(pace=0.2)
    node = clock.node(in_broker=RECORD)
    reader, writer = Wire(node), Wire(node)
    reader.send(SUBSCRIBE, 1, flags=MAY_MOVE, text=b"t")
    assert [reader.receive()[0] for _ in range(2)] == [SUBSCRIBED, ASSURE]
    writer.send(PUBLISH, 1, batch=event(b"t"))
    assert {reader.receive()[0] for _ in range(2)} == {ASSURE, DELIVER}
    clock.sleep(milliseconds / 1000)
    is_confirmed = writer.socket.poll(0)
    reader.send(ASSURE, 1)
    assert writer.receive()[:2] == (ACK, 0)
    return "confirmed with no answer" if is_confirmed else None


def strand(size):
    """The body is that of a question of no known kind."""
    link = StripedLink(Node())
    link.send(STRAND, 1, count=size, text=head(QUESTION, 1, 99), batch=packed_zeros(size))
    link.send(STRAND, 2, text=head(PING, 7))
    answer = next(message for message in link.messages() if message.kind in (PONG, BYE))
    return answer.text.decode() if answer.kind == BYE else None


def unrepeated_call(seconds):
    """The caller's broker is suspended. Forgotten or not, the session goes on afterwards."""
    near = Node("near")
    far = provider("far", near)
    wait_for(lambda: not near.command("call", "@m/s").returncode)
    watcher = session(near)

    def sessions():
        return sum(slet.get("sessions", 0) for slet in far.status()["meshes"][0]["slets"])
    with suspended(near):
        assert sessions() == 1
        time.sleep(seconds)
        is_forgotten = sessions() == 0
    assert not refusal(far.command("pub", "@m/c", "{}"))
    wait_for(lambda: b'"items":1' in watcher.output())
    assert set(answerers(watcher)) == {"far"}
    return "forgotten" if is_forgotten else None


def under_way(size):
    """Sixteen events share that size. Each ends with an empty fragment, once all have begun."""
    node = Node()
    reader = Command(node, "sub", "t", "--max-size", "5MiB", "--count", "16", "--timeout", "20s")
    wait_for(lambda: "subscribed" in reader.log())
    payloads = [labelled(n, (size + n) // 16) for n in range(16)]
    writer, series = Wire(node), [list(fragments(payload)) for payload in payloads]
    for fragment in [each for one in series for each in one[:-1]] + [one[-1] for one in series]:
        assert not writer.publish([fragment])
    reason, got = reader.refusal(), reader.output().split()
    assert got == [payload for payload in payloads if payload in got] and len(got) == 16 - bool(reason)
    return reason


def origins(count):
    """The last event seals a block. After a restart, only the archive can know the first for a duplicate."""
    node = Node(in_broker=RECORD)
    events = [event(b"t") for _ in range(count - 1)] + [event(b"t", bytes(64 * KIB))]
    writer = Wire(node)
    for first in range(0, count, 4096):
        assert not writer.publish(events[first:first + 4096])
    node.stop()
    known = set(query("SELECT origin FROM origins"))
    assert not Wire(Node(in_broker=RECORD)).publish([events[0], event(b"t")])
    assert query("SELECT count(*) FROM events") == [count + 1]
    forgotten = [n for n, each in enumerate(events) if each[1:17] not in known]
    return f"forgot {forgotten}" if forgotten else None


def first_block(node, payloads):
    """Says what it has, if that is not all of them."""
    assert node.command("replay", "t").stdout == b"".join(payload + b"\n" for payload in payloads)
    ended = query(f"SELECT events FROM blocks WHERE last_seq < {len(payloads)}")
    return f"a block of {ended[0]} events" if ended else None


def block_of(payloads, attributes=""):
    node = Node(in_broker=f"<record topic='t' {attributes}/>")
    writer = Wire(node)
    for first in range(0, len(payloads), 4096):
        assert not writer.publish(run_of(b"t", payloads[first:first + 4096]))
    return first_block(node, payloads)


def block_size(size, attributes=""):
    """Each event takes 128 bytes."""
    return block_of([labelled(n, 126) for n in range(size // 128)], attributes)


def block_span(seconds):
    clock = Clock()
    node = clock.node(in_broker="<record topic='t' keep='16m'/>")
    assert not refusal(node.command("pub", "t", "1", "--durable"))
    clock.skip_to(seconds)
    assert not refusal(node.command("pub", "t", "2", "--durable"))
    return first_block(node, [b"1", b"2"])


def behind_at_kill(kibibytes, attributes=""):
    port, count = free_port(), kibibytes // 64
    gateway = f"<mqtt listen='127.0.0.1:{port}' {attributes}/>"
    node, reader, writer = Node(in_broker=gateway), MqttSession(port, b"reader"), MqttSession(port, b"writer")
    assert reader.ask(0x82, b"\0\1\0\0\1t\1")[-1] == 1
    for number in range(count):
        writer.publish(labelled(number))
    node.kill()
    node = Node(in_broker=gateway)
    MqttSession(port, b"writer").publish(b"end")
    got = labels(MqttSession(port, b"reader").take_until(b"end"))
    assert got == list(range(len(got)))
    assert len(got) == count or "was behind" in node.log(), "the loss was silent"
    return f"kept the first {len(got)}" if len(got) < count else None


def stepped_back(milliseconds):
    """Several times, since a pause of the publisher at the wrong moment hides some of a step."""
    publisher, count = Command(node_with_time_of_day(), "pub", "t"), 6000
    for number in range(count):
        if number % 1000 == 500:
            set_time_of_day(-(number // 1000 + 1) * milliseconds / 1000)
        publisher.stdin.write(b"%d\n" % number)
        time.sleep(0.002)
    publisher.stdin.close()
    assert not publisher.refusal()
    assert query("SELECT payload FROM events") == list(map(str, range(count)))
    stamps = query("SELECT published_ns FROM events")
    steps = [later - earlier for earlier, later in zip(stamps, stamps[1:])]
    assert min(steps) <= 0, "no step reached the publisher"
    return f"went back by {-min(steps) // 10**6} ms" if min(steps) < 0 else None


ROWS = [
    Tried("delivery", "for up to 16 such fields on a topic", 16, indexed, "times the work"),
    Tried("delivery", "the queue stretches to five times its size", 80, stretched, "a gap of", step=2),
    Tried("delivery", "subscriptions share 256 MiB evenly", 256, shared_queues, "paused", step=12),
    Tried("delivery", "recorded since 30 seconds before", 28, read_back, "not sent again", step=3),
    Tried("delivery", "lost in those 30 seconds", 32, other_broker_lost, "gap: unknown", step=-5),
    Tried("delivery", "withdrawal, or after 750 ms", 650, withdrawal_answered, "with no answer", step=200),
    Tried("delivery", "believes an assurance for 750 ms", 300, silent_before_death, "gap: unknown", step=500),
    Tried("protocol", "may overdraw it by 5 MiB", 5 * KIB, overdrawn, "^1 waited", step=64),
    Tried("protocol", "a body of over 4.5 MiB unpacked", 9 * MIB // 2, strand, "4.5 MiB"),
    Tried("protocol", "forgets a call after 15 without", 13, unrepeated_call, "forgotten", step=5),
    Tried("large-events", "and four times `max-size`", 20 * MIB, under_way, "(?s)gap.*four times max-size"),
    Tried("archive-format", "the 65,536 origins that recorded most recently", 65_536, origins, r"forgot \[0\]"),
    Tried("archive-format", "Up to 4,096 events", 4096, lambda n: block_of([b"x"] * n), "of 4096 events"),
    Tried("archive-format", "or about 64 KiB of one stream", 64 * KIB, block_size, "of 512 events", step=128),
    Tried("archive-format", "A block is at most an eighth of it", 16 * KIB,
          partial(block_size, attributes="max-size='128KiB'"), "of 128 events", step=128),
    Tried("archive-format", "but at least 4 KiB", 4 * KIB,
          partial(block_size, attributes="max-size='16KiB'"), "of 32 events", step=128),
    Tried("archive-format", "spans at most a sixteenth of `keep`", 55, block_span, "of 1 events", step=6),
    Tried("mqtt", "or 4 MiB by default", 4 * KIB, behind_at_kill, "the first 65", step=128),
    Tried("mqtt", "a quarter of `queue`", KIB, partial(behind_at_kill, attributes="queue='4MiB'"), "the first 17",
          step=128),
    Tried("time", "waits out one of up to 100 ms", 95, stepped_back, "went back by 1[01]. ms", step=20),
]
