"""scripts/simulate at 512 ranks: simulation_test.py PROGRAM CLASS. Simulated time is the same on every machine."""

import json
import shutil
import subprocess
import sys
import unittest
from pathlib import Path

SIMULATE = Path(__file__).resolve().parents[2] / "scripts/simulate"
SKIPPED = 77


class Simulation(unittest.TestCase):
    def simulate(self, *words):
        done = subprocess.run([sys.executable, SIMULATE, "--ranks=512", *words], capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        result = json.loads(done.stdout.splitlines()[-1])
        self.assertEqual((result["simulation"], result["nodes"], result["each_dealt_once"]), (True, 64, True))
        self.assertLess(result["efficiency"], 1)
        return result["efficiency"]

    def test_equal_ranks(self):
        self.assertGreater(self.simulate(), 0.97)

    def test_slow_ranks_on_nfs(self):
        self.assertGreater(self.simulate("--slow=0-50:2", "--slow=77:0.1", "--nfs"), 0.9)


if __name__ == "__main__":
    if not shutil.which("smpirun"):
        print("skipped: SimGrid is not installed")
        sys.exit(SKIPPED)
    unittest.main(argv=[sys.argv[0], "--verbose", sys.argv[2]])
