"""Attempts of prose.py that put items through a mesh."""
import json
import os
import struct
import time
from datetime import datetime, timedelta
from pathlib import Path

from meshes import once, sink, through
from nodes import Node, runnel, wait_for
from rows import KIB, MIB, each, refusal, unless_it_gives, write

PRINT = "<omega kind='stdout' in='b'/>"


def lines_into(slets, lines):
    return once(f"<alpha kind='file' path='{write('in', lines)}' format='lines' out='a'/>{slets}")


def items(outcome):
    assert not refusal(outcome), refusal(outcome)
    return [json.loads(line) for line in outcome.stdout.splitlines()]


def cut(got, given):
    """Where `got` ends, if it is only the start of what was given."""
    assert given.startswith(got)
    return None if got == given else f"cut at {len(got)}"


def passes(slet, line):
    outcome = lines_into(f"<pi {slet} in='a' out='b'/>{PRINT}", line + "\n")
    assert outcome.returncode or outcome.stdout.count(b"\n") == 1
    return refusal(outcome)


def distance_to_itself(lat, lon):
    [item] = items(lines_into(f"<pi kind='select' select='distance(p, p) AS d' in='a' out='b'/>{PRINT}",
                              json.dumps({"p": {"lat": lat, "lon": lon}})))
    assert item["d"] in (None, 0)
    return "NULL" if item["d"] is None else None


def formatted(width):
    return through(f"kind='template' payload=\"{{{{format('%{width}d', 1)}}}}\"", "x\n", "1".rjust(width) + "\n")


def typed_position(lat, lon):
    write("in", line := f'{{"p":{{"lat":{lat},"lon":{lon}}}}}\n')
    config = ("<runnel><type name='t'><field name='p' type='position'/></type><mesh name='m'><channel name='b' "
              f"type='t'/><alpha kind='file' path='in' format='jsonl' out='b'/>{PRINT}</mesh></runnel>")
    return unless_it_gives(runnel("run", "--once", write("c.xml", config)), line.encode())


def xml_read(document):
    return through("kind='xpath' test='/*'", document + "\n", document + "\n")


def xml_names(count):
    return xml_read("<n0>" + each("<n{m}/>", count - 1) + "</n0>")


def transformed(templates, document, expected):
    write("s.xsl", "<stylesheet version='1.0' xmlns='http://www.w3.org/1999/XSL/Transform'>"
          f"<output method='text'/>{templates}</stylesheet>")
    return through("kind='xslt' stylesheet='s.xsl' time-limit='30s'", document + "\n", expected + "\n")


def recursion(depth):
    """Each call is two levels: the template, and its `if`."""
    return transformed("<template match='/' name='t'><param name='n' select='1'/><if test='$n = /a'>end</if>"
                       "<if test='$n &lt; /a'><call-template name='t'><with-param name='n' select='$n + 1'/>"
                       "</call-template></if></template>", f"<a>{depth // 2}</a>", "end")


def xslt_result(size):
    return transformed("<template match='/'><value-of select='concat(/a/b, /a/b, /a/c)'/></template>",
                       f"<a><b>{'x' * (size // 2)}</b><c>{'x' * (size % 2)}</c></a>", "x" * size)


def printed_by_program(size):
    write("in", line := '"' + "x" * (size - 2) + '"\n')
    return unless_it_gives(once(f"<alpha kind='exec' command='cat in' out='b'/>{PRINT}"), line.encode())


def held_by_script(mebibytes):
    write("s.lua", "local kept = {} function receive(item) for n = 1, item.payload * 16 do "
          "kept[n] = string.rep('x', 65536) end emit(item) end")
    return through("kind='lua' script='s.lua' time-limit='10s'", f"{mebibytes}\n", f"{mebibytes}\n")


def sown(angle, seeds):
    script = Path(__file__).resolve().parents[2] / "config/streamlines/sow.lua"
    outcome = lines_into(f"<pi kind='lua' script='{script}' in='a' out='b'/>{PRINT}",
                         json.dumps({"angle": angle, "seeds": seeds}))
    assert outcome.returncode or len(items(outcome)) == seeds
    return refusal(outcome)


def laps(count, copies=1):
    """Only the items that have made all their laps are printed."""
    return unless_it_gives(lines_into(
        "<pi kind='split' field='.' in='a' out='round'/><pi kind='select' select='n + 1 AS n' in='round' out='next'/>"
        f"<pi kind='where' test='n &lt; {count}' in='next' out='round'/>"
        f"<pi kind='where' test='n = {count}' in='next' out='b'/>{PRINT}", "[" + each('{"n":0}', copies, ",") + "]"),
        b'{"n":%d}\n' % count * copies)


def value_in_name(size):
    assert not sink("kind='directory' path='d' file='{{payload()}}'", "x" * size + "\n")
    [name] = os.listdir("d")
    return cut(name, "x" * size)


def kept_reject(size):
    [reject] = items(lines_into("<channel name='a' rejects='b'/><pi kind='xpath' test='/a' in='a' out='c'/>"
                                f"<omega kind='stdout' in='c'/>{PRINT}", "x" * size + "\n"))
    assert reject.get("truncated", False) == (len(reject["item"]) < size)
    return cut(reject["item"], "x" * size)


def digested(count):
    counts = [item["count"] for item in items(lines_into(
        f"<pi kind='digest' at='07:00' in='a' out='b'/>{PRINT}", ("x" * 16 * KIB + "\n") * count))]
    assert sum(counts) == count
    return None if len(counts) == 1 else f"{len(counts)} digests"


