"""Files as users really save them: files_test.py PROGRAM CLASS"""

import itertools
import json
import os
import struct
import subprocess
import unittest
from pathlib import Path

import numpy as np
from program import FILES, HAS_MPI, OUTPUTS, PROGRAM, Case, launcher, main, random_array

DTYPES = ("float32", "float64", "complex64", "complex128")


def save_by_hand(path, header, data=b"", version=2):
    Path(path).write_bytes(b"\x93NUMPY" + bytes([version, 0]) + struct.pack("<I", len(header)) + header.encode() + data)


class Shapes(Case):
    def test_each_type_with_one_and_several_right_hand_sides(self):
        for dtype, columns in itertools.product(DTYPES, [(), (1,), (4,)]):
            x = self.solve(random_array((2, 5, 6, 6), dtype), random_array((2, 5, 6, *columns), dtype, 1))
            self.assertEqual(x.dtype, dtype)
            self.assert_accepted()

    def test_a_square_b_with_one_axis_fewer_is_one_vector_a_system(self):
        a, b = random_array((3, 3, 3)), random_array((3, 3), seed=1)
        np.testing.assert_allclose(self.solve(a, b), np.linalg.solve(a, b[..., None])[..., 0], rtol=1e-10)

    def test_one_vector_for_all(self):
        a, b = random_array((37, 4, 4)), random_array(4, seed=1)
        self.assert_same(self.solve(a, b), self.solve(a, np.tile(b, (37, 1))))

    def test_a_single_matrix(self):
        for columns in [(), (2,)]:
            self.solve(random_array((5, 5)), random_array((5, *columns), seed=1))
            self.assertEqual(np.load("status.npy").shape, ())
            self.assert_accepted()

    def test_nothing_to_solve(self):
        for ranks in (1, 3):
            self.assertEqual(self.solve(np.zeros((0, 3, 3)), np.zeros((0, 3)), ranks=ranks).shape, (0, 3))
            self.assertEqual(self.report()["batch"], 0)
            a = np.stack([np.eye(3), np.zeros((3, 3))])
            self.assertEqual(self.solve(a, np.zeros((2, 3, 0)), status=5, ranks=ranks).shape, (2, 3, 0))
            self.assertEqual(np.load("status.npy").tolist(), [0, 1])

    def test_the_smallest_and_the_largest_n(self):
        for n in (1, 1024):
            a, b = random_array((2, n, n)), random_array((2, n, 1), seed=1)
            np.testing.assert_allclose(self.solve(a, b), np.linalg.solve(a, b), rtol=0, atol=1e-7)

    def test_the_batch_axis_last_in_either_order(self):
        for columns, order in itertools.product([(), (3,)], "CF"):
            a, b = random_array((700, 5, 5), "complex64"), random_array((700, 5, *columns), "complex64", 1)
            expected = np.moveaxis(self.solve(a, b), 0, -1)
            last = (np.array(np.moveaxis(array, 0, -1), order=order) for array in (a, b))
            self.assert_same(self.solve(*last, "--batch-axis", "last", "--chunk", "10K"), expected)
            self.assertEqual(np.load("status.npy").shape, (700,))


