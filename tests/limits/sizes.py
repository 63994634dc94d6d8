"""Limits on what is held, remembered or passed on: in slets, gateways, links and the protocol."""
import ctypes
import glob
import itertools
import json
import os
import random
import re
import shutil
import struct
import subprocess
import threading
import time
from collections import Counter
from pathlib import Path
from unittest.mock import patch
from urllib.request import Request, urlopen

from broker import RECORD
from crowd_peers import suspended
from gateways import Mqtt, packet, start, text
from meshes import once
from nodes import ACK, BYE, PING, PONG, PUBLISH, Node, Wire, event, head, sized, varint, wait_for
from prose_meshes import PRINT, items, lines_into
from rows import KIB, MIB, Tried, refusal, unless_it_gives, write
from sizes_peers import (STRAND, BareClient, Kafka, StripedLink, credit_gate, descriptors_free, id_and_rest, linked,
                         mailbox, message_of, mqtt_broker, packets, travelling)
from slets_rig import Feed, written

YEAR_2170, HOUR = 73_049 * 86_400, 3600


def vanished_files(count):
    """The watched path leads to a disk, then to a folder without its files, and then to the disk again."""
    def show(folder, marker):
        write(f"{folder}/{marker}", "")
        os.symlink(folder, "next")
        os.replace("next", "watched")
        wait_for(lambda: f"{marker}\n".encode() in written(), 200)

    os.mkdir("disk")
    os.mkdir("bare")
    for n in range(count - 1):
        os.mknod(f"disk/{n}")
    Node(after_broker="<mesh name='m'><alpha kind='directory' path='watched' content='true' every='500ms' "
         "settle='1ms' out='a'/><pi kind='template' payload=\"{{header('name')}}\" in='a' out='b'/>"
         "<omega kind='file' path='out' in='b'/></mesh>")
    show("disk", "mounted")
    show("bare", "unmounted")
    show("disk", "back")
    names = written().decode().split()
    assert set(names) == {*map(str, range(count - 1)), "mounted", "unmounted", "back"}
    return f"{len(names) - count - 2} came again" if len(names) > count + 2 else None


