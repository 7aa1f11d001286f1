"""The README's plot: a row for each peer and number of threads, with a dot for each model."""

from __future__ import annotations

import statistics

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

WIN, LOSS = "#1f6f8b", "#c1121f"


def draw(rows: dict[str, dict[str, float]], machine: str, path: str) -> None:
    """`rows` gives each row's ratios, by model."""
    figure = Figure(figsize=(9, 0.9 + 0.6 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for place, ratios in enumerate(rows.values()):
        values = np.sort(list(ratios.values()))
        spread = np.resize([0, 0.14, -0.07, 0.07, -0.14], len(values))
        colours = np.where(values < 1, LOSS, WIN)
        axes.scatter(values, place + spread, s=16, c=colours, alpha=0.8, linewidths=0)
        mean = statistics.geometric_mean(values)
        axes.plot([mean, mean], [place - 0.25, place + 0.25], color="black", linewidth=2)
        axes.text(mean, place - 0.28, f"geometric mean {mean:.2f}", ha="center", fontsize=8)
        worst, best = (pick(ratios, key=ratios.__getitem__) for pick in (min, max))
        left = f"{worst}\n{ratios[worst]:.2f}"
        colour = LOSS if ratios[worst] < 1 else WIN
        axes.text(min(values[0], 1) / 1.03, place, left, ha="right", va="center", size=8, c=colour)
        right = f"{best}\n{ratios[best]:.2f}"
        axes.text(values[-1] * 1.03, place, right, va="center", size=8, c=WIN)
    every = [ratio for ratios in rows.values() for ratio in ratios.values()]
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log")
    axes.set_xticks(ticks := [0.75, 1, 1.5, 2, 3, 4, 6, 8], [f"{tick:g}" for tick in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_yticks(range(len(rows)), list(rows))
    axes.set(xlim=(min(*every, 1) / 1.5, max(every) * 1.6), ylim=(len(rows) - 0.55, -0.6))
    axes.set_xlabel(f"The peer's latency divided by Ferrule's, on {machine}. Red dots are losses.")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)