class Forms(Case):
    def test_fortran_order_with_any_leading_axes(self):
        for leading in [(), (1,), (900,), (7, 1, 90), (700, 3), (4, 5, 6)]:
            a, b = random_array((*leading, 3, 3)), random_array((*leading, 3, 2), seed=1)
            expected = self.solve(a, b)
            for chunk in ("1", "5K", "auto"):
                self.assert_same(self.solve(np.asfortranarray(a), np.asfortranarray(b), "--chunk", chunk), expected)
            self.assert_same(self.solve(np.asfortranarray(a), b), expected)

    def test_fortran_order_of_random_shapes_and_types(self):
        random = np.random.default_rng(1)
        for _ in range(16):
            leading = tuple(random.choice([1, 2, 3, 17, 150, 2100], random.integers(1, 4)))
            n, dtype = random.choice([1, 2, 5, 19]), random.choice([*DTYPES, ">f8", "f2"])
            leading = leading if np.prod(leading) * n * n < 1e6 else leading[:1]
            a, b = random_array((*leading, n, n), dtype), random_array((*leading, n, random.choice([1, 3])), dtype, 1)
            words = ("--allow-flagged", "--chunk", random.choice(["3K", "auto"]), "--ranks", random.choice([1, 3]))
            expected = self.solve(a, b, "--allow-flagged")
            self.assert_same(self.solve(np.asfortranarray(a), np.asfortranarray(b), *words, "--threads=3"), expected)

    def test_fortran_order_with_more_than_a_window_behind_one_index(self):
        a = np.asfortranarray(np.random.default_rng(0).integers(-99, 99, (2, 3, 11500, 16, 16), np.int8))
        x = self.solve(a, np.ones(16), "--allow-flagged")
        self.assert_same(x, self.solve(np.ascontiguousarray(a), np.ones(16), "--allow-flagged"))

    def test_other_types_give_the_bits_of_the_promoted_type(self):
        a, b = 20 * random_array((3000, 4, 4)) + 40 * np.eye(4), 20 * random_array((3000, 4), seed=1)
        pairs = [
            (">f8", ">f8", "f8"),
            (">c8", "<f4", "c8"),
            ("f8", "f4", "f8"),
            ("f8", "c8", "c16"),
            (">c16", "f2", "c16"),
            ("f2", ">f2", "f4"),
            ("i8", ">i2", "f8"),
            ("f4", "i1", "f8"),
            (">i4", "?", "f8"),
            ("u2", "u1", "f8"),
        ]
        for a_type, b_type, promoted in pairs:
            a_saved, b_saved = ((abs(v) if "u" in t else v).astype(t) for v, t in ((a, a_type), (b, b_type)))
            expected = self.solve(a_saved.astype(promoted), b_saved.astype(promoted), "--allow-flagged")
            self.assert_same(self.solve(a_saved, b_saved, "--allow-flagged"), expected)

    def test_later_format_versions_and_unusual_headers(self):
        a, b = random_array((9, 3, 3)), random_array((9, 3), seed=1)
        expected = self.solve(a, b)
        for version, header in [
            (2, "{'descr': '<f8', 'fortran_order': False, 'shape': (9, 3, 3), }" + " " * 100001 + "\n"),
            (3, '{"shape":(9L,3L,3L,),"fortran_order":False,"descr":"<f8"}\n'),
        ]:
            save_by_hand("A.npy", header, a.tobytes(), version)
            self.call(*FILES, *OUTPUTS)
            self.assert_same(np.load("x.npy"), expected)

    def test_types_spelled_as_other_writers_do(self):
        names = "bool int8 short intc int int64 uint8 ushort uint32 ulonglong half single float32 float64 double float"
        letters = [order + letter for order, letter in zip(itertools.cycle("<>="), "dd?bhilqBHILQefFD")]
        for descr in [*names.split(), "complex64", "complex", *letters]:
            a = np.array([[1, 0], [5, -2]]).astype(descr)
            expected = self.solve(a, np.ones(2, "f4"), "--allow-flagged")
            save_by_hand("A.npy", f"{{'descr': '{descr}', 'fortran_order': False, 'shape': (2, 2), }}\n", a.tobytes())
            self.assert_same(np.load("A.npy"), a)
            self.call(*FILES, *OUTPUTS, "--allow-flagged")
            self.assert_same(np.load("x.npy"), expected)

    def test_odd_names_stay_text(self):
        name = os.fsdecode(b"a \"%s\" %n 'b'\n\\ \xc3\xa9 \xe9")
        np.save(name + ".npy", np.eye(2))
        text = self.call("-A", name + ".npy", "-b", name + ".npy", "-o", name, "--report", "report.json")
        self.assertEqual(self.report()["config"]["solution"], name)
        self.assertIn(name.replace("\n", "\\n"), text)
        np.testing.assert_array_equal(np.load(name), np.eye(2))

    def test_an_output_that_is_a_link_to_nothing_yet_is_followed(self):
        os.mkdir("scratch")
        os.symlink("scratch/y.npy", "x.npy")
        self.solve(np.eye(2), np.ones(2))
        self.assertTrue(Path("x.npy").is_symlink())
        self.assertEqual(os.listdir("scratch"), ["y.npy"])

    def test_a_slow_order_and_idle_keys_get_a_note(self):
        self.solve(np.asfortranarray(random_array((5, 3, 3))), random_array((5, 3)))
        text = self.call(*FILES, "--dtype", "float32")
        self.assertIn("'A.npy' interleaves", text)
        self.assertIn("the files decide", text)

    def test_a_small_result_replaces_a_larger_one_exactly(self):
        self.solve(random_array((1000, 3, 3)), random_array((1000, 3)))
        np.save("expected.npy", self.solve(random_array((2, 3, 3)), random_array((2, 3))))
        self.assertEqual(Path("x.npy").read_bytes(), Path("expected.npy").read_bytes())
        self.assertEqual(sorted(os.listdir()), ["A.npy", "b.npy", "expected.npy", "report.json", "status.npy", "x.npy"])


