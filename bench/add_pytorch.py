#!/usr/bin/env python3
"""Adds PyTorch as a peer to a CSV file of mgsolve-bench, by timing torch.linalg.solve_ex for its solves on the GPU."""

import argparse
import csv
import statistics
from pathlib import Path

import torch

COLUMN = "pytorch_ns"


def nanoseconds(row: dict[str, str]) -> float:
    """The median of three calls after a first, on uniform random systems."""
    count, n = int(row["batch"]), int(row["n"])
    a, b = (
        torch.empty(count, n, columns, dtype=getattr(torch, row["dtype"]), device="cuda").uniform_(-1, 1)
        for columns in (n, int(row["nrhs"]))
    )
    times = []
    for _ in range(4):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        torch.linalg.solve_ex(a, b)
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end))
    return float(1e6 * statistics.median(times[1:]) / count)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", type=Path, help="written by mgsolve-bench --csv, on this machine")
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    with arguments.csv.open(newline="", encoding="utf-8") as file:
        reader = csv.DictReader(file)
        columns, rows = [*(reader.fieldnames or ()), COLUMN], list(reader)
    for row in rows:
        if (row["level"], row["backend"], row["operation"]) == ("device", "cuda", "solve"):
            row[COLUMN] = f"{nanoseconds(row):.6g}"
    with arguments.output.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    main()
