"""Side-by-side timing: contestants take turns, and each is reported by its median."""

import statistics
import subprocess
import sys
import time
from functools import partial

import numpy as np

_HOPELESS = 0.5
"""A peer is not timed if it takes this many seconds more than twice the fastest one's time."""
_RETRIED = 10


def race(contestants, rounds, pause):
    """Median seconds for each named function."""
    times = {name: [] for name in contestants}
    for _ in range(rounds):
        for name, run in contestants.items():
            time.sleep(pause)  # Lets the previous contestant's spinning threads go to sleep.
            started = time.perf_counter()
            run()
            times[name].append(time.perf_counter() - started)
    return {name: statistics.median(taken) for name, taken in times.items()}


def through(clients, method, *arguments, **options):
    return {n: partial(getattr(c, method), *arguments, **options) for n, c in clients.items()}


class Table:
    """Prints Markdown rows that compare each of our interfaces with the fastest peer."""

    def __init__(self, title, rounds, pause=0.03):
        self.rounds, self.pause, self.ratios = rounds, pause, {}
        print(f"\n### {title}\n", flush=True)

    def row(self, label, ours, peers):
        first = race({**ours, **peers}, 1, self.pause)
        # A peer's first call may pay for an import, so one that was slow gets a second chance.
        slow = {name: run for name, run in peers.items() if _HOPELESS < first[name] < _RETRIED}
        warm_up = first | race(slow, 1, self.pause)
        hopeless = _HOPELESS + 2 * min(warm_up[name] for name in peers)
        peers = {name: run for name, run in peers.items() if warm_up[name] < hopeless}
        medians = race({**ours, **peers}, self.rounds, self.pause)
        if not self.ratios:
            print(f"| Input | Fastest peer | ms |{''.join(f' {n} ms | ratio |' for n in ours)}")
            print("|---|---|--:|" + "--:|--:|" * len(ours))
        peer = min(peers, key=medians.get)
        cells = [label, peer, milliseconds(medians[peer])]
        for name in ours:
            self.ratios.setdefault(name, []).append(medians[peer] / medians[name])
            cells += [milliseconds(medians[name]), f"{self.ratios[name][-1]:.1f}x"]
        print(f"| {' | '.join(cells)} |", flush=True)

    def close(self):
        means = (np.exp(np.mean(np.log(ratios))) for ratios in self.ratios.values())
        print(f"| **Geometric mean** | | |{''.join(f' | **{mean:.1f}x** |' for mean in means)}")


def peak_bytes(run, process="self"):
    """How far `run` raises a process's resident memory. Linux only."""
    import ctypes
    import re
    from pathlib import Path

    def status(key):
        return 1024 * int(
            re.search(rf"{key}:\s+(\d+)", Path(f"/proc/{process}/status").read_text())[1]
        )

    ctypes.CDLL(None).malloc_trim(0)
    Path(f"/proc/{process}/clear_refs").write_text("5")
    before = status("VmRSS")
    run()
    return status("VmHWM") - before


def measured_command(command, folder=None):
    """Its seconds and peak resident bytes. A small parent starts it: a child inherits a peak."""
    parent = (
        "import resource as r, subprocess, sys, time; started = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(time.perf_counter() - started, r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    )
    done = subprocess.run(
        [sys.executable, "-Sc", parent, *map(str, command)], capture_output=True, cwd=folder
    )
    assert done.returncode == 0, done.stderr.decode()
    return np.array(done.stdout.split(), float) * (1, 1024)


def milliseconds(seconds):
    return f"{seconds * 1e3:,.{2 if seconds < 0.01 else 1 if seconds < 0.1 else 0}f}"
