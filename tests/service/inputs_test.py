"""A queued job and the input that it was given: inputs_test.py PROGRAM CLASS"""

import mmap
import os
import shutil
import sys
import unittest
from pathlib import Path

from service_test import CHECKPOINT, ENDLESS, SMALL, Case


class Inputs(Case):
    def generate(self, name, seed):
        self.direct(f"generate --n 3 --batch 5 --operation inverse --force --seed {seed} -A {name}")

    def invert(self, source, target, *more):
        return self.submit(f"--operation inverse -A {source} -o {target}", *more)

    def outcomes(self):
        service = self.serve()
        self.submit(SMALL + " --wait")
        self.stop(service)
        return list(self.jobs().values())[:-1]

    def assert_inverse(self, source, target):
        self.direct(f"--backend cpu --operation inverse -A {source} -o direct.npy")
        self.assertEqual(Path(target).read_bytes(), Path("direct.npy").read_bytes())

    def test_rcond_of_an_earlier_jobs_inverses(self):
        self.generate("a.npy", 1)
        self.invert("a.npy", "inverse.npy")
        self.submit("--operation rcond -A inverse.npy -o rcond.npy")
        self.outcomes()
        self.direct("--backend cpu --operation rcond -A inverse.npy -o direct.npy")
        self.assertEqual(Path("rcond.npy").read_bytes(), Path("direct.npy").read_bytes())

    def test_cholesky_and_least_squares_keep_their_options(self):
        self.direct("generate --operation cholesky_solve --n 3 --batch 5 -A a.npy -b b.npy")
        jobs = ["cholesky_solve --triangle upper", "least_squares --damp 0.5", "least_squares"]
        for number, job in enumerate(jobs):
            self.submit(f"--operation {job} -A a.npy -b b.npy -o x{number}.npy")
        self.outcomes()
        for number, job in enumerate(jobs):
            self.direct(f"--backend cpu --operation {job} -A a.npy -b b.npy -o direct.npy")
            self.assertEqual(Path(f"x{number}.npy").read_bytes(), Path("direct.npy").read_bytes())

    def test_a_job_whose_input_was_written_anew_fails(self):
        for job, seed in enumerate((1, 2, 2), 1):
            self.generate("a.npy", seed)
            self.invert("a.npy", f"x{job}.npy")
        self.assertEqual(self.outcomes(), ["failed 2", "done 0", "done 0"])
        self.assertIn("a.npy' has changed since the job was submitted", self.log(1))
        self.assertFalse(Path("x1.npy").exists())
        self.assert_inverse("a.npy", "x2.npy")

    def test_an_edit_that_hides_its_time_fails_too(self):
        self.generate("a.npy", 1)
        with open("a.npy", "r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
            mapped[-9] ^= 1
            before = os.stat("a.npy")
            self.invert("a.npy", "x.npy")
            mapped[-9] ^= 1
        os.utime("a.npy", ns=(before.st_atime_ns, before.st_mtime_ns))
        self.assertEqual(self.outcomes(), ["failed 2"])

    def test_jobs_may_read_what_earlier_ones_write(self):
        self.generate("a.npy", 1)
        self.generate("older.npy", 2)
        for source, target in (("a.npy", "older.npy"), ("./older.npy", "new.npy"), ("new.npy", "last.npy")):
            self.invert(source, target)
        self.assertIn("No such file", self.call("submit", "--operation inverse -A absent.npy", status=2).stderr)
        self.assertEqual(self.outcomes(), ["done 0"] * 3)
        self.assert_inverse("older.npy", "new.npy")
        self.assert_inverse("new.npy", "last.npy")

    def test_but_not_an_older_file_in_its_place(self):
        for name in ("a.npy", "failed.npy", "cancelled.npy"):
            self.generate(name, 1)
        self.invert("a.npy", "failed.npy", "--backend", "cuda")
        self.invert("failed.npy", "x.npy")
        self.invert("a.npy", "cancelled.npy")
        self.invert("cancelled.npy", "x.npy")
        self.call("cancel", "3")
        self.invert("cancelled.npy", "y.npy")
        self.assertEqual(self.outcomes(), ["failed 2", "failed 2", "cancelled 4", "failed 2", "done 0"])
        self.assertIn("was to be written by job 1", self.log(2))
        self.assertIn("was to be written by job 3", self.log(4))
        self.invert("failed.npy", "x.npy")
        self.assertEqual(self.outcomes()[-1], "done 0")

    def pause_between_writer_and_reader(self):
        """Job 1 has written x.npy, and job 3 reads it once job 2 is cancelled."""
        self.generate("a.npy", 1)
        self.invert("a.npy", "x.npy")
        self.submit(ENDLESS)
        self.invert("x.npy", "y.npy")
        self.serve()
        self.until(CHECKPOINT.exists)

    def test_nor_an_output_that_was_changed_meanwhile(self):
        self.pause_between_writer_and_reader()
        self.generate("x.npy", 2)
        self.call("cancel", "2")
        self.until(lambda: self.jobs()[3] == "failed 2")
        self.assertIn("has changed since job 1 wrote it", self.log(3))

    def test_an_output_is_known_by_its_content(self):
        self.pause_between_writer_and_reader()
        os.replace(shutil.copyfile("x.npy", "copy.npy"), "x.npy")
        os.chmod("x.npy", 0o400)
        self.call("cancel", "2")
        self.submit(SMALL + " --wait")
        self.assertEqual(self.jobs()[3], "done 0")
        self.assert_inverse("x.npy", "y.npy")

    def test_an_older_file_does_not_keep_a_reader_out_of_the_queue(self):
        self.generate("a.npy", 1)
        self.direct("--n 2 --batch 7 -o other_shape.npy")
        Path("empty.npy").touch()
        self.invert("a.npy", "other_shape.npy")
        self.submit("-A a.npy -b other_shape.npy -o empty.npy")
        self.invert("empty.npy", "x.npy")
        refused = self.call("submit", "-A a.npy -b empty.npy -o a.npy", status=2)
        self.assertIn("would overwrite it", refused.stderr)
        self.assertEqual(self.outcomes(), ["done 0"] * 3)
        self.assert_inverse("empty.npy", "x.npy")

    def test_a_cancelled_job_hides_nothing_of_an_earlier_one(self):
        for name in ("a.npy", "done.npy", "failed.npy"):
            self.generate(name, 1)
        for target, backend in (("done.npy", "cpu"), ("failed.npy", "cuda")):
            self.invert("a.npy", target, "--backend", backend)
            self.call("cancel", str(self.invert("a.npy", target)))
            self.invert(target, "from_" + target)
        self.assertEqual(self.outcomes(), ["done 0", "cancelled 4", "done 0", "failed 2", "cancelled 4", "failed 2"])
        self.assert_inverse("done.npy", "from_done.npy")
        self.assertIn("was to be written by job 4", self.log(6))


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], "-v", sys.argv[2]])
