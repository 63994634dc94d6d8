"""How long and how far sources, sinks and the slets between them look, wait and remember."""
import functools
import json
import operator
import os
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from crowd_peers import plugin, suspended
from meshes import once, read, sink
from nodes import Node, Wire, event, free_port, wait_for
from prose_meshes import PRINT
from rows import KIB, Tried, refusal, unless_it_gives, write
from sizes_peers import Kafka
from slets_rig import Feed, postgres, written
from sources_rig import DAWDLER, LINGERER, hesitant_broker, query, renumbered_mailbox, slowed, table_locked
from waits_rig import Clock, comes_within

STORE = "<omega kind='file' path='out' in='b'/>"


def stored(field):
    return [json.loads(line).get(field) for line in written().split(b"\n")[:-1]]


def silence_after(interrupt, milliseconds):
    """The key is next heard so long after the interruption, which is far longer than its `for`."""
    config = {"in_broker": "<record topic='t'/>", "after_broker":
              "<mesh name='m'><alpha kind='subscribe' topic='t' out='a'/><omega kind='file' path='heard' in='a'/>"
              f"<pi name='s' kind='silence' by='topic()' for='800ms' in='a' out='b'/>{STORE}</mesh>"}
    with slowed(4) as sleep:
        node = Node(**config)
        assert not Wire(node).publish([event(b"t", b"1")])
        wait_for(lambda: written("heard"))
        node = interrupt(node, config)
    sleep(milliseconds)
    early = stored("state")
    assert not Wire(node).publish([event(b"t", b"2")])
    wait_for(lambda: stored("state")[len(early):][-1:] == ["silent"])
    assert stored("state") == (["silent", "recovered"] if early else []) + ["silent"], written()
    return "the wait ended" if early else None


def restart(node, config):
    node.stop()
    return Node(**config)


def change(node, _):
    assert not refusal(node.command("set", "@m/s", "for=700ms"))
    return node


def telling_row(number, size=8):
    """Every other row splits as well at a semicolon, which is preferred, as at a comma."""
    cell = "x;".ljust(size - 3, "y")
    rows = [(cell, "z")] * (number - 2) + [(cell.replace(";", "y"), "z")] + [(cell, "z")] * 10
    name = "a;".ljust(size - 3, "b")
    return read("csv", "".join(f"{left},{right}\n" for left, right in [(name, "c"), *rows]),
                "".join(f'{{"{name}":"{left}","c":"{right}"}}\n' for left, right in rows))


def late_in_rotated_file(milliseconds):
    with open("log", "wb", buffering=0) as old:
        old.write(b"first\n")
        with slowed(5) as sleep:
            Node(after_broker=f"<mesh name='m'><alpha kind='file' path='log' format='lines' follow='true' out='b'/>"
                              f"{STORE}</mesh>")
        wait_for(written)
        os.rename("log", "log.1")
        write("log", "new\n")
        sleep(milliseconds)
        old.write(b"late\n")
    wait_for(lambda: b"new" in written())
    sleep(300)
    return {b"first\nlate\nnew\n": None, b"first\nnew\n": "it was left"}[written()]


def sentence(body):
    return event(b"t", b"$%s*%02X\r\n" % (body, functools.reduce(operator.xor, body)))


def straggler(milliseconds):
    """Only the second sentence of the first fix has its altitude."""
    with slowed(5) as sleep:
        wire = Wire(Feed(f"<pi kind='nmea' in='a' out='b'/>{STORE}").node)
    assert not wire.publish([sentence(b"GPRMC,120000,A,4807.038,N,01131.000,E,0.0,0.0,310126,,")])
    sleep(milliseconds)
    assert not wire.publish([sentence(b"GPGGA,12000%d,4807.038,N,01131.000,E,1,08,0.9,%d,M,46.9,M,," % (n, 500 + n))
                             for n in range(2)])
    wait_for(lambda: 501 in stored("alt"))
    return {(500, 501): None, (None, 501): "it left without"}[tuple(stored("alt"))]


