"""python -m mgsolve: says which back ends work here, and why the GPU does not if it does not."""

import importlib.metadata
import logging.handlers
import platform
from pathlib import Path
from typing import Literal

import numpy as np

import mgsolve


def _try(backend: Literal["cpu", "cuda"]) -> str:
    """Solves with a compiled kernel if there can be one, and reports what the library logged."""
    logger, lines = logging.getLogger("mgsolve"), logging.handlers.BufferingHandler(capacity=1000)
    logger.setLevel(logging.DEBUG)
    logger.addHandler(lines)
    try:
        x = mgsolve.solve(np.array([[2.0, 1], [0, 4]]), np.array([4.0, 8]), backend=backend, tune="off", verbose=2)
    except (ValueError, RuntimeError) as error:
        return f"does not work: {error}"
    finally:
        logger.removeHandler(lines)
    if x.tolist() != [1, 2]:
        return f"does not work: it gave {x.tolist()} for [1, 2]"
    plans = [line.getMessage().partition("; ")[2] for line in lines.buffer if line.getMessage().startswith("planned")]
    notes = [f"\n  but {line.getMessage()}" for line in lines.buffer if line.levelno >= logging.WARNING]
    return "works, with " + "".join(plans + notes)


def _version_of(*distributions: str) -> str:
    for distribution in distributions:
        try:
            return importlib.metadata.version(distribution)
        except importlib.metadata.PackageNotFoundError:
            continue
    return "not installed"


def main() -> None:
    print(f"mgsolve {mgsolve.__version__} in {Path(mgsolve.__file__).parent}, on Python {platform.python_version()}")
    print("CPU:", _try("cpu"))
    print("GPU:", _try("cuda"))
    print("NumPy:", np.__version__)
    print("PyTorch:", _version_of("torch"))
    print("JAX:", _version_of("jax"))
    print("CuPy:", _version_of("cupy", "cupy-cuda12x", "cupy-cuda13x"))


if __name__ == "__main__":
    main()
