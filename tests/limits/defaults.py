"""The defaults of settings that bound memory and disk, the costs of regex and XPath, and the console's limits."""
import json
import os
import quopri
import random

import defaults_console as console
import defaults_costs as costs
import defaults_queues as queues
from meshes import once
from prose_meshes import PRINT, items, lines_into, transformed
from rows import GIB, KIB, MIB, Tried, each, write

BROWSER = 8 * GIB
TOO_COSTLY = "passed the limit on its work"


def after_keys(slet, count, fields="", again=None):
    """What the slet makes of the newest and then the oldest of so many keys, when they come again."""
    lines = each('{"k":{n}' + fields + "}\n", count)
    lines += "".join(f'{{"k":{key}{again or fields}}}\n' for key in (count - 1, 0))
    passed = items(lines_into(f"<pi {slet} by='k' in='a' out='b'/>{PRINT}", lines))
    assert [item["k"] for item in passed[:count]] == list(range(count))
    return passed[count:]


def forgotten(keys):
    return f"forgot {keys}" if keys else None


def thinned(count):
    kinds = "kind='dedupe'", "kind='throttle' every='1h'", "kind='sample' every='9'", "kind='changed' of='k'"
    outcomes = [[item["k"] for item in after_keys(kind, count)] for kind in kinds]
    assert outcomes == outcomes[:1] * len(kinds), outcomes
    return forgotten(outcomes[0])


def fenced(count):
    return forgotten([item["k"] for item in after_keys("kind='geofence' center='0 0' radius='1km'", count,
                                                       ',"lat":0,"lon":0')])


def displaced(count):
    moved = after_keys("kind='displacement'", count, ',"x":6378137,"y":0,"z":0', ',"x":6378138,"y":0,"z":0')
    assert len(moved) == 2
    return forgotten([item["k"] for item in moved if item["up"] != 1])


def traces(count):
    """Key 0 goes along a straight line, whose middle is given out only if its trace is forgotten."""
    first, middle, last = (f'{{"k":0,"lat":0,"lon":{n}e-3}}\n' for n in range(3))
    kept = items(lines_into(f"<pi kind='simplify' by='k' tolerance='100m' in='a' out='b'/>{PRINT}",
                            first + middle + each('{"k":{m},"lat":0,"lon":0}\n', count - 1) + last))
    assert len(kept) in (count + 1, count + 2)
    return "gave out the middle" if json.loads(middle) in kept else None


def models(count):
    """Key 0 is trained and takes a step, with the others' first items in between."""
    noise = random.Random(1)

    def series(length, mean):
        return "".join(json.dumps({"k": 0} | {axis: noise.gauss(mean, 1) for axis in ("east", "north", "up")}) + "\n"
                       for _ in range(length))
    lines = series(500, 0) + each('{"k":{m},"east":0,"north":0,"up":0}\n', count) + series(20, 100)
    changes = items(lines_into(f"<pi kind='hmm' by='k' in='a' out='b'/>{PRINT}", lines))
    assert [change["k"] for change in changes] in ([0], [])
    return None if changes else "missed the step"


def held_by_stylesheet(mebibytes):
    """Each call holds a text of its own, of a quarter of a MiB."""
    return transformed("<template match='/' name='t'><param name='n' select='1'/><variable name='held' "
                       "select='string(/a/b)'/><if test='$n = /a/n'>end</if><if test='$n &lt; /a/n'>"
                       "<call-template name='t'><with-param name='n' select='$n + 1'/></call-template></if></template>",
                       f"<a><n>{4 * mebibytes}</n><b>{'x' * 256 * KIB}</b></a>", "end")