def straight_trace(points):
    kept = items(lines_into(f"<pi kind='simplify' tolerance='100m' in='a' out='b'/>{PRINT}",
                            "".join(f'{{"n":{n},"lat":0,"lon":{n / 1e4:f}}}\n' for n in range(points + 1))))
    assert (kept[0]["n"], kept[-1]["n"]) == (0, points)
    return None if len(kept) == 2 else f"kept point {kept[1]['n']}"


def titled_table(lines):
    write("in", each("Line {n} of a title\n", lines) + "a,b,c\n" + "1,2,3\n" * 200)
    return unless_it_gives(once(f"<alpha kind='file' path='in' format='csv' out='b'/>{PRINT}"),
                           b'{"a":1,"b":2,"c":3}\n' * 200)


def stations(count):
    outcome = once(f"<alpha kind='stations' first='Z000' count='{count}' format='nmea' out='a'/>"
                   f"<pi kind='template' payload='{{{{topic(2)}}}}' in='a' out='b'/>{PRINT}")
    assert outcome.returncode or set(outcome.stdout.split()) == {b"Z%03d" % n for n in range(count)}
    return refusal(outcome)


def rung(count, rules, test):
    """Entries of these starts and rules must ring so many times in all."""
    write("c.ics", "BEGIN:VCALENDAR\nVERSION:2.0\n" +
          "".join(f"BEGIN:VEVENT\nUID:u{n}\nDTSTART:{rule}\nEND:VEVENT\n" for n, rule in enumerate(rules)) +
          "END:VCALENDAR\n")
    return refusal(runnel("test", write(
        "c.xml", "<runnel><mesh name='m'><alpha kind='calendar' path='c.ics' before='1s' out='a'/><pi kind='window' "
        "count='1000000' select='count(*) AS n' in='a' out='c'/><pi kind='select' select='n' in='c' out='b'/>"
        f"{PRINT}<test name='t' {test}><expect channel='b' item='{{\"n\":{count}}}'/></test></mesh></runnel>")))


def last_occurrence(count):
    """Of a rule that has one each hour from 1970."""
    start = datetime(1970, 1, 1) + timedelta(hours=count - 1.5)
    return rung(1, [f"19700101T000000Z\nRRULE:FREQ=HOURLY;COUNT={count}"], f"start='{start.isoformat()}Z' for='1h'")


def alarms_each_second(count, per_entry):
    rules = [f"20000101T000002Z\nRRULE:FREQ=SECONDLY;COUNT={min(per_entry, count - first)}"
             for first in range(0, count, per_entry)]
    return rung(count, rules, "for='1d'")


def ticks_between_items(count):
    node = Node(in_broker="<record topic='#'/>")
    node.command("pub", "t", "--format", "jsonl", "--time-field", "t", "--durable",
                 input=b'{"t":1700000000.5}\n{"t":%d.75}\n' % (1_700_000_000 + count))
    write("c.xml", "<runnel><mesh name='m'><alpha kind='subscribe' topic='t' out='b'/><alpha kind='timer' every='1s' "
          f"out='a'/><pi kind='where' test='tick > {count}' in='a' out='b'/>{PRINT}</mesh></runnel>")
    outcome = node.command("test", "c.xml", "--history", "m")
    assert outcome.returncode or outcome.stdout.count(b"\n") == 3, outcome.stdout
    return refusal(outcome)


def exif_ending_at(offset):
    """Comments come before a block that names only the camera."""
    exif = b"Exif\0\0II*\0" + struct.pack("<IHHHI4sI", 8, 1, 0x110, 2, 4, b"cam", 0)
    room = offset - len(exif) - 6
    sizes = [room // 10 + (n < room % 10) for n in range(10)]
    os.mkdir("d")
    write("d/p.jpg", b"\xff\xd8" + b"".join(b"\xff\xfe" + struct.pack(">H", n - 2) + bytes(n - 4) for n in sizes) +
          b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif + b"\xff\xd9")
    [photo] = items(once(f"<alpha kind='directory' path='d' settle='1ms' out='b'/>{PRINT}"))
    return None if photo.get("camera") == "cam" else "no camera"


def kept_for_failing_sink(mebibytes):
    """The sink's folder appears only once all the items wait for it."""
    node = Node(after_broker="<mesh name='m'><channel name='a'/>"
                "<omega name='s' kind='directory' path='d/sub' sync='false' in='a'/></mesh>")
    os.rmdir("d/sub")
    write("d/sub", "")

    def figures():
        return node.status()["meshes"][0]["slets"][0]
    node.command("pub", "@m/a", "first")
    wait_for(lambda: figures()["restarts"] >= 5)
    node.command("pub", "@m/a", "--format", "lines", input=(b"x" * (MIB - 1) + b"\n") * mebibytes)
    os.remove("d/sub")
    wait_for(lambda: figures()["out"] and not figures()["backlog"], 60)
    return None if len(os.listdir("d/sub")) == mebibytes + 1 else node.log()


def leap(count):
    """So many items are an hour ahead of the clock, and the next is of the present."""
    now = int(time.time())
    write("in", each(f'{{"t":{now}}}\n', 2) + each(f'{{"t":{now + 3600}}}\n', count) + f'{{"t":{now}}}\n')
    outcome = once("<alpha kind='file' path='in' format='jsonl' time-field='t' out='a'/>"
                   f"<pi kind='window' size='1m' select='count(*) AS n' in='a' out='b'/>{PRINT}")
    assert outcome.returncode or [window["n"] for window in items(outcome)] == [3, count]
    return refusal(outcome)
