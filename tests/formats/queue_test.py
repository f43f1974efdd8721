"""Queued jobs whose arrays share one HDF5 file: queue_test.py PROGRAM CLASS"""

import sys
from pathlib import Path

import h5py
import numpy as np
from writers import FORMATS, load_hdf5, program, save_hdf5

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "service"))
from service_test import SMALL, Case


class Queued(Case):
    def test_each_job_is_held_to_its_own_array(self):
        if "hdf5" not in FORMATS:
            self.skipTest("the build lacks HDF5")
        a = np.diag([2.0, 4, 8])
        save_hdf5("d.h5", {"A": a, "edited": a, "stale": a}, chunks=True)
        for source, target in (
            ("d.h5:A", "d.h5:inverse"),
            ("d.h5:/inverse", "d.h5:again"),
            ("d.h5:edited", "d.h5:stale"),
            ("d.h5:A", "one.h5"),
            ("one.h5", "d.h5:last"),
            ("d.h5:stale", "x.npy"),
        ):
            self.submit(f"--operation inverse -A {source} -o {target}")
        self.assertIn("no array 'B'", self.call("submit", "--operation inverse -A d.h5:B", status=2).stderr)
        self.assertIn("not a group", self.call("submit", f"{SMALL} -o d.h5:A/x", status=2).stderr)
        with h5py.File("d.h5", "a") as file:
            file["edited"][0, 0] = 3
        service = self.serve()
        self.submit(SMALL + " --wait")
        self.stop(service)
        self.assertEqual(list(self.jobs().values())[:-1], ["done 0", "done 0", "failed 2"] * 2)
        self.assertIn("changed since the job was submitted", self.log(3))
        self.assertIn("was to be written by job 3", self.log(6))
        for name in ("again", "last"):
            self.assertEqual(load_hdf5("d.h5", name).tolist(), a.tolist())


if __name__ == "__main__":
    program.main()