def mail_read(size):
    """The text comes last, after an attachment."""
    head = "Subject: s\nContent-Type: multipart/mixed; boundary=b\n\n--b\nContent-Type: image/png\n\n"
    tail = "\n--b\nContent-Type: text/plain\n\nthe end"
    os.makedirs("box/cur")
    os.makedirs("box/new")
    write("box/new/1", head + (("x" * 63 + "\n") * (size // 64))[:size - len(head + tail)] + tail)
    [item] = items(once(f"<alpha kind='mail' path='box' out='b'/>{PRINT}"))
    assert item.get("truncated", False) == (item["text"] != "the end"), item
    return None if item["text"] == "the end" else f"truncated to {item['text']}"


def mail_sent(size):
    """Only a body that swells makes so large a message: 24 equals signs and a line break take 74 bytes."""
    messages, body = [], ("=" * 24 + "\n") * (size // 74)
    write("in", body)
    outcome = once(f"<alpha kind='file' path='in' format='raw' out='a'/>"
                   f"<omega {queues.mail_sink(messages.append)} in='a'/>")
    if outcome.returncode:
        assert not messages
        return outcome.stderr.decode()
    [message] = messages
    assert size <= len(message) and quopri.decodestring(message).replace(b"\r", b"").endswith(body.encode())


ROWS = [
    Tried("buffers", "and about 180 bytes. | `64MiB`", 1024, queues.in_memory, "(?s)the last 1024.*buffer-size"),
    Tried("buffers", "`1GiB` for `spill`", 1016, lambda n: queues.on_disk("buffer='last 9999' overflow='spill'", n),
          r"(?s)the last 10[12]\d.*buffer-disk", step=16),
    Tried("buffers", "Past it, the oldest items go", 15,
          lambda n: queues.on_disk("buffer='all' buffer-disk='16MiB'", n),
          r"(?s)the last 1[2-5].*buffer-disk", step=16),
    Tried("remote", "which is `1GiB` unless written", 1024, queues.queued_for_node, "paused"),
    Tried("web-slets", "may wait on disk; `1GiB` unless written", 1024, queues.queued_for_http, "paused"),
    Tried("mail", "on disk for the server | `1GiB`", 1024, queues.queued_for_mail, "paused"),
    Tried("mail", "of a message is read | `32MiB`", 32 * MIB, mail_read, "truncated to the en$"),
    Tried("mail", "larger is rejected | `10MiB`", 10 * MIB - 400, mail_sent, "larger than max-size", step=400),
    Tried("mqtt", "for a client that is away | 16 MiB", 256, queues.kept_while_away, "the last 256"),
    Tried("identity", "and nothing is lost | 1,000", 1000, queues.shared_rate, r"waited until 1[2-4]", step=400),
    Tried("identity", "#slow-subscribers) | 64 MiB", 63, queues.shared_queue, r"(?s)^(\d+) lost.*gap: \1 ", step=7),
    Tried("filters", "of keys, 16 MiB unless written", 16 * MIB // 140, thinned, r"forgot \[0\]", step=20_000),
    Tried("geo", "Memory for keys: `16MiB`", 16 * MIB // 140, fenced, r"forgot \[0\]", step=20_000),
    Tried("geo", "those silent longest are forgotten", 70_000, displaced, r"forgot \[0\]", step=10_000),
    Tried("geo", "When `memory-limit` is reached", 45_000, traces, "gave out the middle", step=5000),
    Tried("geo", "`256MiB` for `hmm`", 36_000, models, "missed the step", step=4000),
    Tried("own-slets", "`128MiB` unless written", 124, held_by_stylesheet, "memory-limit of 128MiB", step=5),
    Tried("filters", "too costly after about 250 ms", 125,
          lambda n: costs.by_regex(costs.text_costing(n) + "\n"), TOO_COSTLY, step=375),
    Tried("filters", "250 ms of processor time", 125,
          lambda n: costs.by_xpath(costs.document_costing(n) + "\n"), TOO_COSTLY, step=375),
    Tried("filters", "past 10 million steps", 9_999_000, costs.regex_steps, TOO_COSTLY, step=2000),
    Tried("filters", "8 MiB for a pattern", 8 * MIB - 4 * KIB, costs.regex_stack, TOO_COSTLY, step=8 * KIB),
    Tried("filters", "16 million operations", 15_900_000, costs.xpath_operations, TOO_COSTLY, step=100_000),
    Tried("pipelines", "if one event takes over 250 ms", 125,
          lambda n: costs.subscribed("--regex", costs.PATTERN, costs.text_costing(n)), TOO_COSTLY, step=375),
    Tried("pipelines", "half a second of processor time", 250, costs.overdrawn, "too long over each", step=750),
    Tried("pipelines", "an allowance of 0.1 ms an event", 50, costs.cost_per_event, "too long over each", step=200),
    Tried("pipelines", "and 0.5 ms a KiB", 250, costs.cost_per_kibibyte, "too long over each", step=900),
    Tried("console", "At most 40 boxes", 40, console.boxes, "40 drawn, without farthest$", memory=BROWSER),
    Tried("console", "80 links are drawn", 80, console.links, "80 drawn", memory=BROWSER),
    Tried("console", "keeps the last 2,000 events", 2000, console.many_events, "the last 2000", memory=BROWSER),
    Tried("console", "if they pass about 24 MB", 24, console.large_events, "the last 24", memory=BROWSER),
    Tried("console", "a mesh of over 200 slets", 200, console.slets, "too large to draw", memory=BROWSER),
    Tried("console", "Past about 8 MB", 8, console.large_share, "8 shown. Events may be missing", memory=BROWSER),
    Tried("console", "or 10 seconds, the newer items", 8, console.slow_share, "0 shown. Events may be missing",
          step=4, memory=BROWSER),
]
