"""The program's operations beyond a plain solve, on files and on generated input."""

import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "job"))
from program import FILES, OUTPUTS, Case, main, random_array  # noqa: E402

DTYPES = (np.float32, np.float64, np.complex64, np.complex128)


class OperationCase(Case):
    def compute(self, operation: str, a: np.ndarray, *words: object, **how: int) -> np.ndarray:
        np.save("A.npy", a)
        self.call("--operation", operation, "-A", "A.npy", *OUTPUTS, *words, **how)
        return np.load("x.npy")


class Files(OperationCase):
    def test_inverse_and_logdet_agree_with_numpy(self) -> None:
        for dtype in DTYPES:
            a = random_array((3, 7, 5, 5), dtype)
            wide, bound = a.astype(np.complex128), 50 * np.finfo(dtype).eps * np.linalg.cond(a)
            inverse, exact = self.compute("inverse", a), np.linalg.inv(wide)
            self.assertEqual((inverse.shape, inverse.dtype), (a.shape, a.dtype))
            self.assertTrue((abs(inverse - exact).max((2, 3)) <= bound * abs(exact).max((2, 3))).all())
            self.assertEqual(self.report()["operation"], "inverse")
            self.assertGreater(self.report()["max_scaled_residual"], 0)

            logdet, exact = self.compute("logdet", a), np.stack(np.linalg.slogdet(wide), -1)
            self.assertEqual((logdet.shape, logdet.dtype), ((3, 7, 2), a.dtype))
            self.assertTrue((abs(logdet - exact).max(-1) <= bound).all())
            self.assertEqual((self.report()["operation"], self.report()["max_scaled_residual"]), ("logdet", None))

    def test_rcond_is_one_real_number_a_system(self) -> None:
        for dtype in DTYPES:
            a = random_array((3, 7, 5, 5), dtype)
            rcond = self.compute("rcond", a)
            self.assertEqual((rcond.shape, rcond.dtype), ((3, 7), a.real.dtype))
            exact = 1 / np.linalg.cond(a.astype(np.complex128), 1).real
            np.testing.assert_allclose(rcond, exact, rtol=0.05 if np.iscomplexobj(a) else 1e4 * np.finfo(dtype).eps)
            self.assert_same(self.compute("rcond", np.moveaxis(a, (0, 1), (2, 3)), "--batch-axis", "last"), rcond)
        self.assert_same(self.compute("rcond", np.diag([1, 4])), np.array(0.25))
        self.call("--operation", "rcond", "--n", 6, "--batch", 50, "--generator", "conditioned", *OUTPUTS)
        self.assertTrue((abs(np.log(np.load("x.npy") * 1e6)) < np.log(6)).all())

    def test_flagged_matrices(self) -> None:
        a = np.array([[[0, 2], [4, 0]], [[1, 1], [0, 0]], [[1, np.nan], [0, 1]]])
        logdet = self.compute("logdet", a, status=5)
        np.testing.assert_allclose(logdet, [[-1, np.log(8)], [0, -np.inf], [np.nan, np.nan]], rtol=1e-15)
        self.assertEqual(np.load("status.npy").tolist(), [0, 2, -1])
        np.testing.assert_array_equal(self.compute("rcond", a, status=5), [0.5, 0, np.nan])
        inverse = self.compute("inverse", a, "--allow-flagged")
        self.assertEqual(inverse[0].tolist(), [[0, 0.25], [0.5, 0]])
        self.assertTrue(np.isnan(inverse[1:]).all())

    def test_unusual_shapes_and_types(self) -> None:
        whole = np.array([[2, 1], [1, 1]], ">i2")
        self.assert_same(self.compute("inverse", whole), np.array([[1.0, -1], [-1, 2]]))
        self.assert_same(self.compute("logdet", whole), np.array([1.0, 0]))
        self.assertEqual(self.compute("inverse", np.zeros((0, 4, 4))).shape, (0, 4, 4))
        self.assertEqual(self.compute("logdet", np.zeros((0, 4, 4))).shape, (0, 2))

    def test_the_batch_axis_and_the_order_change_no_bit(self) -> None:
        a = random_array((19, 4, 4), np.complex64)
        for operation in ("inverse", "logdet"):
            expected = self.compute(operation, a)
            self.assert_same(self.compute(operation, np.asfortranarray(a)), expected)
            for order in (np.asfortranarray, np.ascontiguousarray):
                last = self.compute(operation, order(np.moveaxis(a, 0, -1)), "--batch-axis", "last")
                self.assert_same(np.moveaxis(last, -1, 0), expected)

    def test_pivot_growth_needs_no_option(self) -> None:
        a = np.eye(40) - 0.99 * np.tri(40, k=-1)
        a[:, -1] = 1
        b = random_array(40)
        np.testing.assert_allclose(a @ self.solve(a, b), b, rtol=0, atol=1e-13)
        np.testing.assert_allclose(a @ self.compute("inverse", a), np.eye(40), rtol=0, atol=1e-13)

    def test_nearly_singular_systems_count_as_solved(self) -> None:
        a = np.array([[[3, 3], [1, 1 + 2.0**-52]], np.eye(2)])
        x = self.solve(a, np.array([[0.0, 1], [0, 1]]))
        np.testing.assert_array_equal(x, [[-(2.0**52), 2.0**52], [0, 1]])
        np.testing.assert_array_equal(np.load("status.npy"), [-3, 0])
        self.assertEqual([self.report()[key] for key in ("solved", "nearly_singular")], [2, 1])
        self.assertEqual(self.call("-A", "A.npy", "-b", "b.npy").count("1 of the solved systems is nearly singular"), 1)

    def test_generated_input_is_that_of_generate(self) -> None:
        problem = ("--operation", "inverse", "--n", 6, "--batch", 50)
        self.call("generate", *problem, "-A", "made.npy")
        self.call(*problem, *OUTPUTS)
        generated = np.load("x.npy")
        self.assert_same(self.compute("inverse", np.load("made.npy")), generated)

    def test_cholesky_reads_one_triangle(self) -> None:
        half, b = random_array((40, 6, 6), np.complex128), random_array((40, 6), np.complex128, seed=1)
        a = half @ half.conj().swapaxes(1, 2) + np.eye(6)
        words = ("--operation", "cholesky_solve")
        x = self.solve(np.where(np.tri(6), a, np.nan), b, *words)
        np.testing.assert_allclose(x, np.linalg.solve(a, b[..., None])[..., 0], rtol=0, atol=1e-13)
        upper = np.where(np.tri(6).T, a.conj().swapaxes(1, 2), np.nan)
        self.assert_same(self.solve(upper, b, *words, "--triangle", "upper"), x)
        self.assertEqual(self.report()["operation"], "cholesky_solve")
        self.assertIn("40 not finite", self.call(*FILES, *words, status=5))
        np.save("A.npy", -a)
        self.assertIn("40 not positive definite", self.call(*FILES, *words, status=5))
        self.assert_refused(*FILES, "--triangle", "upper", naming=("triangle", "cholesky_solve"))

    def test_every_generator_makes_definite_matrices_for_cholesky(self) -> None:
        for kind in ("uniform", "normal", "dominant", "conditioned"):
            words = ("--operation", "cholesky_solve", "--generator", kind, "--dtype", "complex128")
            self.call("generate", *words, "--n", 7, "--batch", 30, *FILES, "--force")
            a = np.load("A.npy")
            np.testing.assert_array_equal(a, a.conj().swapaxes(1, 2))
            self.assertGreater(np.linalg.eigvalsh(a).min(), 0)
        np.testing.assert_allclose(np.linalg.cond(a), 1e6, rtol=1e-6)

    def test_least_squares_agrees_with_numpy(self) -> None:
        a, b = random_array((21, 45, 4), np.complex128), random_array((21, 45, 2), np.complex128, seed=1)
        words = ("--operation", "least_squares")
        x = self.solve(a, b, *words)
        np.testing.assert_allclose(x, np.linalg.pinv(a) @ b, rtol=0, atol=1e-14)
        self.assertEqual([self.report()[key] for key in ("m", "n", "nrhs")], [45, 4, 2])
        self.assert_same(self.solve(a, b[..., 0], *words), x[..., 0])
        self.assert_same(self.solve(a, b[0, :, 1], *words)[0], x[0, :, 1])
        for order in (np.asfortranarray, np.ascontiguousarray):
            last = self.solve(*(order(np.moveaxis(v, 0, -1)) for v in (a, b)), *words, "--batch-axis", "last")
            self.assert_same(np.moveaxis(last, -1, 0), x)

    def test_least_squares_names_the_cure_for_a_bad_shape(self) -> None:
        words = ("--operation", "least_squares")
        x = self.solve(np.array([[1.0, 2]]), np.array([9.0]), *words, "--damp", 2)
        np.testing.assert_allclose(x, [1, 2], rtol=1e-15)
        self.assert_refused(*FILES, *words, naming=("A.npy", "damp"))
        self.assert_refused(*FILES, naming=("not square", "least_squares"))
        self.assert_refused(*FILES, "--damp", 1, naming=("damp", "least_squares"))
        self.assert_refused(*words, "--n", 3, "--batch", 5, naming=("m is not given",))
        np.save("A.npy", np.ones((5, 9, 3)))
        np.save("b.npy", np.ones((5, 3)))
        self.assert_refused(*FILES, *words, naming=("b.npy", "(5, 9)"))

    def test_refusals(self) -> None:
        np.save("A.npy", np.zeros((2, 3, 4)))
        np.save("b.npy", np.zeros((2, 3)))
        self.assert_refused("--operation", "inverse", *FILES, naming=("inverse", "remove rhs"))
        self.assert_refused("--operation", "logdet", "-A", "A.npy", "--refine", 1, naming=("logdet", "refine"))
        self.assert_refused("--operation", "logdet", "-A", "A.npy", naming=("A.npy", "not square"))
        self.assert_refused("--operation", "factor", "-A", "A.npy", naming=("solve, inverse",))