def letter_differing_at(byte):
    """After the renumbering, the mailbox also has one that is the same as the first before that byte."""
    start = "Subject: long\r\n\r\n".ljust(byte - 1, "x")
    mailbox = renumbered_mailbox([start + "1"])
    Node(after_broker=f"<mesh name='m'><alpha kind='mail' url='{mailbox.url}' starttls='false' every='1s' out='b'/>"
                      f"{STORE}</mesh>")
    wait_for(written)
    mailbox.epochs.append([start + "2", start + "1", "Subject: short\r\n\r\n3"])
    wait_for(lambda: "short" in stored("subject"))
    return {"123": None, "13": "taken for the first"}["".join(text[-1] for text in stored("text"))]


def stopped_tap(milliseconds):
    """The lines are more than all the queues on the way to the tap hold."""
    lines = [(b"n%d" % n).ljust(64 * KIB, b"x") + b"\n" for n in range(600)]
    with slowed(5) as sleep:
        feed = Feed("<omega kind='file' path='out' in='a'/>")
    with open("tapped", "w") as tapped:
        tap = feed.node.subscriber("@m/a", "--queue", "1KiB", stdout=tapped)
    wait_for(lambda: feed.send(b"before\n") or comes_within(1, lambda: written("tapped")))
    with ThreadPoolExecutor() as pool, suspended(SimpleNamespace(process=tap)):
        sending = pool.submit(feed.send, b"".join(lines))
        wait_for(lambda: os.path.getsize("out") > 64 * KIB)
        sleep(milliseconds)
        was_held_up = not written().endswith(lines[-1])
    sending.result()
    wait_for(lambda: feed.send(b"more\n") or comes_within(1, lambda: written("tapped").endswith(b"more\n")))
    wait_for(lambda: written() == feed.sent)
    seen = [line for line in written("tapped").splitlines(True) if line.startswith(b"n")]
    assert (seen == lines) == was_held_up, f"{len(seen)} lines were seen, and held up is {was_held_up}"
    assert seen == sorted(set(seen), key=lines.index)
    return None if was_held_up else written("sub.log").decode()


def session_left_for(seconds):
    clock, port = Clock(), free_port()
    node = clock.node(in_broker=f"<mqtt listen='127.0.0.1:{port}'/>")
    source = f"<alpha kind='mqtt' url='mqtt://127.0.0.1:{port}' topic='t' client-id='c' out='b'/>{PRINT}"
    assert not unless_it_gives(once(source), b"")
    assert not refusal(node.command("pub", "t", "1"))
    time.sleep(1)
    clock.skip_to(seconds)
    time.sleep(2)
    with slowed(5):
        outcome = once(source)
    assert not refusal(outcome)
    return {b"1\n": None, b"": "forgotten"}[outcome.stdout]


def messages_apart(milliseconds):
    with slowed(8) as sleep:
        broker = hesitant_broker(lambda: sleep(milliseconds))
        outcome = once(f"<alpha kind='mqtt' url='{broker.url}' version='3.1.1' topic='t' out='b'/>{PRINT}")
    wait_for(lambda: broker.has_ended)
    assert not unless_it_gives(outcome, broker.confirmed)
    return {b"1\n2\n3\n": None, b"1\n": "it ended"}[outcome.stdout]


def slow_to_exit(milliseconds):
    """The program's own clock is as slow as the node's."""
    write("slow.sh", f"trap 'echo warned >>steps; sleep {milliseconds / 1000}; echo tidied >>steps; exit' TERM\n"
                     "sleep 60 & echo begun >steps; wait")
    with slowed(30) as sleep:
        node = Node(after_broker=f"<mesh name='m'><alpha kind='exec' command='sh slow.sh' out='b'/>{STORE}</mesh>")
    wait_for(lambda: written("steps"))
    node.stop()
    sleep(milliseconds)
    return {b"begun\nwarned\ntidied\n": None, b"begun\nwarned\n": "killed"}[written("steps")]


def lingering_job(milliseconds):
    own = plugin(LINGERER)
    with slowed(20):
        feed = Feed("<omega name='s' kind='lingerer' in='a'/>", own)
    feed.send(b'{"milliseconds":%d}\n' % milliseconds)
    wait_for(lambda: written("steps"))
    assert not refusal(feed.node.command("set", "@m/s", "label=new"))
    wait_for(lambda: written("steps").count(b"\n") >= 3)
    return {b"begun\nabandoned\nclosed\n": None, b"begun\nclosed\nabandoned\n": "closed first"}[written("steps")]


