"""What the tests of the formats share. h5py, SciPy and NumPy write the files, and a .npy job gives the answer."""

import re
import sys
from pathlib import Path

import h5py
import numpy as np
import scipy.io

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "job"))
import program

FORMATS = set(re.search(r"formats: ([\w ]+)", program.VERSION)[1].split())


def save_hdf5(path, arrays, mode="w", **how):
    with h5py.File(path, mode) as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=array, **how)


def load_hdf5(path, name):
    with h5py.File(path) as file:
        return file[name][()]


def save_matlab_7(path, arrays, **how):
    scipy.io.savemat(path, arrays, **how)


def save_matlab_73(path, arrays, **how):
    """HDF5 as MATLAB lays it out: after a header of text, with reversed axes and its own names for the parts."""
    with h5py.File(path, "w", userblock_size=512) as file:
        file.create_dataset("#refs#/a", data=[0, 0])
        for name, array in arrays.items():
            stored, part = np.ascontiguousarray(array.T), array.real.dtype
            if array.dtype.kind == "c":
                stored = stored.view([("real", part), ("imag", part)])
            kind = {"float64": "double", "float32": "single"}.get(part.name, part.name)
            file.create_dataset(name, data=stored, **how).attrs["MATLAB_class"] = np.bytes_(kind)
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def batch_last(array):
    return np.moveaxis(array, 0, -1)


def damage(path):
    """Changes a byte a third of the way into the file."""
    data = bytearray(Path(path).read_bytes())
    data[len(data) // 3] ^= 0x10
    Path(path).write_bytes(data)


class Case(program.Case):
    def setUp(self):
        super().setUp()
        if lacking := {"hdf5", "mat", "npz"} - FORMATS:
            self.skipTest(f"the build lacks {sorted(lacking)}")

    def systems(self, count=50, n=4, dtype=np.float64):
        """Returns A, b and the x that .npy files give."""
        a, b = program.random_array((count, n, n), dtype), program.random_array((count, n), dtype, seed=1)
        return a, b, self.solve(a, b)

    def solve_file(self, path, *words, **how):
        self.text = self.call("-A", f"{path}:A", "-b", f"{path}:b", "-o", "y.npy", *words, **how)
        return np.load("y.npy")

    def assert_tidy(self):
        self.assertEqual(list(Path().rglob("*mgsolve*")), [])
