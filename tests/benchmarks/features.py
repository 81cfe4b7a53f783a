"""Features at several scales and at the optimal k, against pgeof and against separate calls."""

from functools import partial

import numpy as np
import pgeof

from benchmarks.inputs import scans
from benchmarks.timing import Table, milliseconds, race, through

SCALES = [10, 20, 50, 100]
_SCANS = 3


def _pgeof_search(points):
    points = points.astype(np.float32, copy=False)
    neighbours, _ = pgeof.knn_search(points, points, SCALES[-1])
    starts = np.arange(0, neighbours.size + 1, SCALES[-1], dtype=np.uint32)
    return points, neighbours.ravel(), starts


def pgeof_scales(points):
    return pgeof.compute_features_multiscale(*_pgeof_search(points), SCALES)


def pgeof_optimal(points, step=1):
    return pgeof.compute_features_optimal(*_pgeof_search(points), k_step=step, k_min_search=10)


def _some_scans():
    return list(scans().items())[:_SCANS]


def scales(clients):
    for title, k, peer in (
        ("Features at k = 10, 20, 50 and 100", SCALES, pgeof_scales),
        ("Features at the optimal k of 10 to 100", "optimal", pgeof_optimal),
    ):
        table = Table(title, 3)
        for name, (raw, clean) in _some_scans():
            ours = through(clients, "features", raw, k=k)
            table.row(f"{name} ({len(clean):,})", ours, {"pgeof": partial(peer, clean)})
        table.close()


def one_search(clients):
    print("\n### Four scales from one search\n")
    print("| Input | Client | One call, ms | Four calls, ms | Share |\n|---|---|--:|--:|--:|")
    for name, (raw, _) in _some_scans():
        for kind, client in clients.items():
            calls = {k: partial(client.features, raw, k=k) for k in SCALES}
            times = race({"one": partial(client.features, raw, k=SCALES), **calls}, 5, 0.03)
            one = times.pop("one")
            four = sum(times.values())
            print(
                f"| {name} | {kind} | {milliseconds(one)} | {milliseconds(four)} "
                f"| {one / four:.0%} |"
            )


BENCHMARKS = [scales, one_search]
