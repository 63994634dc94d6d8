"""Limits of particular slets, pulls and stores, and the sizes that pace a mesh."""
import base64
import json
import os
import signal
import sqlite3
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from email.message import EmailMessage

from meshes import once, serving, sink, table
from nodes import Node, runnel, wait_for
from rows import GIB, KIB, MIB, Tried, each, refusal, unless_it_gives, write
from slets_rig import Feed, full_pipe, has_open, postgres, with_plugin, written


def repeats(count):
    """The test blames the slet only if each expected alarm rang, and no other."""
    write("c.ics", "BEGIN:VCALENDAR\nBEGIN:VEVENT\nSUMMARY:nag\nDTSTART:20000101T000100Z\nBEGIN:VALARM\nTRIGGER:PT0S\n"
                   f"REPEAT:{count}\nDURATION:PT1M\nEND:VALARM\nEND:VEVENT\nEND:VCALENDAR\n")
    rings = each("""<expect channel='b' at='{m}m' item='{"title":"nag"}'/>""", 1 + min(count, 1000))
    return refusal(runnel("test", write(
        "c.xml", "<runnel><mesh name='m'><alpha kind='calendar' path='c.ics' every='1d' out='a'/>"
        "<pi kind='select' select='title' in='a' out='b'/><omega kind='stdout' in='b'/>"
        f"<test name='t' for='1d'>{rings}</test></mesh></runnel>")))


def ticks(per_second):
    """The median gap does not feel the moments in which the machine is busy."""
    every = 10**6 // per_second
    outcome = once(f"<alpha kind='timer' every='{every}us' count='2000' out='a'/><pi kind='select' "
                   "select='tick, time() + 0 AS time' in='a' out='b'/><omega kind='stdout' in='b'/>")
    assert outcome.returncode == 0, outcome
    items = [json.loads(line) for line in outcome.stdout.splitlines()]
    assert [item["tick"] for item in items] == list(range(1, 2001))
    gap = statistics.median(later["time"] - earlier["time"] for earlier, later in zip(items, items[1:])) * 10**6
    return None if gap < 1.5 * every else f"missed ticks: {gap:.0f} us apart"


def delayed(count):
    feed = Feed("<pi name='d' kind='delay' for='1h' in='a' out='b'/><omega kind='file' path='out' in='b'/>")
    effect = feed.fill(count, 256 * KIB)
    assert not written()
    assert not refusal(feed.node.command("set", "@m/d", "for=1ms"))
    feed.await_all(written)
    return effect


def deferred(count):
    feed = Feed("<omega kind='deferring' in='a'/>", with_plugin())
    effect = feed.fill(count, 64 * KIB)
    write("go", "")
    feed.await_all(written)
    return effect


def unwritten(count):
    with full_pipe("pipe") as (pipe, filling):
        feed = Feed("<omega kind='file' path='pipe' in='a'/>")
        effect = feed.fill(count, KIB)
        assert pipe.read(len(filling + feed.sent)) == filling + feed.sent
        feed.node.stop()
        assert not pipe.read()
    return effect


def unacknowledged(count):
    """The broker acknowledges nothing while a reader, whose window and queue are full, is stopped."""
    feed, plug = Feed("<omega kind='publish' topic='u' in='a'/>"), (b"x" * 2 * MIB + b"\n") * 2
    with open("out", "w") as out:
        reader = feed.node.subscriber("u", "--queue", "1KiB", "--count", str(count + 3), stdout=out)
    reader.send_signal(signal.SIGSTOP)
    assert not refusal(feed.node.command("pub", "u", input=plug))
    effect = feed.fill(count, 256 * KIB)
    reader.send_signal(signal.SIGCONT)
    assert reader.wait(30) == 0 and written() == plug + feed.sent
    return effect


def unstored(count):
    database = sqlite3.connect("d", isolation_level=None, timeout=30)
    database.execute("CREATE TABLE t (payload)")
    feed = Feed("<omega kind='sqlite' path='d' table='t' in='a'/>")
    database.execute("BEGIN IMMEDIATE")
    effect = feed.fill(count, 64 * KIB)
    database.execute("COMMIT")
    feed.await_all(lambda: "".join(f"{payload}\n" for payload, in database.execute("SELECT * FROM t")).encode())
    return effect