class Refusals(Case):
    def setUp(self):
        super().setUp()
        self.solve(random_array((6, 3, 3)), random_array((6, 3)))

    def refuse(self, *naming, **how):
        self.assert_refused(*FILES, *OUTPUTS, naming=naming, **how)

    def test_files_that_are_no_arrays_of_numbers(self):
        np.save("A.npy", np.array([np.eye(2), None], dtype=object))
        self.refuse("A.npy", "objects", "numpy.stack")
        np.save("A.npy", np.zeros((6, 3, 3), dtype=[("re", "f8"), ("im", "f8")]))
        self.refuse("A.npy", "structured", "field")
        np.save("A.npy", np.zeros((6, 3, 3), dtype="U4"))
        self.refuse("A.npy", "<U4", "astype")
        np.savetxt("A.npy", np.eye(3))
        self.refuse("A.npy", "not a .npy", "loadtxt")
        Path("A.npy").write_bytes(b"")
        self.refuse("A.npy", "empty")
        os.remove("A.npy")
        self.refuse("A.npy", "No such file", ranks=3)
        os.mkfifo("A.npy")
        self.refuse("A.npy", "pipe")

    def test_shapes_that_do_not_fit(self):
        for shape, naming in [
            ((6, 3, 4), ("A.npy", "not square", "(batch, n, n)")),
            ((3, 3, 6), ("A.npy", "batch_axis")),
            ((3,), ("A.npy", "not square")),
            ((5, 3, 3), ("b.npy", "(6, 3)", "(5, 3, 3)", "save it as (5, 3)")),
            ((0, 1025, 1025), ("A.npy", "1024")),
            ((6, 0, 0), ("A.npy", "from 1")),
        ]:
            np.save("A.npy", np.zeros(shape))
            self.refuse(*naming)

    def test_one_vector_for_all_with_an_axis_too_many(self):
        for shape in ((3, 1), (1, 3), (1, 3, 1)):
            np.save("b.npy", np.ones(shape))
            self.refuse("b.npy", "b.ravel()", "(3,)")

    def test_bytes_that_the_header_does_not_describe(self):
        with open("b.npy", "ab") as file:
            np.save(file, random_array((6, 3)))
        self.refuse("b.npy", f"{128 + 6 * 3 * 8} bytes are left over", "numpy.concatenate")
        data = random_array((6, 3)).tobytes()
        save_by_hand("b.npy", "{'descr': '<f4', 'fortran_order': False, 'shape': (6, 3), }\n", data)
        self.refuse("b.npy", "72 bytes are left over", "'f4'")

    def test_sizes_that_the_file_does_not_have(self):
        Path("A.npy").write_bytes(Path("A.npy").read_bytes()[:-8])
        self.refuse("A.npy", "8 bytes short")
        for systems in (2**40, 2**62, 2**80):
            save_by_hand("A.npy", f"{{'descr': '<f8', 'fortran_order': False, 'shape': ({systems}, 3, 3), }}\n")
            self.refuse("A.npy", "bytes of data")
        save_by_hand("A.npy", "{'descr': '<f8', 'fortran_order': False, 'shape': (-6, 3, 3), }\n")
        self.refuse("A.npy", "damaged")
        save_by_hand("A.npy", " " * 2**21)
        self.refuse("A.npy", "limit")

    def test_outputs_that_would_destroy_something(self):
        os.symlink("A.npy", "soft")
        os.link("b.npy", "hard")
        Path("job.conf").write_text("seed: 1\n")
        for path in ("./A.npy", "soft", "hard", "job.conf"):
            self.assert_refused("-c", "job.conf", *FILES, "-o", path, naming=(path, "same file"))
        self.assert_refused(*FILES, "-o", "new", "--report", "./new", naming=("solution", "report"))
        self.assert_refused(*FILES, "--status", "new", "-o", "nowhere/x.npy", naming=("nowhere/x.npy", "folder"))
        self.assert_refused(*FILES, "-o", ".", naming=("folder",))
        self.assert_refused(*FILES, "--report", "/dev/stdout", naming=("log",))
        os.rename("A.npy", "x.npy.mgsolve.partial")
        self.assert_refused("-A", "x.npy.mgsolve.partial", "-b", "b.npy", "-o", "x.npy", naming=("rename",))

    def test_bad_options_are_told_once(self):
        Path("job.conf").write_text("n: 4\nbatch: 10\nstreems: 2\n")
        self.assert_refused("-c", "job.conf", naming=("job.conf:3", "streams"), ranks=3)
        self.assert_refused("--n", "4", "--batch", "10", "--bakend", "cpu", naming=("backend",), ranks=3)
        self.assert_refused("--n", "1024", "--batch", 2**60, naming=("limit",))
        self.assert_refused("--n", "1024", "--batch", 2, "--nrhs", "2e9", "--dry-run", naming=("one system needs",))

    @unittest.skipUnless(HAS_MPI, "threads share one command line")
    def test_tasks_that_are_given_different_jobs(self):
        for name, seed in (("0.conf", 0), ("1.conf", 1), ("0.copy", 0), ("1.copy", 0)):
            Path(name).write_text(f"seed: {seed}\n")
        for words, cause in {
            '"$@" --seed $R -o x$R.npy': "solution differs",
            'MGSOLVE_SEED=$R "$@" -o x0.npy': "seed differs",
            '"$@" -c $R.conf -o x0.npy': "the configuration file differs",
            '"$@" -o x0.npy $([ $R = 1 ] && echo --dry-run)': "the command line differs",
            '[ $R = 0 ] && export MGSOLVE_NRHS=2; "$@" -c $R.copy --threads $((R + 1)) -o x0.npy': None,
        }.items():
            task = ["sh", "-c", "R=${OMPI_COMM_WORLD_RANK:-$PMI_RANK}; " + words, "sh", PROGRAM, "--n=2", "--batch=9"]
            done = subprocess.run([*launcher(2)[0], *task], stdin=subprocess.DEVNULL, capture_output=True, text=True)
            self.assertEqual((done.returncode, Path("x0.npy").exists()), (2 if cause else 0, not cause), done.stderr)
            self.assertIn(cause or "", done.stderr)

    def test_a_dry_run_and_print_config_write_nothing(self):
        self.assertIn("6 systems, n = 3", self.call(*FILES, "-o", "new.npy", "--dry-run"))
        self.assertIn('"new.npy"', self.call(*FILES, "-o", "new.npy", "--print-config"))
        self.assertEqual(sorted(os.listdir()), ["A.npy", "b.npy", "report.json", "status.npy", "x.npy"])


