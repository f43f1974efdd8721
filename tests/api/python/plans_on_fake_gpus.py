"""plans_on_fake_gpus.py FAKE_DRIVER: eight GPUs in turn, each with 24 sizes in turn, are planned for once."""

import ctypes
import logging.handlers
import sys
import tempfile

import numpy as np

import mgsolve
from mgsolve._kinds import Kind

driver = ctypes.CDLL(sys.argv[1])
driver.fake_driver_reset()
driver.fake_driver_install_gpus(8)
log = logging.handlers.BufferingHandler(capacity=10_000)
logging.getLogger("mgsolve").addHandler(log)
logging.getLogger("mgsolve").setLevel(logging.DEBUG)

with tempfile.TemporaryDirectory() as cache:
    for _ in range(3):
        for n in range(1, 25):
            for gpu in range(8):
                Kind.gpu = gpu  # NumPy's arrays then pass for that GPU's
                assert (mgsolve.solve(2 * np.eye(n), np.ones(n), verbose=2, cache_dir=cache) == 0.5).all()
planned = [record.getMessage() for record in log.buffer if "planned" in record.getMessage()]
assert len(planned) == len(set(planned)) == 8 * 24, len(planned)
assert "on GPU 7" in planned[-1], planned[-1]
