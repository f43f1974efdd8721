"""wheel_nvrtc.py FAKE_DRIVER: the installed package compiles its kernels with the NVRTC of NVIDIA's wheel, and
warns of what costs speed."""

import contextlib
import ctypes
import io
import logging.handlers
import os
import runpy
import sys
import tempfile
from pathlib import Path

import numpy as np

import mgsolve

ctypes.CDLL(sys.argv[1]).fake_driver_reset()
with tempfile.TemporaryDirectory() as cache:
    mgsolve.solve(np.eye(2), np.ones(2), backend="cuda", tune="off", cache_dir=cache)
    assert list(Path(cache).glob("*.default")), "no kernel was compiled"
loaded = {line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines() if "libnvrtc" in line}
print(*sorted(loaded), sep="\n")
assert loaded and all("site-packages/nvidia/" in path for path in loaded)

report = io.StringIO()
with tempfile.TemporaryDirectory() as os.environ["XDG_CACHE_HOME"], contextlib.redirect_stdout(report):
    runpy.run_module("mgsolve", run_name="__main__")
assert "GPU: works, with " in report.getvalue() and " but " not in report.getvalue(), report.getvalue()
logging.getLogger("mgsolve").setLevel(logging.WARNING)

log = logging.handlers.BufferingHandler(capacity=100)
logging.getLogger("mgsolve").addHandler(log)
mgsolve.solve(np.eye(2), np.ones(2), backend="cuda", tune="off", cache_dir=sys.argv[1])  # a file, not a folder
assert [record.levelname for record in log.buffer] == ["WARNING"], log.buffer
