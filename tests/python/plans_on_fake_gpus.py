"""plans_on_fake_gpus.py FAKE_DRIVER: eight GPUs in turn, each with 24 sizes in turn, are planned for once."""

import ctypes
import logging.handlers
import sys
import tempfile

import numpy as np

from mgsolve._kinds import Kind
from mgsolve._operations import Inputs, Request
from mgsolve._options import encode

ctypes.pythonapi.PyCapsule_GetPointer.restype = ctypes.c_void_p


class OnFakeGpu(Kind):
    """NumPy's arrays, passed off as a GPU's."""

    def __init__(self, gpu):
        self.gpu = gpu

    def allocate(self, shape, _steps, dtype):
        return np.empty(shape, dtype)

    def export(self, array):
        capsule = array.__dlpack__()
        tensor = ctypes.pythonapi.PyCapsule_GetPointer(ctypes.py_object(capsule), b"dltensor")
        (ctypes.c_int32 * 2).from_address(tensor + 8)[:] = 2, self.gpu  # the type and the number of its device
        return capsule


driver = ctypes.CDLL(sys.argv[1])
driver.fake_driver_reset()
driver.fake_driver_install_gpus(8)
log = logging.handlers.BufferingHandler(capacity=10_000)
logging.getLogger("mgsolve").addHandler(log)
logging.getLogger("mgsolve").setLevel(logging.DEBUG)

with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:  # a compiler may still be writing there
    for _ in range(3):
        for n in range(1, 25):
            for gpu in range(8):
                request = Request("SOLVE", options=encode({"verbose": 2, "cache_dir": cache}))
                assert (OnFakeGpu(gpu).run(request, Inputs(2 * np.eye(n), np.ones(n)))[0] == 0.5).all()
planned = [record.getMessage() for record in log.buffer if "planned" in record.getMessage()]
assert len(planned) == len(set(planned)) == 8 * 24, len(planned)
assert "on GPU 7" in planned[-1], planned[-1]
