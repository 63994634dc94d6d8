"""Runs the benchmark under perf, and lists for each trial the programs and functions that took its time.

usage: hotspots.py RECORDING BENCH [ARGUMENT...]
"""
import bisect
import re
import subprocess
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path

SAMPLES_A_SECOND, PROGRAMS_SHOWN, FUNCTIONS_SHOWN = 997, 3, 8


def record(recording: str, bench: list[str]) -> tuple[int, list[tuple[float, str]]]:
    """The status, and when each trial ended: the benchmark finishes a line of progress just then."""
    perf = subprocess.Popen(["perf", "record", "--quiet", "--clockid=monotonic", f"--freq={SAMPLES_A_SECOND}",
                             f"--output={recording}", "--", *bench],
                            stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    ends = []
    for line in perf.stderr:
        print(line, end="", file=sys.stderr)
        if trial := re.match(r"run \d+ of \d+: (.*?): ", line):
            ends.append((time.monotonic(), trial[1]))
    return perf.wait(), ends


def tally(recording: str, ends: list[tuple[float, str]]) -> dict[str, dict[str, Counter]]:
    """Samples by trial, program, and then object file and function."""
    script = subprocess.Popen(["perf", "script", f"--input={recording}", "--fields=comm,time,ip,sym,dso"],
                              stdout=subprocess.PIPE, text=True, errors="replace")
    trials = {name: defaultdict(Counter) for _, name in ends}
    for line in script.stdout:
        sample = re.match(r"\s*(.*?) +([\d.]+): +\w+ (.*) \((.*)\)$", line)
        if sample and (index := bisect.bisect(ends, (float(sample[2]), ""))) < len(ends):
            trials[ends[index][1]][sample[1]][Path(sample[4]).name, sample[3]] += 1
    script.wait()
    return trials


def show(program: str, samples: Counter) -> None:
    total = samples.total()
    in_kernel = sum(count for (file, _), count in samples.items() if file.startswith("[kernel"))
    hottest = (f"{file if function == '[unknown]' else function} {count / total:.0%}"
               for (file, function), count in samples.most_common(FUNCTIONS_SHOWN))
    print(f"  {program}, {total / SAMPLES_A_SECOND:.2f} s, kernel {in_kernel / total:.0%}:", ", ".join(hottest))


def main(recording: str, *bench: str) -> int:
    status, ends = record(recording, list(bench))
    for trial, programs in tally(recording, ends).items():
        print(trial)
        for program in sorted(programs, key=lambda name: -programs[name].total())[:PROGRAMS_SHOWN]:
            show(program, programs[program])
    return status


sys.exit(main(*sys.argv[1:]))
