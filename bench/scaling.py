#!/usr/bin/env python3
"""Measures on one node what several ranks cost, and from that models many GPUs.

Needs mpirun. The parts that need a GPU, or 16 cores, are left out without them.
"""

import argparse
import json
import math
import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

Report = dict[str, Any]

N = 32
SYSTEM_BYTES = 8 * N * (N + 1)
FILE_SYSTEMS = 250_000
SYSTEMS_A_CORE = 100_000
SYSTEMS_A_GPU = 40_000_000

# As in range_scheduler.c and root.c in mpi/distribute.
CAUTION = 6
LEAST_RANGE_BYTES = 2**20


class Node:
    def __init__(self, program: Path, folder: Path) -> None:
        self.program = program
        self.folder = folder
        self.cores = len(os.sched_getaffinity(0))
        self.has_gpu = "no GPU" not in self.call(1, "topo")

    def call(self, ranks: int, *words: object) -> str:
        launcher = ["mpirun", "--oversubscribe", "--bind-to", "none", "-n", str(ranks)] if ranks > 1 else []
        command = [*launcher, str(self.program), *map(str, words)]
        return subprocess.run(command, cwd=self.folder, check=True, stdout=subprocess.PIPE, text=True).stdout

    def solve(self, ranks: int, *words: object) -> Report:
        self.call(ranks, *words, "--report", "report.json")
        report: Report = json.loads((self.folder / "report.json").read_bytes())
        return report


def table(title: str, heading: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    print(f"\n{title}\n")
    for row in [heading, ["---"] * len(heading), *rows]:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def weak_scaling(node: Node) -> None:
    counts = [2**power for power in range(node.cores.bit_length())]
    job = ("--backend", "cpu", "--threads", 1, "--n", N, "--warmup", "--repeat", 3)
    rates = [node.solve(ranks, *job, "--batch", ranks * SYSTEMS_A_CORE)["systems_per_second"] for ranks in counts]
    rows = [(p, f"{rate / 1e6:.3f}", f"{rate / p / rates[0]:.0%}") for p, rate in zip(counts, rates, strict=True)]
    table("CPU ranks, one core each", ("Ranks", "Million systems/s", "Weak efficiency"), rows)


def uneven_ranks(node: Node) -> None:
    """Three ranks of four threads and one of one, against one rank that has all thirteen."""
    (node.folder / "uneven.conf").write_text("threads: 4\n!#3 threads: 1\n")
    job = ("--backend", "cpu", "--n", N, "--batch", 13 * SYSTEMS_A_CORE)
    ideal = node.solve(1, *job, "--threads", 13)["seconds"]
    rows = []
    for schedule in ("dynamic", "static"):
        seconds = node.solve(4, *job, "-c", "uneven.conf", "--schedule", schedule)["seconds"]
        rows.append((schedule, f"{seconds:.2f}", f"{seconds / ideal:.2f}"))
    table("One of four ranks slowed fourfold", ("Schedule", "Seconds", "Times the ideal"), rows)


def shared_gpu(node: Node) -> None:
    job = ("--backend", "cuda", "--tune=off", "--n", N, "--batch", SYSTEMS_A_GPU)
    reports = [node.solve(ranks, *job) for ranks in (1, 2, 4, 8)]
    alone = reports[0]["seconds"]
    rows = [(r["ranks"], f"{r['seconds']:.2f}", f"{r['seconds'] / alone - 1:+.0%}") for r in reports]
    table("Ranks sharing one GPU", ("Ranks", "Seconds", "Overhead"), rows)


def ranges_a_rank(bytes_a_rank: float) -> float:
    """They double from the least to the largest, shrink geometrically back to it, and end with a few more."""
    largest = max(bytes_a_rank / CAUTION / LEAST_RANGE_BYTES, 1)
    return math.log2(largest) + CAUTION * (math.log(largest) + 1)


def model(node: Node) -> None:
    files = ("-A", "A.npy", "-b", "b.npy")
    node.call(1, "generate", "--n", N, "--batch", FILE_SYSTEMS, *files)
    size = FILE_SYSTEMS * SYSTEM_BYTES
    feed = size / node.solve(1, *files, "-o", "x.npy", "--backend", "cuda", "--tune=off", "--warmup")["seconds"]

    # Rank 0 solves nothing while it scatters here, so all its time goes to serving the others.
    (node.folder / "serve.conf").write_text('schedule: "static"\n!#0 weight: 1e-6\n')
    job = (*files, "-o", "x.npy", "--backend", "cpu", "--threads", "1")
    scatter = size / node.solve(node.cores, *job, "-c", "serve.conf", "--distribution", "scatter")["seconds"]
    root = node.solve(node.cores, *job, "--distribution", "direct")["per_rank"][0]
    per_range = (root["seconds"]["scatter"] + root["seconds"]["gather"]) / root["messages"]
    rows = [
        ("One GPU, file to file", f"{feed / 1e9:.1f} GB/s"),
        ("Rank 0 scattering", f"{scatter / 1e9:.1f} GB/s"),
        ("Rank 0's time for one range in direct mode", f"{per_range * 1e6:.0f} us"),
    ]
    table("Measured for the model", ("Cost", "Figure"), rows)

    def efficiency(gpus: int, seconds_a_gpu: float, direct: bool) -> str:
        share = feed * seconds_a_gpu
        serving = (gpus - 1) * (ranges_a_rank(share) * per_range if direct else share / scatter)
        return f"{100 * seconds_a_gpu / max(seconds_a_gpu, serving):.3g}%"

    cases = ((10, False), (1, True), (10, True), (100, True))
    heading = ["GPUs", "Scatter, any length", "Direct, 1 s a GPU", "Direct, 10 s", "Direct, 100 s"]
    modelled = [(gpus, *(efficiency(gpus, *case) for case in cases)) for gpus in (8, 64, 512, 4096)]
    table("Model, not measured: weak efficiency", heading, modelled)
    print("\nIt assumes a file system that keeps up, and messages that cost rank 0 no more than within a node.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="mgsolve, built with MPI")
    parser.add_argument("--folder", default="/dev/shm", help="with room for 2.5 GB (%(default)s)")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        node = Node(arguments.program.resolve(), Path(folder))
        weak_scaling(node)
        if node.cores >= 16:
            uneven_ranks(node)
        if node.has_gpu:
            shared_gpu(node)
            model(node)


if __name__ == "__main__":
    main()