def paged(count, size):
    lines = "".join(f"n{n}".ljust(size, "x") + "\n" for n in range(count))
    node = serving("", lines)
    assert not unless_it_gives(node.command("pull", "@m/c0"), lines.encode())
    requests, = json.loads(node.command("topics", "@m/c0/pull", "--json").stdout)["topics"]
    return None if requests["events"] == 1 else f"{requests['events']} pages"


def querying(script):
    sqlite3.connect("d").executescript(script).connection.close()
    return Node(after_broker="<mesh name='m'><alpha kind='sqlite' path='d' table='t' stream='false' out='a'/></mesh>")


def bound(count):
    """Each value leaves out one row."""
    node = querying(f"CREATE TABLE t (n); INSERT INTO t VALUES {each('({n})', count + 1, ',')}")
    outcome = node.command("pull", "@m/a", "--explain", "--where", each("n <> {n}", count, " AND "))
    assert not unless_it_gives(outcome, b'{"n":%d}\n' % count)
    values = outcome.stderr.decode().partition("-- bound: ")[2].splitlines()[0].split(", ")
    return None if len(values) == count else f"{len(values)} bound"


def searched(seconds):
    """The view makes costly rows until the time is up. SQLite reads its clock anew for each."""
    node = querying(f"""CREATE VIEW t AS WITH RECURSIVE c(n, now, began) AS (
        SELECT 0, 'now', julianday('now') UNION ALL SELECT n + 1, now, began FROM c
        WHERE (julianday(now) - began) * 86400 < {seconds} AND length(randomblob(2000000))) SELECT n FROM c""")
    began, outcome = time.monotonic(), node.command("pull", "@m/a")
    assert time.monotonic() - began >= min(seconds, 5)
    return unless_it_gives(outcome, each('{"n":{n}}\n', max(1, outcome.stdout.count(b"\n"))).encode())


def locked(milliseconds):
    node = querying("CREATE TABLE t (n); INSERT INTO t VALUES (1)")
    writer = sqlite3.connect("d", isolation_level=None)
    writer.execute("BEGIN EXCLUSIVE")
    pull = ThreadPoolExecutor().submit(node.command, "pull", "@m/a")
    wait_for(lambda: has_open(node.process, "d"))
    time.sleep(milliseconds / 1000)
    writer.execute("COMMIT")
    return unless_it_gives(pull.result(), b'{"n":1}\n')


def waiting_pulls(count):
    node = Node(after_broker=with_plugin() + "<mesh name='m'><alpha kind='pondering' out='a'/></mesh>")
    threads = ThreadPoolExecutor(count)
    pulls = [threads.submit(node.command, "pull", "@m/a") for _ in range(count)]
    wait_for(lambda: len(written("asked")) + sum(pull.done() for pull in pulls) == count)
    write("go", "")
    reasons = [reason for pull in pulls if (reason := unless_it_gives(pull.result(), b"1\n"))]
    assert len(reasons) <= 1, reasons
    return "".join(reasons) or None


def copied(row):
    """The item after it must arrive in any case."""
    with postgres() as url:
        reason = sink(f"kind='postgres' url='{url}' table='t'", row + '{"c0":2}\n')
        stored = subprocess.check_output(["psql", "-XAtc", "SELECT jsonb_strip_nulls(to_jsonb(t)) FROM t", url])
    assert list(map(json.loads, stored.splitlines())) == ([] if reason else [json.loads(row)]) + [{"c0": 2}]
    return reason


def checkpointed(size):
    config = {"in_broker": "<record topic='t'/>", "after_broker": with_plugin() +
              "<mesh name='m'><alpha kind='subscribe' topic='t' out='a'/><pi kind='hoarding' in='a' out='b'/>"
              "<omega kind='file' path='out' in='b'/></mesh>"}
    node, grow, shrink = Node(**config), b'{"size":%d}\n' % size, b'{"size":0}\n'
    node.command("pub", "t", input=grow)
    wait_for(lambda: written() or "hold their output back" in node.log(), 120)
    if not written():
        node.command("pub", "t", input=shrink)
        wait_for(lambda: written() == grow + shrink, 120)
        return node.log()
    node.kill()
    assert f"restored {size} bytes" in Node(**config).log() and written() == grow


