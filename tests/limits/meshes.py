"""Limits that items meet: in files, filters, slets, pulls and services."""
import json
import os
import sqlite3
from pathlib import Path

from nodes import Node, runnel, wait_for
from rows import KIB, MIB, Tested, Tried, each, refusal, unless_it_gives, write


def once(slets):
    return runnel("run", "--once", write("c.xml", f"<runnel><mesh name='m'>{slets}</mesh></runnel>"))


def through(slet, lines, expected):
    write("in", lines)
    return unless_it_gives(once(f"<alpha kind='file' path='in' format='lines' out='a'/><pi {slet} in='a' "
                                "out='b'/><omega kind='stdout' in='b'/>"), expected.encode())


def read(form, content, expected=None):
    write("in", content)
    return unless_it_gives(once(f"<alpha kind='file' path='in' format='{form}' out='a'/>"
                                "<omega kind='stdout' in='a'/>"), (expected or content).encode())


def published(form, content, *words):
    return refusal(Node().command("pub", "t", "--format", form, *words, input=content.encode()))


def table(count):
    row = json.dumps({f"c{n}": 1 for n in range(count)}, separators=(",", ":")) + "\n"
    return each("c{n}", count, ",") + "\n" + each("1", count, ",") + "\n", row


def converted_table(count):
    names = each("c{n}", count, ",")
    return through(f"kind='csv-to-json' header='absent' columns='{names}'",
                   each("1", count, ",") + "\n", table(count)[1])


def nested(depth):
    return '{"a":1,"b":' + "[" * (depth - 1) + "]" * (depth - 1) + "}\n"


def examined(mebibytes):
    others, line = each("'a{n}'", mebibytes, ","), "x" * MIB + "\n"
    return through(f"kind='where' test=\"payload() NOT IN ({others})\"", line, line)


def logged(rejects):
    reason = through("kind='xpath' test='/a'", "<\n" * rejects, "")
    return None if reason.count("XML") == rejects else reason


def zipped(mebibytes):
    """The second port gets its items only when the first has had all of its own."""
    write("in", each("x" * (MIB - KIB) + "\n", mebibytes) + "late\n" * mebibytes)
    return unless_it_gives(once(
        "<alpha kind='file' path='in' format='lines' out='all'/>"
        "<pi kind='route' default='a' in='all' out='a b'><rule test=\"payload() = 'late'\" to='b'/></pi>"
        "<pi kind='select' select='b' merge='zip' in='a b' out='c'/><omega kind='stdout' in='c'/>"),
        b'{"b":"late"}\n' * mebibytes)


def sink(attributes, lines):
    write("in", lines)
    return refusal(once(f"<alpha kind='file' path='in' format='lines' out='a'/><omega {attributes} in='a'/>"))


def columns_stored(count):
    if reason := sink("kind='sqlite' path='d' table='t'", table(count)[1]):
        return reason
    assert sqlite3.connect("d").execute("SELECT * FROM t").fetchall() == [(1,) * count]


def file_name(size):
    if reason := sink(f"kind='directory' path='d' file='{'x' * size}'", "1\n"):
        return reason
    assert os.listdir("d") == ["x" * size]


def folders(depth):
    os.makedirs("d/" * (depth + 1))
    write("d/" * (depth + 1) + "f", "1")
    return unless_it_gives(once("<alpha kind='directory' path='d' content='true' settle='1ms' out='a'/>"
                                "<omega kind='stdout' in='a'/>"), b"1\n")


def folder_file(size):
    os.mkdir("d")
    write("d/f", "x" * size)
    return unless_it_gives(once("<alpha kind='directory' path='d' content='true' settle='1ms' out='a'/>"
                                "<omega kind='stdout' in='a'/>"), b"x" * size + b"\n")


def alarms(mebibytes):
    return through("kind='alarm' by='n' test='n >= 0' for='1h'",
                   each('{"n":{n},"x":"' + "x" * (MIB - 400) + '"}\n', mebibytes), "")