class Ranks(OperationCase):
    def test_three_ranks_write_the_bytes_of_one(self) -> None:
        a, b = random_array((3001, 5, 5)), random_array((3001, 5, 2), seed=1)
        a[[0, 1500, 3000], 2] = 0
        jobs = [("--operation", name) for name in ("inverse", "logdet", "rcond")] + [("-b", "b.npy", "--refine", 2)]
        for axis in ("first", "last"):
            for name, array in (("A.npy", a), ("b.npy", b)):
                np.save(name, array if axis == "first" else np.asfortranarray(np.moveaxis(array, 0, -1)))
            for job in jobs:
                words = (*job, "-A", "A.npy", *OUTPUTS, "--batch-axis", axis, "--allow-flagged", "--threads", 1)
                self.call(*words)
                expected = self.outputs()
                for distribution in ("scatter", "direct"):
                    with self.subTest(axis=axis, job=job, distribution=distribution):
                        self.call(*words, "--distribution", distribution, "--ranks-per-leader", 1, ranks=3)
                        self.assertTrue(self.outputs() == expected)
                        self.assertEqual(self.report()["singular"], 3)
                        self.assertTrue(all(rank["systems"] > 0 for rank in self.report()["per_rank"]))

    def test_three_ranks_fit_generated_problems_and_their_files(self) -> None:
        problem = ("--operation", "least_squares", "--m", 37, "--n", 3, "--batch", 3001)
        self.call("generate", *problem, *FILES)
        self.call(*problem, *OUTPUTS, "--damp", 0.5)
        expected = self.outputs()
        for distribution in ("scatter", "direct"):
            self.call(*problem[:2], *FILES, *OUTPUTS, "--damp", 0.5, "--distribution", distribution, ranks=3)
            self.assertTrue(self.outputs() == expected)

    def test_three_ranks_solve_by_cholesky(self) -> None:
        self.call("generate", "--operation", "cholesky_solve", "--n", 5, "--batch", 3001, *FILES)
        words = ("--operation", "cholesky_solve", "--triangle", "upper", *FILES, *OUTPUTS, "--threads", 1)
        self.call(*words)
        self.assert_accepted()
        expected = self.outputs()
        for distribution in ("scatter", "direct"):
            self.call(*words, "--distribution", distribution, "--ranks-per-leader", 1, ranks=3)
            self.assertTrue(self.outputs() == expected)


if __name__ == "__main__":
    main()
