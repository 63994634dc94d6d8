"""Attempts of stragglers.py that put items through a mesh, or read a file."""
import json
import os
import time
from pathlib import Path

from crowd_peers import GATE, plugin
from meshes import once, through
from nodes import Node, runnel, wait_for
from prose_meshes import PRINT, items, lines_into
from rows import KIB, MIB, each, refusal, unless_it_gives, write
from slets_rig import Feed, with_plugin, written
from waits_rig import comes_within

START = 1_600_000_000


def reload(node, old, new):
    write("a.xml", Path("a.xml").read_text().replace(old, new))
    assert not refusal(node.command("reload"))


def sink_at_reload(seconds):
    """The old sink confirms nothing until so long after the reload."""
    feed = Feed("<omega name='s' kind='deferring' in='a'/>", with_plugin())
    feed.send(b"1\n")
    wait_for(written)
    reload(feed.node, "kind='deferring'", "kind='file' path='new'")
    time.sleep(seconds)
    write("go", "")
    feed.send(b"2\n")
    wait_for(lambda: written("new").endswith(b"2\n"))
    assert written() == b"1\n"
    return {b"2\n": None, b"1\n2\n": "taken over"}[written("new")]


def held_at_reload(seconds):
    """A slet is removed, with its channel and its sink, while one of its instances is busy with an item."""
    removed = "<pi kind='gate' parallel='2' in='a' out='b'/><omega kind='file' path='out' in='b'/>"
    feed = Feed(removed, plugin(GATE))
    feed.send(b"1\n")
    wait_for(lambda: os.path.exists("t"))
    reload(feed.node, removed, "<omega kind='stdout' in='a'/>")
    time.sleep(seconds)
    write("open", "")
    return None if comes_within(3, lambda: written() == b"1\n") else feed.node.log()


def failing_sink(failures):
    lines = b"".join(b'"%s"\n' % (b"%d" % n).ljust(64 * KIB, b"x") for n in range(300))
    write("fail.sh", f"echo >>runs; [ $(wc -l <runs) -gt {failures} ] && cat >>out")
    node = Node(after_broker=f"<mesh name='m'><alpha kind='file' path='{write('in', lines)}' format='lines' out='a'/>"
                "<omega kind='exec' command='sh fail.sh' confirm='exit' in='a'/></mesh>")
    wait_for(lambda: written().endswith(lines[-65 * KIB:]))
    assert lines.endswith(written())
    return None if written() == lines else node.log()


def drops_logged(seconds):
    feed = Feed("<channel name='a' buffer='latest per payload()' buffer-keys='1'/>")
    feed.send(b"1\n2\n")
    wait_for(lambda: "dropped" in feed.node.log())
    time.sleep(seconds)
    feed.send(b"3\n")
    return None if comes_within(2, lambda: feed.node.log().count("dropped") == 2) else "not logged"


def failing_program(failures):
    """The second failure is slow to come, and counts all the same."""
    write("fail.sh", f"echo >>runs; n=$(wc -l <runs); [ $n = 2 ] && sleep 11; [ $n -gt {failures} ] && echo 1")
    outcome = once(f"<alpha kind='exec' command='sh fail.sh' out='b'/>{PRINT}")
    assert written("runs") == b"\n" * 3
    return None if outcome.stdout == b"1\n" else refusal(outcome)


def durable_backlog(kibibytes):
    """The sink is stuck on the first item, so that the second waits."""
    node = Node(in_broker="<record topic='t'/>", after_broker="<mesh name='m'><alpha kind='subscribe' topic='t' "
                "out='a'/><omega kind='exec' command='sh late.sh' confirm='exit' in='a'/></mesh>")
    write("late.sh", "touch tried; [ -e go ] && cat >>out")
    lines = b"1\n", b'"%s"\n' % (b"x" * kibibytes * KIB), b"3\n"

    def has_taken(count):
        return node.status()["meshes"][0]["slets"][0]["out"] == count
    assert not refusal(node.command("pub", "t", input=lines[0]))
    wait_for(Path("tried").exists)
    assert not refusal(node.command("pub", "t", input=lines[1]))
    wait_for(lambda: has_taken(2))
    assert not refusal(node.command("pub", "t", input=lines[2]))
    is_paused = not comes_within(3, lambda: has_taken(3))
    write("go", "")
    wait_for(lambda: written() == b"".join(lines))
    return "paused" if is_paused else None


def filter_result(size):
    return through("kind='regex' pattern='(?&lt;a>.*)' extract='true'", "x" * (size - 8) + "\n",
                   '{"a":"%s"}\n' % ("x" * (size - 8)))


def timed(slet, times):
    """What the slet makes of items that have these times."""
    write("in.jsonl", "".join(f'{{"t":{START + t}}}\n' for t in times))
    return once(f"<alpha kind='file' path='in.jsonl' time-field='t' out='a'/><pi {slet} in='a' out='b'/>{PRINT}")