def digest_item(size):
    write("in", "x" * size + "\n")
    return unless_it_gives(once("<alpha kind='file' path='in' format='lines' out='a'/>"
                                "<pi kind='digest' at='07:00' in='a' out='b'/><pi kind='select' "
                                "select='count' in='b' out='c'/><omega kind='stdout' in='c'/>"), b'{"count":1}\n')


def serving(inside, lines=""):
    write("in", lines)
    node = Node(after_broker="<mesh name='m'><channel name='c0' buffer='last 200000'/>"
                f"<alpha kind='file' path='in' format='lines' out='c0'/>{inside}</mesh>")
    wait_for(lambda: node.status()["meshes"][0]["channels"][0]["buffer"]["items"] == lines.count("\n"))
    return node


def pulled(inside, channel, lines, times=1):
    return unless_it_gives(serving(inside, lines).command("pull", f"@m/{channel}"), lines.encode() * times)


def paths(count):
    return pulled(each("<pi kind='where' test='true' in='c0' out='all'/>", count) +
                  "<omega kind='publish' topic='t' in='all'/>", "all", "1\n", count)


def path_length(count):
    return pulled(each("<pi kind='where' test='true' in='c{n}' out='c{m}'/>", count) +
                  f"<omega kind='publish' topic='t' in='c{count}'/>", f"c{count}", "1\n")


def followed(size):
    far = serving("", "x" * size + "\nend\n")
    near = Node("near", "", f"<mesh name='n'><channel name='c' from='runnel://127.0.0.1:{far.port}/@m/c0'/>"
                "<omega kind='file' path='out' in='c'/></mesh>")
    wait_for(lambda: os.path.exists("out") and Path("out").read_text().endswith("end\n"))
    return None if os.path.getsize("out") > size else near.log()


def parameter(size):
    node = serving("<service name='s' kind='query' in='c0' select='count(*) AS n' where='a = :p'>"
                   "<param name='p' type='string'/></service>")
    return unless_it_gives(node.command("call", "@m/s", "p=" + "x" * size), b'{"n":0}\n')


def answer(size):
    node = serving("<service name='s' kind='query' in='c0' select='payload() AS p'/>", "x" * size + "\n")
    return unless_it_gives(node.command("call", "@m/s"), b'[{"p":"' + b"x" * size + b'"}]\n')


def groups(count):
    node = serving("<service name='s' kind='query' in='c0' select='count(*) AS n' by='k'/>",
                   each('{"k":{n}}\n', count))
    outcome = node.command("call", "@m/s")
    assert outcome.returncode or len(json.loads(outcome.stdout)) == count
    return refusal(outcome)