class Generated(Case):
    def test_generate_writes_the_problem_that_is_solved(self):
        kinds = ("uniform", "normal", "dominant", "conditioned")
        for kind, dtype, nrhs in zip(kinds, DTYPES, (1, 2, 1, 3), strict=True):
            problem = ("--n", 7, "--batch", 300, "--nrhs", nrhs, "--dtype", dtype, "--generator", kind, "--seed", 5)
            self.call(*problem, *OUTPUTS)
            expected = np.load("x.npy")
            self.call("generate", *problem, *FILES, "--force")
            self.call(*FILES, *OUTPUTS)
            self.assert_same(np.load("x.npy"), expected)
            self.assert_accepted()

            self.call("generate", *problem, *FILES, "--force", "--batch-axis", "last")
            self.assertEqual(np.load("A.npy").shape, (7, 7, 300))
            self.call(*FILES, *OUTPUTS, "--batch-axis", "last")
            self.assert_same(np.moveaxis(np.load("x.npy"), -1, 0), expected)

    def test_generate_overwrites_only_with_force(self):
        Path("b.npy").write_text("precious")
        self.assert_refused("generate", "--n", 2, "--batch", 2, *FILES, naming=("b.npy", "--force"))

    def test_the_sample_configuration_runs_as_it_is(self):
        self.call("-c", Path(__file__).resolve().parents[2] / "config/solver.conf", "--report", "report.json")
        self.assertEqual(self.report()["solved"], json.loads(Path("report.json").read_text())["config"]["batch"])


if __name__ == "__main__":
    main()
