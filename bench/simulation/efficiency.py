#!/usr/bin/env python3
"""Runs scripts/simulate from 8 to 4,096 ranks, prints the table of docs/performance.md and draws its plot."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from matplotlib.figure import Figure

SIMULATE = Path(__file__).resolve().parents[2] / "scripts/simulate"
RANKS = (8, 64, 512, 4096)


def cases(ranks: int) -> dict[str, list[str]]:
    slow = ["--slow", f"0-{round(ranks / 10) - 1}:2", "--slow", f"{ranks // 2}:10"]
    return {"Equal GPUs": [], "A tenth at half speed, and one at a tenth": slow}


def percent(ranks: int, words: list[str]) -> float:
    printed = subprocess.check_output([sys.executable, SIMULATE, "--ranks", str(ranks), *words], text=True)
    return 100 * float(json.loads(printed.splitlines()[-1])["efficiency"])


def draw(series: dict[str, list[float]], output: Path) -> None:
    figure = Figure(figsize=(6.4, 3.4), layout="constrained")
    axes = figure.subplots()
    for (name, figures), marker in zip(series.items(), "os", strict=True):
        axes.plot(RANKS, figures, marker=marker, label=name)
    axes.set(title="A simulation, not a measurement", xscale="log", ylim=(80, 101))
    axes.set(xlabel="Simulated GPUs, with 1 s of work each", ylabel="Weak efficiency (%)")
    axes.set_xticks(RANKS, [f"{ranks:,}" for ranks in RANKS])
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    axes.legend(loc="lower left")
    figure.savefig(output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the image to write")
    output = parser.parse_args().output
    series: dict[str, list[float]] = {}
    for name in cases(RANKS[0]):
        series[name] = [percent(ranks, cases(ranks)[name]) for ranks in RANKS]
        print(f"| {name} | " + " | ".join(f"{figure:.1f}%" for figure in series[name]) + " |", flush=True)
    draw(series, output)


if __name__ == "__main__":
    main()