ROWS = [
    Tried("files", "A line, a row, a JSON value or a raw file | 4 MiB", 4 * MIB,
          lambda n: read("lines", "x" * n + "\n"), "4 ?MiB"),
    Tried("files", "a JSON value", 4 * MIB, lambda n: read("jsonl", '"' + "x" * (n - 2) + '"\n'), "4 ?MiB"),
    Tried("files", "a raw file | 4 MiB", 4 * MIB, lambda n: read("raw", "x" * n, "x" * n + "\n"), "4 ?MiB"),
    Tried("files", "the `events` format | 32 MiB", 32 * MIB,
          lambda n: published("events", '{"topic":"t","payload":1'.ljust(n - 1) + "}\n"), "32 ?MiB"),
    Tried("files", "Columns | 16,384", 16_384, lambda n: read("csv", *table(n)), "16,?384"),
    Tried("files", "Nesting of JSON | 128 levels", 128, lambda n: read("jsonl", nested(n)), "128"),
    Tried("files", "Times run from 1678 to 2261", 2261,
          lambda n: published("jsonl", f'{{"t":"{n}-12-31T00:00:00Z"}}', "--time-field", "t"), "2261"),
    Tested("expressions", "Nesting in a payload | 128 levels", "json/nesting_is_refused_past_the_limit"),
    Tried("expressions", "the one scan of the payload | 16 Mi", 15,
          examined, "limit|costly", step=2),
    Tested("expressions", "Text built for one event | 8 MiB",
           "expression/an_evaluation_past_its_allowance_gives_nothing_and_spoils_no_other"),
    Tried("expressions", "a select list or template | 4 MiB", 4 * MIB,
          lambda n: through("kind='template' payload='ab{{payload()}}'", "x" * (n - 2) + "\n",
                            "ab" + "x" * (n - 2) + "\n"), "4194304"),
    Tried("meshes", "A payload | 4 MiB", 4 * MIB,
          lambda n: through("kind='select' select='payload() AS p'", "x" * (n - 8) + "\n",
                            '{"p":"' + "x" * (n - 8) + '"}\n'), "4194304"),
    Tried("meshes", "is empty or over 230 bytes", 230, file_name, "230"),
    Tried("meshes", "10 in 10 seconds for each slet", 10, logged, "more"),
    Tried("filters", "documents of up to 50,000 nodes", 49_990,
          lambda n: through("kind='xpath' select='count(/r/a) AS n'", "<r>" + "<a/>" * n + "</r>\n",
                            f'{{"n":{n}}}\n'), "50,?000", step=11),
    Tested("filters", "It stops at 4 MiB", "filter_kinds/decompression_stops_at_the_limit_on_a_payload"),
    Tried("filters", "A table has up to 1,000 columns", 1000, converted_table, "1,?000"),
    Tried("folders", "may otherwise lie 32 deep", 32, folders, "too deep"),
    Tried("folders", "A file over 4 MiB", 4 * MIB, folder_file, "4 ?MiB"),
    Tried("alerts", "each with its latest item | 64 MiB", 64, alarms, "64 ?MiB", step=2),
    Tried("alerts", "with its line | Just under 4 MiB", 4 * MIB - 4 * KIB, digest_item, "too large", step=4 * KIB),
    Tested("buffers", "`buffer-keys` | The number of keys",
           "buffer_forms/a_bound_drops_the_oldest_or_the_newest_or_spills"),
    Tested("kinds", "A slet's open windows | 256 MiB", "windows/memory_has_a_limit"),
    Tried("kinds", "one port of a merge | 32 MiB", 31, zipped, "unmatched|32 ?MiB", step=2),
    Tested("own-slets", "`time-limit` | Processor time for one call",
           "lua/an_item_that_fails_or_passes_a_limit_is_rejected_and_the_rest_go_on"),
    Tested("own-slets", "`time-limit` | Processor time for one item",
           "plugin_filter/a_stylesheet_is_stopped_at_each_limit"),
    Tried("own-slets", "or pass 64 KiB", 64 * KIB - 8,
          lambda n: sink("kind='exec' command='true' arguments='{{payload()}}'", "x" * n + "\n"),
          "64 ?KiB", step=9),
    Tried("pull", "split from one | About 3.7 MiB", int(3.7 * MIB),
          lambda n: pulled("", "c0", "x" * n + "\n"), "too large", step=250 * KIB),
    Tried("pull", "Paths to a channel, and slets on one | 64", 64, paths, "64"),
    Tried("pull", "and 1,000", 1000, path_length, "1,?000"),
    Tried("pull", "Fields of an item for the sink | 500", 500, columns_stored, "500"),
    Tried("remote", "An item read from a channel | About 3.7 MiB", int(3.7 * MIB),
          followed, "gap", step=100 * KIB),
    Tested("remote", "The queue reaches `queue-size`", "remote/a_full_queue_pauses_its_source_and_loses_nothing"),
    Tried("services", "Parameters | 16 KiB", 16 * KIB - 16, parameter, "16 ?KiB", step=17),
    Tried("services", "An answer | 4 MiB, less 1 KiB", 4 * MIB - KIB - 10, answer, "MiB", step=11),
    Tried("services", "Groups in a query | 100,000", 100_000, groups, "100,?000"),
    Tested("services", "While 64 more are stuck", "services/stuck_instances_count_only_until_they_return"),
    Tested("stores", "One with over 4 MiB of value", "kafka/a_record_over_the_limit_is_rejected_and_the_next_is_read"),
]
