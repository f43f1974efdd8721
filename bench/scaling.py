#!/usr/bin/env python3
"""Measures on one node what several ranks cost.

Needs Open MPI's mpirun. The parts that need a GPU, or 16 cores, are left out without them.
"""

import argparse
import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

Report = dict[str, Any]

N = 32
SYSTEM_BYTES = 8 * N * (N + 1)
FILE_SYSTEMS = 500_000
SYSTEMS_A_CORE = 100_000
SYSTEMS_A_GPU = 40_000_000

PASSES = ("--warmup", "--repeat", 3)
TCP = ["--mca", "pml", "ob1", "--mca", "btl", "self,tcp", "--mca", "btl_tcp_if_include", "lo"]


class Node:
    def __init__(self, program: Path, folder: Path) -> None:
        self.program = program
        self.folder = folder
        self.cores = len(os.sched_getaffinity(0))
        self.has_gpu = "no GPU" not in self.call(1, "topo")

    def launch(self, ranks: int, program: Path, *words: object, tcp: bool = False) -> str:
        launcher = ["mpirun", "--oversubscribe", "--bind-to", "none", "-n", str(ranks), *(TCP if tcp else [])]
        command = [*(launcher if ranks > 1 else []), str(program), *map(str, words)]
        return subprocess.run(command, cwd=self.folder, check=True, stdout=subprocess.PIPE, text=True).stdout

    def call(self, ranks: int, *words: object, tcp: bool = False) -> str:
        return self.launch(ranks, self.program, *words, tcp=tcp)

    def time_calls(self, ranks: int, *words: object, tcp: bool = False) -> dict[str, float]:
        """bench/collective.c names the cases."""
        return dict(json.loads(self.launch(ranks, self.program.with_name("mgsolve-bench-mpi"), *words, tcp=tcp)))

    def solve(self, ranks: int, *words: object, tcp: bool = False) -> Report:
        self.call(ranks, *words, "--report", "report.json", tcp=tcp)
        report: Report = json.loads((self.folder / "report.json").read_bytes())
        return report


def input_files(node: Node) -> tuple[str, ...]:
    files = ("-A", "A.npy", "-b", "b.npy")
    node.call(1, "generate", "--n", N, "--batch", FILE_SYSTEMS, "--force", *files)
    return files


def table(title: str, heading: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    print(f"\n{title}\n")
    for row in [heading, ["---"] * len(heading), *rows]:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def weak_scaling(node: Node) -> None:
    counts = [2**power for power in range(node.cores.bit_length())]
    job = ("--backend", "cpu", "--threads", 1, "--n", N, *PASSES)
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


def scatter(node: Node) -> None:
    """Rates are GB/s of input. With ranks_per_leader 1 each rank stands for a node, and data travels in messages."""
    files = input_files(node)
    ways = [(), ("--distribution=scatter",), ("--distribution=scatter", "--ranks-per-leader=1")]
    rows: list[Sequence[object]] = []
    for backend in ["cpu", "cuda"] if node.has_gpu else ["cpu"]:
        job = (*files, "-o", "x.npy", "--backend", backend, "--tune=off", *PASSES)
        alone = file_rate(node.solve(1, *job))
        for ranks in (2, 8):
            direct, one_node, messages = (file_rate(node.solve(ranks, *job, *way)) for way in ways)
            own_cores = file_rate(node.solve(1, *job, "--threads", max(node.cores // ranks, 1), "--repeat=2"))
            rates = (alone, direct, one_node, own_cores, messages)
            rows.append((backend, ranks, *(f"{rate:.1f}" for rate in rates)))
    heading = ("Backend", "Ranks", "One rank", "direct", "scatter", "One rank's cores", "scatter by messages")
    table("File to file", heading, rows)

    (node.folder / "serve.conf").write_text('schedule: "static"\n!#0 weight: 1e-6\n')
    rows = []
    for ranks in (2, 4):
        threads = max(node.cores // ranks - 1, 1)
        serve = (*files, "-o", "x.npy", "--backend=cpu", "--threads", threads, "-c", "serve.conf", *ways[-1], *PASSES)
        calls = node.time_calls(ranks, N, SYSTEMS_A_CORE, threads, "sends", "serving", tcp=True)
        sends, from_memory = (SYSTEMS_A_CORE * SYSTEM_BYTES / seconds / 1e9 for seconds in calls.values())
        from_files = file_rate(node.solve(ranks, *serve, tcp=True))
        rows.append(("cpu", ranks, *(f"{rate:.2f}" for rate in (sends, from_memory, from_files))))
    table("A root that only serves, over TCP", ("Backend", "Ranks", "Plain sends", "From memory", "From files"), rows)


def file_rate(report: Report) -> float:
    return float(FILE_SYSTEMS * SYSTEM_BYTES / report["passes"]["fastest_seconds"] / 1e9)


def collective_calls(node: Node) -> None:
    cases = ("one", "alone", "shared", "default", "private", "messages")
    rows = []
    for ranks, threads in ((2, 1), (8, max(node.cores // 8, 1))):
        for n, systems in ((4, 64), (4, 4_000_000), (32, 100_000)):
            seconds = node.time_calls(ranks, n, systems, threads, *cases)
            over_tcp = node.time_calls(ranks, n, systems, threads, "messages", tcp=True)
            times = (f"{1e6 * time:,.1f}" for time in (*seconds.values(), *over_tcp.values()))
            rows.append((ranks, threads, n, systems, *times))
    table("Microseconds a call", ("Ranks", "Threads", "n", "Systems", *cases, "over TCP"), rows)


def against_one_rank(node: Node) -> None:
    """The cases in which eight ranks come closest to costing time, each beside rank 0 alone."""
    rows = []
    if node.has_gpu:
        job = (*input_files(node), "-o", "x.npy", "--backend=cuda", "--tune=off", *PASSES)
        rows.append(("Files on one GPU", *(node.solve(ranks, *job)["passes"]["fastest_seconds"] for ranks in (1, 8))))
    threads = max(node.cores // 8, 1)
    for n, systems in ((4, 4_000_000), (32, 100_000)):
        for title, cases in (("Memory from malloc", ("alone", "private")), ("Messages over TCP", ("one", "messages"))):
            seconds = node.time_calls(8, n, systems, threads, *cases, tcp="messages" in cases)
            rows.append((f"{title}, n = {n}", *seconds.values()))
    lines = [(title, f"{1e3 * one:.1f}", f"{1e3 * eight:.1f}", f"{one / eight:.2f}") for title, one, eight in rows]
    table("Milliseconds", ("Case", "Rank 0 alone", "8 ranks", "Relative speed"), lines)


PARTS = {
    part.__name__: part
    for part in (weak_scaling, uneven_ranks, shared_gpu, scatter, collective_calls, against_one_rank)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="mgsolve, built with MPI, with mgsolve-bench-mpi beside it")
    parser.add_argument("--folder", default="/dev/shm", help="with room for 4.5 GB (%(default)s)")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        node = Node(arguments.program.resolve(), Path(folder))
        for name in arguments.only:
            if (name != "uneven_ranks" or node.cores >= 16) and (name != "shared_gpu" or node.has_gpu):
                PARTS[name](node)


if __name__ == "__main__":
    main()
