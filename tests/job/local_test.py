"""Each rank solves files of its own: local_test.py PROGRAM CLASS"""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
from program import HAS_MPI, PROGRAM, Case, launcher, main, random_array

COUNTS = (700, 0, 30001)
LOCAL = ("--distribution=local", "-A", "A.{rank}.npy", "-b", "b.{rank}.npy", "-o", "x.{rank}.npy")
JOB = (*LOCAL, "--status", "status.{rank}.npy", "--report", "report.json")
JOURNAL_OPENING_BYTES = 160


class Local(Case):
    def setUp(self):
        super().setUp()
        self.expected = []
        for rank, count in enumerate(COUNTS):
            a = random_array((count, 5, 5), seed=rank)
            a[1000:1002] = 0
            self.solve(a, random_array((count, 5), seed=9), "--allow-flagged")
            self.expected.append(self.outputs())
            os.rename("A.npy", f"A.{rank}.npy")
            os.rename("b.npy", f"b.{rank}.npy")
        for name in ("x.npy", "status.npy", "report.json"):
            os.remove(name)

    def expect_solved(self, *more):
        printed = self.call(*JOB, *more, ranks=3, status=5)
        for rank, expected in enumerate(self.expected):
            self.assertTrue(tuple(Path(f"{name}.{rank}.npy").read_bytes() for name in ("x", "status")) == expected)
        self.assertEqual(list(Path().glob("*.mgsolve.*")), [])
        return printed

    def test_one_report_and_one_exit_status(self):
        printed = self.expect_solved("--warmup", "--repeat=2", "--trace=trace.json")
        self.assertIn("the first is system 1000 of rank 2", printed)
        report = self.report()
        totals = [report[key] for key in ("distribution", "batch", "solved", "singular", "first_flagged")]
        self.assertEqual(totals, ["local", sum(COUNTS), sum(COUNTS) - 2, 2, COUNTS[0] + 1000])
        shares = [(rank["batch"], rank["systems"], rank["first_flagged"]) for rank in report["per_rank"]]
        self.assertEqual(shares, [(700, 700, None), (0, 0, None), (30001, 30001, 1000)])

    def test_a_stop_on_one_rank_stops_all_and_the_job_resumes(self):
        before, after = launcher(3)
        command = [*before, PROGRAM, *JOB, "--repeat=1e9", "--verbose=0", *after]
        job = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        self.addCleanup(job.kill)
        journals = [Path(f"x.{rank}.npy.mgsolve.journal") for rank in (0, 2)]
        while not all(path.exists() and path.stat().st_size > JOURNAL_OPENING_BYTES for path in journals):
            self.assertIsNone(job.poll())
            time.sleep(0.002)
        ranks = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()
        os.kill(int(ranks[-1]) if HAS_MPI else job.pid, signal.SIGTERM)
        printed = job.communicate(timeout=100)[1]
        self.assertEqual(job.returncode, 4, printed)
        saved = re.findall(r"mgsolve: rank \d on \S+ stopped by SIGTERM; (\d+ of \d+)", printed)
        self.assertEqual(saved, ["30701 of 30701"])
        self.assertEqual(list(Path().glob("x.?.npy")), [])

        journals[0].unlink()  # as if that node's disk had been wiped
        with open("x.2.npy.mgsolve.partial", "r+b") as partial:
            partial.seek(5000)
            partial.write(b"damage")
        self.assertIn("solved again", self.expect_solved())
        self.assertTrue(0 < self.report()["resumed"] < COUNTS[2])

    def test_refusals(self):
        self.assert_refused(*LOCAL, "--status=status.npy", naming=["status 'status.npy'", "{rank}"])
        self.assert_refused("--distribution=local", "--n=3", "--batch=5", naming=["own files"])
        self.assert_refused(*LOCAL[1:], naming=["A.{rank}.npy"])  # in any other mode it is just a name
        self.assert_refused("submit", "spool", *LOCAL, naming=["service"])
        self.assert_refused(*JOB, ranks=4, naming=["rank 3 on ", "A.3.npy"])
        np.save("A.1.npy", np.ones((1, 4, 4)))
        np.save("b.1.npy", np.ones((1, 4)))
        self.assert_refused(*JOB, ranks=3, naming=["'A.1.npy' are 4 x 4", "5 x 5"])

    def test_files_beyond_the_last_rank_get_a_note(self):
        self.assertIn("'A.1.npy' is not solved", self.call(*LOCAL))

    def test_the_report_spares_another_ranks_input(self):
        before = Path("A.1.npy").read_bytes()
        self.assertIn("would overwrite it", self.call(*LOCAL, "--report", "A.1.npy", ranks=3, status=2))
        self.assertEqual(Path("A.1.npy").read_bytes(), before)

    def test_a_padded_rank_is_explained(self):
        self.assertIn("leading zeros", self.call(*LOCAL, "-A", "A.{rank:04d}.npy", status=2))


if __name__ == "__main__":
    main()
