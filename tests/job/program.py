"""What the tests of the whole program share. NumPy writes the inputs and judges the outputs."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np

PROJECT = Path(__file__).resolve().parents[2]
PROGRAM = Path(sys.argv[1]).resolve()
VERSION = subprocess.run([PROGRAM, "--version"], capture_output=True, text=True, check=True).stdout
HAS_MPI = "MGSOLVE_MPI=ON" in VERSION
SANITIZED = "MGSOLVE_SANITIZE" in VERSION
SKIPPED = 77
FILES = ("-A", "A.npy", "-b", "b.npy")
OUTPUTS = ("-o", "x.npy", "--status", "status.npy", "--report", "report.json")

os.environ.setdefault("HWLOC_COMPONENTS", "-opencl")  # or mpirun may swallow USR1 (docs/resume.md)


def random_array(shape, dtype=np.float64, seed=0):
    random = np.random.default_rng(seed)
    values = random.standard_normal(shape)
    return (values + 1j * random.standard_normal(shape) if np.dtype(dtype).kind == "c" else values).astype(dtype)


def launcher(ranks):
    """The words before and after the program: real processes where the build has MPI."""
    if ranks == 1:
        return [], []
    if not HAS_MPI:
        return [], ["--ranks", str(ranks)]
    return ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", str(ranks)], []


class Case(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        os.chdir(scratch.name)

    def call(self, *words, status=0, ranks=1, env=None):
        """Returns all that the program printed."""
        before, after = launcher(ranks)
        command = [*before, PROGRAM, *map(str, words), *after]
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={**os.environ, **(env or {})},
            timeout=200,
        )
        text = os.fsdecode(done.stdout)
        self.assertEqual(done.returncode, status, f"{command}:\n{text}")
        return text

    def solve(self, a, b, *words, **how):
        """Returns x, leaving status.npy and report.json."""
        np.save("A.npy", a)
        np.save("b.npy", b)
        self.call(*FILES, *OUTPUTS, *words, **how)
        return np.load("x.npy")

    def report(self):
        return json.loads(Path("report.json").read_bytes())

    def outputs(self):
        return Path("x.npy").read_bytes(), Path("status.npy").read_bytes()

    def assert_same(self, actual, expected):
        self.assertEqual((actual.shape, actual.dtype), (expected.shape, expected.dtype))
        self.assertTrue(actual.tobytes() == expected.tobytes(), "the bits differ")

    def assert_accepted(self, a="A.npy", b="b.npy"):
        command = [sys.executable, PROJECT / "scripts/check-solution", a, b, "x.npy", "status.npy"]
        done = subprocess.run(command, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)

    def assert_refused(self, *words, naming, **how):
        """Exit 2 and one message that holds all of `naming`, with no file made or changed."""
        before = {path: path.lstat().st_mtime_ns for path in Path().iterdir()}
        text = self.call(*words, status=2, **how)
        messages = [line for line in text.splitlines() if line.startswith("mgsolve: ")]
        self.assertEqual(len(messages), 1, text)
        for part in naming:
            self.assertIn(part, messages[0])
        self.assertEqual({path: path.lstat().st_mtime_ns for path in Path().iterdir()}, before)

    def real_sets(self):
        """Pairs of paths, A and b."""
        sets = sorted(Path(os.environ.get("MGSOLVE_TEST_DATA", "/nonexistent"), "matrices").glob("*_A.npy"))
        if not sets:
            self.skipTest("MGSOLVE_TEST_DATA names no folder with matrices")
        return [(a, a.with_name(a.name.replace("_A.npy", "_b.npy"))) for a in sets]


def main():
    """Runs the classes named after the program. Exits 77 if any test was skipped and none failed."""
    result = unittest.main(argv=[sys.argv[0], "-v", *sys.argv[2:]], exit=False).result
    if not result.wasSuccessful() or result.testsRun == 0:
        sys.exit(1)
    sys.exit(SKIPPED if result.skipped else 0)
