"""Tries each documented limit at its figure and just past it, under caps on memory and time.

usage: run.py BUILD [WORDS]    Only the rows whose page or quotation has those words.
"""
import os
import re
import resource
import shutil
import signal
import sys
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import broker
import configs
import crowds
import defaults
import delivering
import gateways
import linking
import media
import meshes
import network
import prose
import sizes
import slets
import sources
import stragglers
import waits
from nodes import die_with_parent, isolate, stop_all
from rows import Tested, Tried

TABLES = (broker, configs, crowds, defaults, delivering, gateways, linking, media, meshes, network, prose,
          sizes, slets, sources, stragglers, waits)
ROWS = sorted((row for table in TABLES for row in table.ROWS), key=lambda row: row.page)
PROCESSOR_CAP, SECONDS_CAP = 60, 300
ROWS_AT_ONCE = 3  # Many of them mostly wait.


def manual():
    return {path.stem: path.read_text() for path in Path("docs").glob("*.md")}


def stated_limits(text):
    """The lines of a page's tables that have a column of limits."""
    for table in re.findall(r"^\|(?:.*\|)? Limit \|.*\n\|-.*\n((?:\|.*\n)+)", text, re.MULTILINE):
        yield from table.splitlines()


def disagreements():
    pages = manual()
    tests = "".join(path.read_text() for path in Path("tests").glob("*/*_test.c"))
    for row in ROWS:
        if row.words not in " ".join(pages.get(row.page, "").split()):
            yield f"docs/{row.page}.md does not say: {row.words}"
        if isinstance(row, Tested) and "Test({}, {}".format(*row.test.split("/")) not in tests:
            yield f"there is no test {row.test}"
    for page, text in pages.items():
        for line in stated_limits(text) if page != "limits" else []:
            if not any(row.page == page and row.words in line for row in ROWS):
                yield f"docs/{page}.md has a limit with no row: {line}"


def judge(row, is_past):
    reason = row.attempt(row.limit + row.step * is_past)
    stop_all()
    assert is_past or reason is None, f"refused: {reason[-600:]}"
    assert not is_past or reason is not None, "not refused"
    assert not is_past or re.search(row.says, reason), f"unclear: {reason[-600:]}"


def run_capped(build, row, is_past):
    """Whether that side held, its seconds of processor time, and the most resident MiB of any of its processes."""
    folder = build / f"limits-{os.getpid()}"
    folder.mkdir()
    if (child := os.fork()) == 0:
        die_with_parent()
        os.chdir(folder)
        isolate(build)
        resource.setrlimit(resource.RLIMIT_DATA, (row.memory, row.memory))
        resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (PROCESSOR_CAP, PROCESSOR_CAP))
        signal.alarm(SECONDS_CAP)
        try:
            judge(row, is_past)
            os._exit(0)
        except BaseException:
            print(f"{row.words}, {'past' if is_past else 'at'}:", traceback.format_exc(-1)[-1000:], file=sys.stderr)
            os._exit(1)
    _, status, usage = os.wait4(child, 0)
    shutil.rmtree(folder, ignore_errors=True)
    return status == 0, usage.ru_utime + usage.ru_stime, usage.ru_maxrss >> 10


def name_of(row):
    return f"{row.page}: {row.words}"


def verdict_on(build, index):
    """It takes a row by its place, since attempts cannot be sent to another process."""
    row = ROWS[index]
    if not isinstance(row, Tried):
        return ("tested", row.test) if isinstance(row, Tested) else ("untried", row.reason)
    held, seconds, memory = zip(*(run_capped(build, row, side) for side in (False, True)))
    return "held" if all(held) else "FAILED", f"{seconds[0]:.1f} s, {seconds[1]:.1f} s, {max(memory)} MiB"


def main():
    build, only = Path(sys.argv[1]).resolve(), "".join(sys.argv[2:])
    faults, tally = list(disagreements()), Counter()
    chosen = [index for index, row in enumerate(ROWS) if re.search(only, name_of(row))]
    with ProcessPoolExecutor(ROWS_AT_ONCE, initializer=die_with_parent) as pool:
        for index, (verdict, detail) in zip(chosen, pool.map(partial(verdict_on, build), chosen)):
            name = name_of(ROWS[index])
            faults += [f"failed: {name}"] if verdict == "FAILED" else []
            tally[verdict] += 1
            print(f"{verdict:8}{name[:88]:90}{detail}", flush=True)
    print(*faults, ", ".join(f"{count} {verdict}" for verdict, count in tally.items()), sep="\n")
    return 1 if faults or not tally else 0


sys.exit(main())
