"""Attempts of defaults.py at the costs of regex and XPath. Times are first measured on the machine at hand."""
import os
import resource
import subprocess

from meshes import through
from nodes import Node
from rows import KIB, refusal, unless_it_gives
from slets_rig import HERE

PATTERN = "x(?:|){9}[yz]|!"  # Tries 512 ways at each x, and matches only at the end.
PATH = "count(/r/b[count(/r/a) > 0]) >= 0"  # Visits every child for each b.


def text(units):
    return "x" * units + "!"


def document(units):
    return "<r>" + "<a/>" * 5000 + "<b/>" * units + "</r>"


def by_regex(lines, pattern=PATTERN):
    return through(f"kind='regex' pattern='{pattern}'", lines, lines)


def by_xpath(lines, path=PATH):
    return through(f"kind='xpath' test='{path}'", lines, lines)


def milliseconds_of(run, lines):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert not run(lines)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return 1000 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def units_per_millisecond(run, make, units, items=20):
    return units * items / (milliseconds_of(run, (make(units) + "\n") * items) -
                            milliseconds_of(run, (make(0) + "\n") * items))


def text_costing(milliseconds):
    return text(round(milliseconds * units_per_millisecond(by_regex, text, 2000)))


def document_costing(milliseconds):
    return document(round(milliseconds * units_per_millisecond(by_xpath, document, 200)))


def stop_the_clock():
    subprocess.run(["cc", "-shared", "-fPIC", HERE / "timeless.c", "-o", "timeless.so"], check=True)
    os.environ["LD_PRELOAD"] = os.path.abspath("timeless.so")


def regex_steps(count):
    """Each letter takes five steps of PCRE2's compiled code, and leaves nothing on the stack."""
    stop_the_clock()
    return by_regex("a" * (count // 5) + "\n", "^(?:ab?c?d?e?f?)*+$")


def regex_stack(size):
    """Each letter leaves a place to go back to, of 40 bytes where a pointer has 8."""
    stop_the_clock()
    return by_regex("a" * (size // 40) + "\n", "^(a)*$")


def xpath_operations(count):
    stop_the_clock()
    return by_xpath("<r>" + "<a/>" * (count // 1000 - 1000) + "<b/>" * 1000 + "</r>\n")


def subscribed(option, test, payload, count=1):
    node, lines = Node(in_broker="<record topic='t'/>"), (payload + "\n").encode() * count
    assert not refusal(node.command("pub", "t", "--durable", "--format", "lines", input=lines))
    heard = node.command("sub", "t", option, test, "--from", "start", "--count", count, "--timeout", "60s")
    assert lines.startswith(heard.stdout)
    return unless_it_gives(heard, lines) and heard.stderr.decode()


def overdrawn(milliseconds):
    """Ten events share the cost, so that none is too costly by itself."""
    return subscribed("--regex", PATTERN, text_costing(milliseconds / 10), 10)


def cost_per_event(microseconds):
    return subscribed("--regex", PATTERN, text_costing(microseconds / 1000), 30_000)


def cost_per_kibibyte(microseconds):
    return subscribed("--regex", PATTERN, text_costing(16 * microseconds / 1000).rjust(16 * KIB, "."), 400)