def throttled_from_before(seconds):
    passed = [item["t"] - START for item in items(timed("kind='throttle' every='10s'", [0, -seconds]))]
    assert passed in ([0], [0, -seconds])
    return "starts anew" if passed[1:] else None


def leap(seconds):
    """A leap that is believed makes the last item late."""
    outcome = timed("kind='window' size='10s'", [0, 0, 0, seconds, 1])
    counts = [json.loads(line)["n"] for line in outcome.stdout.splitlines()]
    assert (counts, outcome.returncode) in (([3, 1], 1), ([4, 1], 0)), counts
    return "not believed" if counts[0] == 4 else None


def equal_texts(size):
    line = json.dumps({"a": "1", "b": "1.".ljust(size, "0")}) + "\n"
    return None if items(lines_into(f"<pi kind='where' test='a = b' in='a' out='b'/>{PRINT}", line)) else "unequal"


def year_read(spelling):
    [item] = items(lines_into(f"<pi kind='select' select='year(t) AS year' in='a' out='b'/>{PRINT}",
                              json.dumps({"t": spelling}) + "\n"))
    return item["year"]


def short_year(year):
    read = year_read(f"31.01.{year % 100:02}")
    return None if read == year else f"read as {read}"


def table_read(text):
    return once(f"<alpha kind='file' path='{write('in.csv', text)}' out='b'/>{PRINT}")


def unit_rows(count):
    rows = items(table_read("room,temp,wind\n" + ",°C,[m/s]\n" * count + each("hall,{n},1\n", 20)))
    assert [row["temp"] for row in rows[-20:]] == list(range(20))
    return "taken for data" if rows[20:] else None


def whole_number(number):
    [row] = items(table_read(f"a,b\n{number},1\n"))
    return {number: None, str(number): "text"}[row["a"]]


def settling_number(offset):
    """Only the last number tells that the first is a thousand."""
    filling = f";{'x' * 98}\n" * (offset // 100)
    first = items(table_read(f"a;b\n1.234;x\n{filling}1.234,5;x\n"))[0]
    return {1234: None, 1.234: "a fraction"}[first["a"]]


def replaced_file(size):
    line = b"x" * (size - 1) + b"\n"
    Node(after_broker=f"<mesh name='m'><alpha kind='file' path='{write('in', line)}' follow='true' out='a'/>"
         "<omega kind='file' path='out' in='a'/></mesh>")
    wait_for(written)
    os.rename(write("new", line + b"more\n"), "in")
    wait_for(lambda: written().endswith(b"more\n"))
    return {line + b"more\n": None, line * 2 + b"more\n": "read from its top"}[written()]


def templated_raw(size):
    node, payload = Node(in_broker="<record topic='#'/>"), b"x" * size
    return (refusal(node.command("pub", "t/{{1}}", "--format", "raw", "--file", write("in", payload))) or
            unless_it_gives(node.command("replay", "t/1", "--format", "raw"), payload))


def sentence(text):
    checksum = 0
    for byte in text.encode():
        checksum ^= byte
    return f"${text}*{checksum:02X}\r\n"


def fix_in(year):
    write("in", sentence(f"GPRMC,120000,A,4722.0,N,00832.0,E,0.0,0.0,3101{year % 100:02},,"))
    [fix] = items(once(f"<alpha kind='file' path='in' format='raw' out='a'/><pi kind='nmea' in='a' out='b'/>{PRINT}"))
    return None if fix["time"].startswith(f"{year}-01-31") else f"read as {fix['time']}"


def held_point(seconds):
    """The second of three points in a line is kept only if the third is late."""
    points = "".join(f"<given topic='t' at='{at}s' item='{{\"lat\":{n},\"lon\":0}}'/>"
                     for n, at in enumerate((0, 1, seconds)))
    kept = "".join(f"<expect channel='b' item='{{\"lat\":{n},\"lon\":0}}'/>" for n in (0, 2))
    return refusal(runnel("test", write(
        "c.xml", "<runnel><mesh name='m'><alpha kind='subscribe' topic='t' out='a'/><pi kind='simplify' "
        f"tolerance='10km' in='a' out='b'/>{PRINT}<test name='t'>{points}{kept}</test></mesh></runnel>")))


def page_across_nodes(count):
    node = Node(after_broker="<mesh name='m'><channel name='c' buffer='last 100'/></mesh>")
    lines = b"".join(b'{"n":%d,"x":"%s"}\n' % (n, b"x" * (MIB // 16)) for n in range(count))
    assert not refusal(node.command("pub", "@m/c", input=lines))
    wait_for(lambda: node.command("pull", "@m/c").stdout == lines)
    outcome = node.command("pull", "--all", "@m/c", "--order-by", "n", "--explain")
    assert not unless_it_gives(outcome, lines)
    return None if b"pages 1" in outcome.stderr else outcome.stderr.decode()