def mailed(subject="s", body="b", subtype="plain", attachments=()):
    message = EmailMessage()
    message["Subject"] = subject
    message.set_content(body.encode(), "text", subtype)
    for content in attachments:
        message.add_attachment(content, "application", "octet-stream")
    os.makedirs("box/cur")
    os.makedirs("box/new")
    write("box/new/1", message.as_bytes(policy=message.policy.clone(max_line_length=2 * MIB)))
    outcome = once("<alpha kind='mail' path='box' attachments='true' out='a'/><omega kind='stdout' in='a'/>")
    assert outcome.returncode == 0, outcome.stderr
    return json.loads(outcome.stdout)


def unless_cut(item, sent, kept):
    assert item.get("truncated", False) == (kept != sent) and kept == sent[:len(kept)]
    return None if kept == sent else f"truncated to {len(kept)}"


def mail_header(size):
    item = mailed(subject="x" * size)
    return unless_cut(item, "x" * size, item["subject"])


def mail_body(size, subtype, field):
    item = mailed(body="x" * size, subtype=subtype)
    return unless_cut(item, "x" * size, item[field])


def attached(contents):
    item = mailed(attachments=contents)
    return unless_cut(item, contents,
                      [base64.b64decode(part["data"]) for part in item["attachments"] if "data" in part])


ROWS = [
    Tried("calendar", "may `REPEAT` up to 1,000 times", 1000, repeats, "(?s)nag.*REPEAT.*1,?000.*a slet failed"),
    Tried("filters", "in a mesh holds up to 64 MiB", 255, delayed, "paused"),
    Tried("own-slets", "up to 16 MiB in all", 255, deferred, "paused"),
    Tried("meshes", "sink pauses its sources | 128 KiB", 127, unwritten, "paused"),
    Tried("meshes", "Backlog at which `publish` does", 16, unacknowledged, "paused"),
    Tried("kinds", "A timer's pace", 1000, ticks, "missed ticks", step=1000),
    Tried("pull", "A page of a result | 4,096 items", 4096, lambda n: paged(n, 8), "2 pages"),
    Tried("pull", "or about 224 KiB", 220, lambda n: paged(n, KIB), "2 pages", step=5),
    Tried("pull", "Values bound in SQL | 200", 200, bound, "200 bound"),
    Tried("pull", "SQLite's search for one page", 4, searched, "over 5 s", step=2),
    Tried("pull", "its wait for a lock | 5 s and 0.5 s", 250, locked, "locked", step=500),
    Tried("pull", "wait for plug-ins at one time | 8", 8, waiting_pulls, "8 pulls are waiting"),
    Tried("pull", "the sink pauses its sources | 1 MiB", 15, unstored, "paused"),
    Tried("stores", "has over 500 fields", 500, lambda n: copied(table(n)[1]), "500"),
    Tried("stores", "or over 63 bytes", 63, lambda n: copied('{"' + "x" * n + '":1}\n'), "63 bytes"),
    Tried("state", "whole state, up to 1 GB", 10**9 - 2000, checkpointed, "@m.*1 GB", step=2000, memory=6 * GIB),
    Tried("mail", "The limits are 8 KiB for a header", 8 * KIB, mail_header, r"truncated to 819\d"),
    Tried("mail", "1 MiB each for `text`", MIB, lambda n: mail_body(n, "plain", "text"), r"truncated to 10485\d\d"),
    Tried("mail", "and `html`, and", MIB, lambda n: mail_body(n, "html", "html"), r"truncated to 10485\d\d"),
    Tried("mail", "200 attachments", 200, lambda n: attached([b"%d" % i for i in range(n)]), "truncated to 200"),
    Tried("mail", "take the item past 3 MiB", 3 * MIB - KIB, lambda n: attached([b"x" * (n // 4 * 3)]),
          "truncated to 0", step=KIB),
]
