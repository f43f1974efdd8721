"""Every test that takes `kind` runs on each kind of array that this machine has."""

import importlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pytest

os.environ.update(JAX_ENABLE_X64="1", JAX_NUM_CPU_DEVICES="2", XLA_PYTHON_CLIENT_PREALLOCATE="false")


@dataclass
class Kind:
    module: Any
    to: Callable[[Any], Any]  # copies a NumPy array
    back: Callable[[Any], Any]


def unavailable(reason: str) -> None:
    (pytest.fail if os.environ.get("MGSOLVE_REQUIRE_GPU") == "1" else pytest.skip)(reason)


def make_kind(name: str) -> Kind:
    if name == "numpy":
        return Kind(np, np.array, np.asarray)
    try:
        module = importlib.import_module(name.partition("-")[0])
    except ImportError as error:
        unavailable(str(error))
    if name.startswith("jax"):
        try:
            device = module.devices(name.removeprefix("jax-"))[0]
        except RuntimeError:
            unavailable("JAX has no GPU")
        return Kind(module.numpy, lambda array: module.device_put(array, device), np.asarray)
    if name != "torch-cpu" and not module.cuda.is_available():
        unavailable("there is no GPU")
    if name == "cupy":
        return Kind(module, module.array, module.asnumpy)
    device = name.removeprefix("torch-")
    return Kind(module, lambda array: module.tensor(array, device=device), lambda tensor: tensor.numpy(force=True))


@pytest.fixture(params=["numpy", "torch-cpu", "torch-cuda", "cupy"])
def kind(request: pytest.FixtureRequest) -> Kind:
    return make_kind(request.param)


@pytest.fixture(params=["numpy", "torch-cpu", "torch-cuda", "cupy", "jax-cpu", "jax-cuda"])
def any_kind(request: pytest.FixtureRequest) -> Kind:
    """For tests that write to no array, and so can take JAX's too."""
    return make_kind(request.param)


@pytest.fixture(autouse=True, scope="session")
def private_kernel_cache(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("cache")
    os.environ["XDG_CACHE_HOME"] = str(folder)
    return folder
