"""Attempts of defaults.py at the console, which tests/console/limits.js looks at in Chromium."""
import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from nodes import Node, die_with_parent, free_port, links_to, wait_for
from prose_gateways import latest
from rows import each, refusal, write
from slets_rig import HERE, with_plugin, written

BUFFER = "<mesh name='m'><channel name='a' buffer='last 5000'/><omega kind='publish' topic='u' in='a'/></mesh>"
GAP = "Events may be missing here"


def console(name="a", in_broker="", after_broker=""):
    address = f"127.0.0.1:{free_port()}"
    return Node(name, f"<http listen='{address}'/>{in_broker}", after_broker), f"http://{address}/#"


def look(*words):
    seen = subprocess.run(["node", HERE / "../console/limits.js", *words], capture_output=True, text=True,
                          preexec_fn=die_with_parent)
    assert seen.returncode == 0, seen.stderr[:800]
    return json.loads(seen.stdout)


def boxes(count):
    """A star with one longer arm, whose end is farthest from the console's broker."""
    arms = [Node(f"b{n}") for n in range(count - 2)]
    Node("farthest", links_to(arms[:1]))
    seen = look("network", console("hub", links_to(arms))[1] + "/network", f"{count} brokers, {count - 1} links")
    left_out = {"hub", "farthest", *(arm.name for arm in arms)} - set(seen["boxes"])
    assert seen["isPart"] == bool(left_out) and seen["links"] == len(seen["boxes"]) - 1, seen
    return f"{len(seen['boxes'])} drawn, without {', '.join(left_out)}" if left_out else None


def links(count):
    """Thirteen brokers have 78 links among them, and the console's has the rest."""
    nodes = []
    for n in range(13):
        nodes.append(Node(f"b{n}", links_to(nodes)))
    seen = look("network", console("hub", links_to(nodes[:count - 78]))[1] + "/network", f"14 brokers, {count} links")
    assert len(seen["boxes"]) == 14 and seen["isPart"] == (seen["links"] < count), seen
    return None if seen["links"] == count else f"{seen['links']} drawn"


def numbered(count, size=0):
    return each('{"n":"item-{n}","x":"' + "x" * size + '"}\n', count)


def kept(count, url, published=""):
    return latest(look("events", url, write("in", published))[::-1], each("item-{n} ", count).split())


def holding(lines):
    node, url = console(after_broker=BUFFER)
    assert not refusal(node.command("pub", "@m/a", "--format", "jsonl", input=lines.encode()))
    return node, url


def many_events(count):
    return kept(count, holding(numbered(count))[1] + "/topics?topic=@m/a")


def large_events(megabytes):
    return kept(megabytes, console()[1] + "/topics?topic=t", numbered(megabytes, 999_000))


def slets(count):
    node, url = console(after_broker="<mesh name='m'><alpha kind='subscribe' topic='t' out='c0'/>" +
                        each("<pi kind='where' test='true' in='c{n}' out='c{m}'/>", count - 2) +
                        f"<omega kind='stdout' in='c{count - 2}'/></mesh>")
    seen = look("editor", url + "/editor", node.command("token").stdout.strip())
    assert seen["slets"] == (0 if seen["said"] else count), seen
    return seen["said"] or None


def shared(node, items):
    """The page must have the oldest of the items, and a gap in place of any others."""
    rows = look("share", node.command("share", "@m/a", "--web").stdout.strip())
    shown = [row for row in rows if GAP not in row]
    assert all(item in row for item, row in zip(items, shown)) and len(shown) <= len(items), rows
    assert len(rows) - len(shown) == (len(shown) < len(items)), rows
    return None if rows == shown else f"{len(shown)} shown. {rows[-1]}"


def large_share(megabytes):
    return shared(holding(numbered(megabytes, 999_000))[0], each("item-{n} ", megabytes).split())


def slow_share(seconds):
    node, _ = console(after_broker=with_plugin() + "<mesh name='m'><alpha kind='pondering' out='a'/></mesh>")
    page = ThreadPoolExecutor().submit(shared, node, ["1"])
    wait_for(lambda: written("asked") or page.done(), 60)
    time.sleep(seconds)
    write("go", "")
    return page.result()
