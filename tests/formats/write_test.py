"""HDF5 files as output, with several ranks, and interrupted: write_test.py PROGRAM CLASS"""

import os
import resource
import subprocess
import time
from pathlib import Path

import h5py
import numpy as np
from writers import Case, batch_last, load_hdf5, program, save_hdf5, save_matlab_7

FILES = program.FILES
SHARED = ("-A", "d.h5:A", "-b", "d.h5:b", "-o", "d.h5:out/x", "--status", "d.h5:out/status")


class Outputs(Case):
    def test_an_array_is_what_npy_would_hold(self):
        for a_shape, b_shape, dtype, axis in (
            ((50, 4, 4), (50, 4), "f8", "first"),
            ((5, 6, 3, 3), (5, 6, 3, 2), "c8", "first"),
            ((3, 3), (3,), "f4", "first"),
            ((0, 3, 3), (0, 3), "c16", "first"),
            ((3, 3, 5, 700), (3, 2, 5, 700), "c16", "last"),
            ((3, 3, 200_000), (3, 200_000), "f8", "last"),
        ):
            a, b = program.random_array(a_shape, dtype), program.random_array(b_shape, dtype)
            a.flat[:1] = np.nan
            words = ("--batch-axis", axis, "--allow-flagged")
            x = self.solve(a, b, *words)
            self.call(*FILES, "-o", "x.h5", "--status", "s.hdf5:/deep/er/s", *words)
            self.assert_same(np.asarray(load_hdf5("x.h5", "x")), x)
            self.assert_same(np.asarray(load_hdf5("s.hdf5", "deep/er/s")), np.load("status.npy"))
            self.call(*FILES, "-o", "both.h5", "--status", "both.h5", *words)
            self.assert_same(np.asarray(load_hdf5("both.h5", "x")), x)
            self.assert_same(np.asarray(load_hdf5("both.h5", "status")), np.load("status.npy"))
            self.assert_tidy()

    def test_matlab_and_fortran_get_their_own_order(self):
        a, b, x = self.systems()
        save_matlab_7("d.mat", {"A": batch_last(a), "b": b.T})
        self.call("-A", "d.mat:A", "-b", "d.mat:b", "-o", "x.h5")
        self.assert_same(load_hdf5("x.h5", "x"), x)  # h5read shows it as (n, batch)
        self.call(*FILES, "-o", "x.h5", "--hdf5-order", "fortran", "--batch-axis", "first")
        self.assert_same(load_hdf5("x.h5", "x"), x.T)

    def test_the_input_file_takes_both_outputs_and_loses_nothing(self):
        a, b, x = self.systems()
        with h5py.File("real.h5", "w", userblock_size=512, libver="latest") as file:
            file.create_dataset("A", data=a, compression="gzip").attrs["unit"] = "ohm"
            file["b"], file["out/x"], file["alias"] = b, [1, 2], h5py.SoftLink("/A")
        with open("real.h5", "r+b") as file:
            file.write(b"the user's block")
        os.chmod("real.h5", 0o640)
        os.symlink("real.h5", "d.h5")
        for _ in range(2):
            self.call(*SHARED)
            with h5py.File("real.h5") as file:
                for name, expected in (("alias", a), ("b", b), ("out/x", x), ("out/status", np.zeros(50, "i4"))):
                    self.assert_same(file[name][()], expected)
                self.assertEqual(file["A"].attrs["unit"], "ohm")
        self.assertTrue(Path("real.h5").read_bytes().startswith(b"the user's block"))
        self.assertEqual(os.stat("real.h5").st_mode & 0o777, 0o640)
        self.assert_tidy()

    def test_a_lone_attribute_is_kept_too(self):
        self.systems()
        for holder in ("/", "g"):
            with h5py.File("x.h5", "w") as file:
                file["g/x"] = 0
                file[holder].attrs["run"] = 7
            self.call(*FILES, "-o", "x.h5:g/x")
            with h5py.File("x.h5") as file:
                self.assertEqual((file[holder].attrs["run"], file["g/x"].shape), (7, (50, 4)))

    def test_jobs_that_share_a_file_take_turns(self):
        a, b, x = self.systems()
        save_hdf5("d.h5", {"A": a, "b": b}, chunks=True)
        jobs = []
        for i in range(10):  # some start while others replace the file
            jobs.append(subprocess.Popen([program.PROGRAM, *SHARED[:4], "-o", f"d.h5:{i}", "--verbose=0"]))
            time.sleep(0.02)
        self.assertEqual([job.wait(100) for job in jobs], [0] * 10)
        for i in range(10):
            self.assert_same(load_hdf5("d.h5", str(i)), x)
        self.assert_tidy()

    def test_what_would_lose_something_is_refused(self):
        a, b, _ = self.systems()
        save_hdf5("d.h5", {"A": a, "b": b, "g/kept": 1, "x": [0, 1]})
        save_hdf5("d.he5", {"A": a})
        save_hdf5("one.h5", {"A": a})
        with h5py.File("d.h5", "a") as file:
            file["alias"], file["away"] = h5py.SoftLink("/A"), h5py.ExternalLink("one.h5", "/")
        Path("text.h5").write_text("notes")
        for words, naming in (
            ("-o d.h5:/./b", "same array as rhs"),
            ("-o d.h5:A", "same array as matrices"),
            ("-o d.h5 --status d.h5:x", "same array as status"),
            ("-o new.h5:x --status new.h5:x/s", "same array as status"),
            ("-o d.h5", "write 'd.h5:x'"),
            ("-o d.he5:x", "ends in .h5"),
            ("-o d.h5:g", "not an array"),
            ("-o d.h5:g/kept/x", "not a group"),
            ("-o d.h5:away/A", "is a link"),
            ("-o text.h5", "not a sound HDF5 file"),
            ("-o d.mat:x", "only read"),
            ("-o x.npz", "only read"),
            ("--report d.h5", "same file"),
            ("--report one.h5:r", "is text"),
        ):
            self.assert_refused("-A", "d.h5:alias", "-b", "d.h5:b", *words.split(), naming=(naming,))
        self.assert_refused("-A", "one.h5", "-b", "b.npy", "-o", "one.h5:x", naming=("name that one too",))

    def test_local_arrays_that_no_rank_takes_are_noted(self):
        a, _, _ = self.systems()
        for name in ("d.0.h5", "d.1.h5"):
            save_hdf5(name, {"A0": a, "A1": a})
        for pattern in ("d.{rank}.h5:A0", "d.0.h5:A{rank}"):
            printed = self.call("--distribution=local", "--operation=inverse", "-A", pattern, "-o", "x.{rank}.npy")
            self.assertIn(f"'{pattern.format(rank=1)}' is not solved", printed)

    def test_generate_adds_to_a_file_and_overwrites_only_by_force(self):
        generate = ("generate", "--n", 3, "--batch", 9, "--dtype", "complex64")
        self.call(*generate, *FILES)
        save_hdf5("d.h5", {"kept": 1})
        self.call(*generate, "-A", "d.h5", "-b", "d.h5")
        self.assert_refused(*generate, "-A", "d.h5:A", "-b", "d.h5:c", naming=("d.h5:A", "--force"))
        self.call(*generate, "-A", "d.h5:A", "-b", "d.h5:c", "--force")
        for name, expected in (("A", "A.npy"), ("b", "b.npy"), ("c", "b.npy")):
            self.assert_same(load_hdf5("d.h5", name), np.load(expected))
        self.assertEqual(load_hdf5("d.h5", "kept"), 1)