def sampled(size):
    """Eight small events use up the turns, while four that have this size in all come in."""
    node, port = start("http")
    stream = urlopen(Request(f"http://127.0.0.1:{port}/topics/t/%23?sample=1", None, {"Accept": "text/event-stream"}))
    payloads = [b"%d" % n for n in range(8)] + [bytes([letter]) * (size // 4) for letter in b"abcd"]
    wire, heard, skipped = Wire(node), [], 0
    for n, payload in enumerate(payloads):
        assert not wire.publish([event(b"t/%d" % n, payload)])
    while len(heard) + skipped < len(payloads):
        line = stream.readline().rstrip()
        if line.startswith(b'data: {"skipped"'):
            skipped += json.loads(line[6:])["skipped"]
        elif line.startswith(b"data: "):
            heard.append(line[6:])
    assert heard == payloads[:len(payloads) - skipped]
    return f"{skipped} skipped" if skipped else None


def unreleased_before_5(count):
    """There are only 65,535 identifiers, so one more message is a repeat of the first."""
    client = Mqtt()
    assert not client.ask(packet(0x10, text(b"MQTT") + b"\4\2\0\0" + text(b"c")))
    answers = packets(client.input)
    for first in range(0, count, 255):
        numbers = range(first, min(count, first + 255))
        ids = [struct.pack(">H", n % 65_535 + 1) for n in numbers]
        client.socket.sendall(b"".join(packet(0x34, text(b"t") + id + b"%d" % n) for n, id in zip(numbers, ids)))
        is_served = list(itertools.islice(answers, len(ids))) == [(0x50, id) for id in ids]
    assert client.node.command("replay", "t").stdout.split() == [b"%d" % n for n in range(min(count, 65_535))]
    return None if is_served else client.node.log()


def overlap_behind(count):
    """While the client acknowledges nothing, only the wider of its subscriptions gets a backlog."""
    client = Mqtt()
    client.connect(properties=b"\3\x21\0\1")
    assert not client.ask(packet(0x82, b"\0\1\0" + text(b"t/#") + b"\1" + text(b"t/both") + b"\1"))
    wire, payloads = Wire(client.node), [b"%d" % n for n in range(count)]
    for _ in range(200):
        assert not wire.publish([event(b"t/wide", bytes(32 * KIB))])
    for first in range(0, count, 4096):
        assert not wire.publish([event(b"t/both", payload) for payload in payloads[first:first + 4096]])
    assert not wire.publish([event(b"t/wide", b"end")])
    heard = Counter()
    for _, body in packets(client.input):
        id, rest = id_and_rest(body)
        client.socket.sendall(packet(0x40, id))
        if rest == b"\0end":
            break
        heard[rest[1:]] += 1
    assert heard.pop(bytes(32 * KIB)) == 200 and list(heard) == payloads and max(heard.values()) <= 2
    return f"{heard.total() - count} came twice" if heard.total() > count else None


def unconfirmed_by_mqtt(count, size):
    broker = mqtt_broker()
    feed = Feed(broker.sink)
    effect = feed.fill(count, size)
    broker.may_confirm.set()
    feed.await_all(lambda: broker.taken)
    return effect


def hung_up_on(times):
    broker = mqtt_broker(times)
    broker.may_confirm.set()
    feed = Feed(broker.sink)
    feed.send(b"first\nnext\n")
    wait_for(lambda: broker.taken.endswith(b"next\n"))
    feed.node.stop()
    is_rejected = "rejected" in feed.node.log()
    assert broker.hang_ups == times and broker.taken == (b"next\n" if is_rejected else feed.sent)
    return feed.node.log() if is_rejected else None


def kafka_header(size):
    kafka = Kafka()
    kafka.kcat("-P", "-p", "0", "-H", "h=" + "x" * size, input=b"1\n")
    return unless_it_gives(once(f"<alpha {kafka.attributes} out='a'/><pi kind='template' "
                                f"payload=\"{{{{header('h')}}}}\" in='a' out='b'/>{PRINT}"), b"x" * size + b"\n")


def unconfirmed_by_kafka(count):
    kafka = Kafka()
    with suspended(kafka):
        feed = Feed(f"<omega {kafka.attributes} key='k' in='a'/>")
        effect = feed.fill(count, 64 * KIB)
    feed.await_all(lambda: kafka.kcat("-C", "-e"))
    return effect


def mail_search(size):
    """The condition makes search keys of that size."""
    form = 'OR (SUBJECT "{}") (SUBJECT "short")'
    long = "x" * (size - len(form.format("")))
    url, searches = mailbox([long, "other", "short"])
    node = Node(after_broker=f"<mesh name='m'><alpha kind='mail' url='{url}' starttls='false' stream='false' "
                f"out='b'/>{PRINT}</mesh>")
    pulled = node.command("pull", "@m/b", "--where", f"subject = '{long}' OR subject = 'short'")
    assert [item["subject"] for item in items(pulled)] == [long, "short"]
    return None if searches == [form.format(long)] else f"searched {searches}"


def states_visited(count):
    """The series stays at so many levels in turn, and then goes back to the first."""
    noise = random.Random(1)
    levels = [0] * 500 + [100 * level for level in [*range(1, count), 0] for _ in range(100)]
    lines = "".join(json.dumps({"v": level + noise.gauss(0, 1)}) + "\n" for level in levels)
    changes = items(lines_into(f"<pi kind='hmm' of='v' in='a' out='b'/>{PRINT}", lines))
    assert [change["previous_state"] for change in changes] == list(range(1, count + 1))
    return None if changes[-1]["state"] == 1 else f"the new state {changes[-1]['state']}"


def queued_for_link(count):
    """One event fills the link's window. So many of 64 KiB then wait, for longer than a publisher is paused."""
    far, is_open = Node("far"), threading.Event()
    near = linked(far, credit_gate(far, is_open))
    with open("out", "wb") as out:
        reader = far.subscriber("t", stdout=out)
    lines = [(b"%d" % n).ljust(64 * KIB, b"x") for n in range(count)]
    assert not refusal(near.command("pub", "t", "--format", "raw", input=b"x" * 4 * MIB))
    wait_for(lambda: len(written()) > 4 * MIB)
    assert not refusal(near.command("pub", "t", "--format", "lines", input=b"\n".join(lines)))
    time.sleep(12)
    assert not refusal(near.command("pub", "t", "end"))
    is_open.set()
    wait_for(lambda: written().endswith(b"end\n"))
    heard = written().split()[1:-1]
    assert heard == lines[count - len(heard):]
    if len(heard) < count:
        notices = wait_for(lambda: re.findall(r"gap: up to (\d+) event", written("sub.log").decode()))
        assert sum(map(int, notices)) >= count - len(heard)
    reader.terminate()
    return written("sub.log").decode() if b"gap" in written("sub.log") else None


def widened(family, others=0):
    wanted = [(b"plant/devices/%d" % n, ()) for n in range(family)] + [(b"t%d" % n, ()) for n in range(others)]
    return " and ".join(travelling(wanted, [b"plant/devices/new", b"elsewhere"])) or None


def smallest_family(members):
    crossed = widened(members, 257 - members)
    return None if crossed == "plant/devices/new" else str(crossed)


def condition_afar(size):
    condition = b"payload() IN ('wanted', '".ljust(size - 2, b"x") + b"')"
    return "it travelled" if travelling([(b"t", (b"where", condition))], [b"t"]) else None


def strands_waiting(mebibytes):
    """Pings that are padded to nearly 1 MiB overtake the last of the short ones, which keep the link alive."""
    link, last_short = StripedLink(Node()), mebibytes + 1
    for n in range(1, last_short):
        link.send(STRAND, n, text=head(PING, n))
        link.send(STRAND, last_short + n, text=head(PING, last_short + n, text=bytes(MIB - KIB)))
    link.send(STRAND, last_short, text=head(PING, last_short))
    answers = (message for message in link.messages() if message.kind in (PONG, BYE))
    for number, answer in zip(range(1, 2 * last_short), answers):
        if answer.kind == BYE:
            return answer.text.decode()
        assert answer.id == number


def fragment(size):
    node = Node()
    with open("out", "wb") as out:
        reader = node.subscriber("t", "--count", "1", "--timeout", "20s", stdout=out)
    place = b"\x10" + sized(b"\1\0" + varint(size) + b"\0")
    if reason := Wire(node).publish([b"\x6d" + os.urandom(16) + sized(b"t") + varint(2 * time.time_ns()) + b"\x08" +
                                     sized(place) + sized(b"x" * size)]):
        return reason
    assert reader.wait() == 0 and written().rstrip() == b"x" * size


def unread_answers(count):
    """The last request publishes, which shows that the node has got to it."""
    node = Node(in_broker="<listen endpoint='ipc://socket'/>")
    client = BareClient("socket")
    client.send([*(head(PING, n) for n in range(1, count)), head(PUBLISH, 1) + event(b"t")])
    wait_for(lambda: node.status()["events"]["published"] or "ended a session" in node.log())
    if "ended a session" in node.log():
        return node.log()
    answers = itertools.takewhile(lambda answer: answer.kind != ACK, map(message_of, iter(client.frame, None)))
    assert [answer.id for answer in answers if answer.kind == PONG] == list(range(1, count))


def connected_with(count):
    node = Node(in_broker=RECORD)
    library = ctypes.CDLL(Path(shutil.which("runnel")).with_name("librunnel.so"))
    library.rn_client_new.restype, library.rn_error.restype = ctypes.c_void_p, ctypes.c_char_p
    client = ctypes.c_void_p(library.rn_client_new())

    def publish():
        has_failed = (library.rn_connect(client, node.endpoint.encode()) or
                      library.rn_publish(client, b"t", b"1", ctypes.c_size_t(1)) or library.rn_flush(client))
        return library.rn_error(client).decode() if has_failed else None
    with descriptors_free(count):
        reason = publish()
    assert not (reason and publish())
    assert wait_for(lambda: node.command("replay", "t").stdout) == b"1\n"
    return reason


def replayed_with(count):
    node = Node(in_broker=RECORD)
    node.command("pub", "t", "1", "--durable")
    return unless_it_gives(subprocess.run(["prlimit", f"--nofile={count + 3}", "runnel", "replay", "t", "--broker",
                                           node.endpoint], input=b"", capture_output=True), b"1\n")


def follows(seconds, is_trusted):
    """Whether the time passes between two brokers, when the clock of the far one shows so many seconds."""
    trust = "clock='trusted'"
    with patch.dict(os.environ, LD_PRELOAD=glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")[0], NO_FAKE_STAT="1",
                    FAKETIME=f"{seconds - int(time.time()):+}", FAKETIME_DONT_FAKE_MONOTONIC="1"):
        far = Node("far", attributes=trust if is_trusted else "")
    near = linked(far, attributes="" if is_trusted else trust)
    follower, deadline = near if is_trusted else far, time.monotonic() + 10
    wait_for(lambda: "events do not go by it" in follower.log() or time.monotonic() > deadline)
    offset = follower.status()["clock"]["offset"] / 1e9
    assert offset == 0 or abs(abs(offset) - abs(seconds - time.time())) < 100
    near.stop()
    far.stop()
    return offset != 0


def clock_at(seconds):
    roles = follows(seconds, True), follows(seconds, False)
    return None if all(roles) else "leads: {}, follows: {}".format(*roles)


ROWS = [
    Tried("folders", "The last 100,000 files that have vanished", 100_000, vanished_files, "^1 came again"),
    Tried("geo", "A key remembers its latest 8 states", 8, states_visited, "the new state 10"),
    Tried("http", "each topic, up to 8 MiB in all", 8 * MIB - 4 * KIB, sampled, "^1 skipped", step=4 * KIB),
    Tried("limits", "A command has fewer than 24 free", 24, replayed_with, "file descriptors", step=-1),
    Tried("limits", "`rn_connect` fewer than 12", 12, connected_with, "file descriptors", step=-1),
    Tried("mail", "The same, up to 900 bytes", 900, mail_search, r"searched \['ALL'\]"),
    Tried("mqtt", "before version 5 may send 65,535", 65_535, unreleased_before_5, "65,?535 messages unack"),
    Tried("mqtt", "more than 16,384 messages behind", 16_384, overlap_behind, "came twice"),
    Tried("mqtt-slets", "With 1,024 items", 1023, lambda n: unconfirmed_by_mqtt(n, 8), "paused"),
    Tried("mqtt-slets", "or 8 MiB in hand", 127, lambda n: unconfirmed_by_mqtt(n, 64 * KIB), "paused"),
    Tried("mqtt-slets", "once five connections have ended", 4, hung_up_on, "connection ends whenever it is sent"),
    Tried("stores", "or 16 KiB of headers", 16 * KIB - 40, kafka_header, "16 KiB"),
    Tried("stores", "with 16 MiB in hand", 255, unconfirmed_by_kafka, "paused"),
    Tried("network", "A link's queue of 8 MiB overflows", 127, queued_for_link, "gap: up to"),
    Tried("network", "Past 256, the most closely related", 256, widened, "^plant/devices/new$"),
    Tried("network", "family of 16 or more", 16, smallest_family, "new and elsewhere", step=-1),
    Tried("network", "A condition longer than 1 KiB", KIB, condition_afar, "it travelled"),
    Tried("protocol", "when 64 MiB waits for one that is missing", 64, strands_waiting, "64 MiB"),
    Tried("protocol", "uncompressed: 0 to 128 KiB", 128 * KIB, fragment, "128 KiB"),
    Tried("delivery", "up to 262,144 of those", 262_144, unread_answers, "262,?144 answers unread", step=20_000),
    Tried("time", "a time outside 1970", HOUR, clock_at, "leads: False, follows: False", step=-2 * HOUR),
    Tried("time", "to 2169 neither leads nor follows", YEAR_2170 - HOUR, clock_at, "leads: False, follows: False",
          step=2 * HOUR),
]
