"""`python -m benchmarks.chart` draws the README's chart from docs/performance.md."""

import re
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[2] / "docs"
ROW = r"\| (\w+)\S* \(([\d,]+)\) \| \w[\w ]* \| ([\d.]+) \| ([\d.]+) \| \S+ \| ([\d.]+) \|"
found = re.findall(ROW, (DOCS / "performance.md").read_text())
rows = sorted(found, key=lambda row: int(row[1].replace(",", "")))[::2]
figure = Figure((7.5, 3.2), layout="constrained")
plot, places = figure.subplots(), np.arange(len(rows))
for shift, (column, label, colour) in enumerate(
    [(2, "Fastest C++ peer, in-process", "#9aa0a6"), (4, "eigenframe over gRPC", "#1a73e8"),
     (3, "eigenframe embedded", "#34a853")]
):  # fmt: skip
    times = [float(row[column]) for row in rows]
    bars = plot.bar(places + 0.28 * (shift - 1), times, 0.27, label=label, color=colour)
    plot.bar_label(bars, fmt="%.0f", fontsize=8)
plot.set_xticks(places, [row[1] for row in rows])
plot.set(
    xlabel="Points in a real scan", ylabel="Milliseconds", title="Exact normals at k=20, two cores"
)
plot.spines[["top", "right"]].set_visible(False)
plot.legend(frameon=False)
figure.savefig(DOCS / "speed.png", dpi=110)