def waiting_for_instance(batches, size):
    feed = Feed(f"<pi kind='dawdler' parallel='2' in='a' out='b'/>{STORE}", plugin(DAWDLER))
    feed.send(b"first\n")
    wait_for(lambda: os.path.exists("begun"))
    for n in range(batches - 1):
        feed.send((b"b%d" % n).ljust(size - 1, b"x") + b"\n")
        wait_for(feed.is_all_taken)
    effect = feed.fill(1, size)
    write("go", "")
    feed.await_all(written)
    return effect


def transactions(count):
    """The items gather while the transaction of an earlier one waits for a lock."""
    with postgres() as url:
        query(url, "CREATE TABLE t (n serial, payload text)")
        feed = Feed(f"<omega kind='postgres' url='{url}' table='t' in='a'/>")
        with table_locked(url):
            feed.send(b"first\n")
            wait_for(lambda: query(url, "SELECT 1 FROM pg_locks WHERE NOT granted"))
            feed.fill(count, 64 * KIB)
        feed.await_all(lambda: query(url, "SELECT payload FROM t ORDER BY n"))
        made = int(query(url, "SELECT count(DISTINCT xmin::text) FROM t WHERE payload <> 'first'"))
    return None if made == 1 else f"{made} transactions"


def while_suspended(kafka, seconds, run):
    with ThreadPoolExecutor() as pool, suspended(kafka):
        running = pool.submit(run)
        time.sleep(seconds)
    return running.result()


def slow_kafka_read(seconds):
    kafka = Kafka()
    kafka.kcat("-P", input=b"1\n")
    outcome = while_suspended(kafka, seconds, lambda: once(f"<alpha {kafka.attributes} out='b'/>{PRINT}"))
    return unless_it_gives(outcome, b"1\n")


def slow_kafka_write(seconds):
    kafka = Kafka()
    reason = while_suspended(kafka, seconds, lambda: sink(kafka.attributes, "1\n"))
    assert reason or kafka.kcat("-C", "-e") == b"1\n"
    return reason


ROWS = [
    Tried("alerts", "No wait ends in the two seconds after a restart", 1600, lambda n: silence_after(restart, n),
          "the wait ended", step=900),
    Tried("alerts", "after a restart or a change", 1600, lambda n: silence_after(change, n), "the wait ended",
          step=900),
    Tried("files", "found from the first 100 rows", 100, telling_row, ":101.*cell"),
    Tried("files", "fewer if they pass 64 KiB", 64, lambda n: telling_row(n, KIB), ":65.*cell"),
    Tried("files", "has had no more for half a second", 350, late_in_rotated_file, "it was left", step=450),
    Tried("gnss", "what is held for it leaves; `500ms`", 350, straggler, "it left without", step=300),
    Tried("mail", "or by its first 64 KiB", 64 * KIB, letter_differing_at, "taken for the first"),
    Tried("meshes", "holds the mesh up for at most a second", 700, stopped_tap, "gap", step=1000),
    Tried("mqtt-slets", "in version 5, for a week", 7 * 24 * 3600 - 60, session_left_for, "forgotten", step=120),
    Tried("mqtt-slets", "ends after 0.3 seconds of silence", 200, messages_apart, "it ended", step=200),
    Tried("own-slets", "and SIGKILL 50 ms later", 25, slow_to_exit, "killed", step=50),
    Tried("own-slets", "waits 100 ms at most", 60, lingering_job, "closed first", step=80),
    Tried("parallel", "once four batches", 3, lambda n: waiting_for_instance(n, 256 * KIB), "paused"),
    Tried("parallel", "and at least 256 KiB", 248 * KIB, lambda n: waiting_for_instance(4, n // 4), "paused",
          step=8 * KIB),
    Tried("stores", "for all that are waiting, up to 16 MiB", 255, transactions, "2 transactions"),
    Tried("stores", "How long a broker has to answer", 27, slow_kafka_read, "no broker has answered.*timeout", step=6),
    Tried("stores", "to `5m` | `30s`", 27, slow_kafka_write, "confirmed nothing.*within the timeout", step=6),
]
