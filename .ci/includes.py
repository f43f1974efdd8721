#!/usr/bin/env python3
"""Fails if a file includes one from a folder that is not above its own in the table of docs/architecture.md."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def table_rows() -> dict[Path, int]:
    """The row in which each folder stands."""
    section = (ROOT / "docs/architecture.md").read_text().split("## Folders")[1].split("\n## ")[0]
    cells = re.findall(r"^\| (`[^|]*) \|", section, re.MULTILINE)
    return {ROOT / name: row for row, cell in enumerate(cells) for name in re.findall(r"`([^`]+)`", cell)}


def faults(rows: dict[Path, int]) -> list[str]:
    def folder_of(file: Path) -> Path | None:
        return next((folder for folder in file.parents if folder in rows), None)

    found = []
    for file in sorted(file for top in ("include", "kernels", "src", "mpi") for file in (ROOT / top).rglob("*.[ch]*")):
        name, own = file.relative_to(ROOT), folder_of(file)
        if own is None:
            found.append(f"{name}: its folder is not in the table")
            continue
        for header in re.findall(r'^#include "(.*/.*)"', file.read_text(), re.MULTILINE):
            used = next(folder_of(path) for top in (".", "src", "include") if (path := ROOT / top / header).exists())
            if used is None or (used != own and rows[used] >= rows[own]):
                found.append(f"{name}: {header} is not from a folder above it")
    return found


if __name__ == "__main__":
    sys.exit("\n".join(faults(table_rows())) or None)
