"""The three kinds of row, and what attempts have in common.

Every row quotes the words with which a page of the manual states the limit.
"""
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Optional

from nodes import runnel

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30


@dataclass
class Tried:
    """`attempt(n)` gives None once it has seen all of n work, and otherwise what the user is told."""
    page: str
    words: str
    limit: int
    attempt: Callable[[int], Optional[str]]
    says: str  # A regular expression for the refusal.
    step: int = 1  # From the limit to past it.
    memory: int = 2 * GIB  # The cap on each process's data.


@dataclass
class Tested:
    page: str
    words: str
    test: str  # Of `make test`, which tries both sides.


@dataclass
class Untried:
    page: str
    words: str
    reason: str


def each(text, count, between=""):
    """`count` copies, in which {n} counts from 0 and {m} from 1."""
    return between.join(text.replace("{n}", str(n)).replace("{m}", str(n + 1)) for n in range(count))


def write(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def refusal(outcome):
    assert outcome.returncode in (0, 1, 2), f"status {outcome.returncode}: {outcome.stderr[-500:]}"
    return (outcome.stderr + outcome.stdout[:2000]).decode(errors="replace") if outcome.returncode else None


def unless_it_gives(outcome, expected):
    """A loss with the status 0 is a fault, whichever side of a limit it is on."""
    reason = refusal(outcome)
    assert reason or outcome.stdout == expected, \
        f"silently gave {len(outcome.stdout)} bytes: {outcome.stdout[:80]} {outcome.stderr[-300:]}"
    return reason


def check(inside):
    return refusal(runnel("check", write("c.xml", f"<runnel>{inside}</runnel>")))