class Ranks(Case):
    def test_direct_and_scatter(self):
        a, b, x = self.systems(5000, 6)
        save_hdf5("d.h5", {"A": a}, compression="gzip")
        np.savez_compressed("b.npz", b)
        for distribution in ("auto", "scatter"):
            words = ("-b", "b.npz", "--distribution", distribution, "--schedule", "static", "--report", "report.json")
            text = self.call(*SHARED, *words, ranks=3)
            self.assert_same(load_hdf5("d.h5", "out/x"), x)
            self.assertEqual(text.count("first unpacked"), 1)
            self.assertEqual(self.report()["distribution"], distribution.replace("auto", "direct"))
            self.assertTrue(all(rank["systems"] for rank in self.report()["per_rank"]))
            with h5py.File("d.h5", "a") as file:
                del file["out"]
        self.assert_tidy()


class Interrupted(Case):
    def setUp(self):
        super().setUp()
        self.a, self.b, self.x = self.systems(3000, 6)
        save_hdf5("d.h5", {"A": self.a, "other": 2 * self.a}, compression="gzip")
        save_hdf5("d.h5", {"b": self.b}, "a")
        os.mkdir("scratch")

    def start(self, *words):
        """Returns a job that would never end, once it has saved work."""
        command = [program.PROGRAM, *words, "--repeat=1e9", "--checkpoint-interval=0", "--verbose=0"]
        job = subprocess.Popen(command, env={**os.environ, "TMPDIR": "scratch"})
        self.addCleanup(job.wait)
        self.addCleanup(job.kill)
        while not any(path.stat().st_size > 200 for path in Path().glob("*.journal")):
            self.assertIsNone(job.poll())
            time.sleep(0.002)
        return job

    def kill(self, *words):
        job = self.start(*words)
        job.kill()
        job.wait()

    def assert_resumed(self, *words):
        self.assertIn("taken from the checkpoint", self.call(*SHARED, *words))
        self.assert_same(load_hdf5("d.h5", "out/x"), self.x)
        self.assert_same(load_hdf5("d.h5", "A"), self.a)
        self.assert_tidy()

    def test_a_kill_leaves_the_file_as_it_was_and_no_unpacked_copy(self):
        np.savez_compressed("b.npz", self.b)
        before = Path("d.h5").read_bytes()
        self.kill(*SHARED, "-b", "b.npz")
        self.assertTrue(Path("d.h5").read_bytes() == before)
        self.assertEqual(os.listdir("scratch"), [])
        self.assertEqual([h5py.is_hdf5(path) for path in Path().glob("*.partial")], [False, False])
        self.assert_resumed("-b", "b.npz")

    def test_a_new_file_for_both_outputs(self):
        job = (*FILES, "-o", "new.h5:x", "--status", "new.h5:g/s", "--tolerance", "0.02", "--allow-flagged")
        self.call(*job, "-o", "x.npy", "--status", "status.npy")
        self.kill(*job)
        self.assertFalse(Path("new.h5").exists())
        self.assertIn("taken from the checkpoint", self.call(*job))
        self.assert_same(load_hdf5("new.h5", "x"), self.x)
        self.assert_same(load_hdf5("new.h5", "g/s"), np.load("status.npy"))
        self.assertTrue(np.load("status.npy").any())
        self.assert_tidy()

    def test_only_the_same_arrays_resume(self):
        self.kill(*SHARED)
        self.assertIn("'d.h5:other' has changed", self.call(*SHARED, "-A", "d.h5:other", status=2))
        for change, status in ((1, 2), (0, 0)):
            with h5py.File("d.h5", "a") as file:
                file["A"][0, 0, 0] = self.a[0, 0, 0] + change
                file[f"added{change}"] = 1
            self.call(*SHARED, "--dry-run", status=status)
        self.assert_resumed()
        self.assertEqual(load_hdf5("d.h5", "added0"), 1)

    def test_work_is_kept_if_the_file_cannot_be_replaced(self):
        before = Path("d.h5").read_bytes()
        for limit in (len(before) // 2, len(before) + 10_000):  # while it is copied, and while it grows
            done = subprocess.run(
                [program.PROGRAM, *SHARED],
                preexec_fn=lambda limit=limit: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
                capture_output=True,
                text=True,
            )
            self.assertEqual(done.returncode, 3, done.stderr)
            self.assertRegex(done.stderr, "File too large.* 3000 of 3000 systems are saved")
            self.assertTrue(Path("d.h5").read_bytes() == before)
        self.assert_resumed()

    def test_a_file_that_a_program_is_writing_is_left_alone(self):
        with h5py.File("d.h5", "a"):
            self.assert_refused(*SHARED, naming=("open for writing",))
            self.assert_refused(*FILES, "-o", "d.h5", naming=("open for writing",))


if __name__ == "__main__":
    program.main()
