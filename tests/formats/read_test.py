"""HDF5, MATLAB and .npz files as input: read_test.py PROGRAM CLASS"""

import os
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import scipy.sparse
from writers import Case, batch_last, damage, program, save_hdf5, save_matlab_7, save_matlab_73

random_array = program.random_array


class Forms(Case):
    def test_every_type_and_storage_gives_the_bits_of_npy(self):
        for dtype in ("f8", "c8", "c16", ">f4", ">c16", "i2", "f2"):
            a = (random_array((50, 4, 4), "c16" if "c" in dtype else "f8") * 100).astype(dtype)
            arrays = {"A": a, "b": a[::-1, 1].copy()}
            x = self.solve(*arrays.values())
            save_hdf5("plain.h5", arrays)
            save_hdf5("packed.h5", arrays, compression="gzip", shuffle=True, fletcher32=True)
            np.savez("plain.npz", **arrays)
            np.savez_compressed("packed.npz", **arrays)
            for path in ("plain.h5", "packed.h5", "plain.npz", "packed.npz"):
                with self.subTest(dtype=dtype, path=path):
                    self.assert_same(self.solve_file(path), x)
                    self.assertEqual("unpacked" in self.text, path == "packed.npz")

    def test_chunks_of_any_shape_over_many_boxes(self):
        a, b, x = self.systems(9001, 7)
        for chunks in ((1000, 7, 7), (777, 2, 3), (9001, 1, 1), True):
            save_hdf5("d.h5", {"A": a}, chunks=chunks)
            save_hdf5("d.h5", {"b": b}, "a", chunks=(13, 2))
            self.assert_same(self.solve_file("d.h5", "--chunk", "40K"), x)
            self.assertNotIn("unpacked", self.text)

    def test_the_batch_last_and_fortran_order(self):
        a, b, x = self.systems()
        save_hdf5("d.h5", {"A": batch_last(a), "b": b.T}, chunks=True)
        self.assert_same(self.solve_file("d.h5", "--batch-axis", "last"), x.T)
        save_hdf5("d.h5", {"A": batch_last(a).T, "b": b})  # as Fortran writes a(n, n, count)
        self.assert_same(self.solve_file("d.h5", "--hdf5-order", "fortran"), x.T)
        np.savez_compressed("d.npz", A=np.asfortranarray(a), b=b)
        self.assert_same(self.solve_file("d.npz"), x)

    def test_other_spellings_of_complex_numbers_and_booleans(self):
        a, b, x = self.systems(dtype=np.complex128)
        turned = np.zeros(a.shape, {"names": ["Im", "Re"], "formats": ["f8", "f8"], "offsets": [0, 16]})
        turned["Re"], turned["Im"] = a.real, a.imag
        save_hdf5("d.h5", {"A": turned, "b": b})
        self.assert_same(self.solve_file("d.h5"), x)
        save_hdf5("d.h5", {"A": np.eye(4, dtype=bool)[::-1], "b": b[0]})
        self.assertEqual(self.solve_file("d.h5").tolist(), b[0, ::-1].tolist())

    def test_data_that_was_never_written_is_the_fill_value(self):
        with h5py.File("d.h5", "w", userblock_size=1024) as file:
            file["A"] = np.eye(3) * 2
            file.create_dataset("b", (3,), "f8", fillvalue=5)
        self.assertEqual(self.solve_file("d.h5").tolist(), [2.5] * 3)

    def test_names(self):
        a, b, x = self.systems()
        os.mkdir("run.h5:1")
        save_hdf5("run.h5:1/no-extension", {"step/1:2/A": a})
        np.savez("b.npz", b)
        with h5py.File("run.h5:1/no-extension", "a") as file:
            file["last"] = h5py.SoftLink("/step/1:2")
        with open("b.npz:whole", "wb") as file:
            np.save(file, b)
        for matrices, rhs in (("", "b.npz"), (":/step//1:2/A", "b.npz:arr_0"), (":last/A", "b.npz:whole")):
            self.call("-A", "run.h5:1/no-extension" + matrices, "-b", rhs, "-o", "run.h5:1/y.npy")
            self.assert_same(np.load("run.h5:1/y.npy"), x)


class Matlab(Case):
    def save_each_way(self, **arrays):
        for save, how in (
            (save_matlab_7, {}),
            (save_matlab_7, {"do_compression": True}),
            (save_matlab_73, {}),
            (save_matlab_73, {"compression": "gzip"}),
        ):
            save("d.mat", arrays, **how)
            yield

    def test_the_batch_is_last_without_being_told(self):
        for count, dtype in ((4, "f8"), (5000, "c8"), (50, "c16"), (50, "f4")):
            a, b, x = self.systems(count, 4, dtype)
            for _ in self.save_each_way(first=np.ones((1, 3), "u1"), A=batch_last(a), b=b.T):
                self.assert_same(self.solve_file("d.mat"), x.T)

    def test_columns_rows_integers_and_empty_batches(self):
        a, b = np.diag([2, 4, 8]).astype("i2")[..., None].repeat(5, 2), np.array([[2.0], [2], [2]])
        x = np.array([[1], [0.5], [0.25]]).repeat(5, 1)
        for rhs, expected in ((b, x), (b.T, x), (b[..., None].repeat(5, 2), x[:, None])):
            for _ in self.save_each_way(A=a, b=rhs):
                self.assert_same(self.solve_file("d.mat"), expected)
        save_matlab_7("d.mat", {"A": a[..., :0], "b": x[:, :0]}, do_compression=True)
        self.assertEqual(self.solve_file("d.mat").shape, (3, 0))
        save_matlab_73("d.mat", {"A": np.array([3, 3, 0], "u8"), "b": np.array([3, 0], "u8")})
        with h5py.File("d.mat", "a") as file:
            file["A"].attrs["MATLAB_empty"] = file["b"].attrs["MATLAB_empty"] = 1
        self.assertEqual(self.solve_file("d.mat").shape, (3, 0))

    def test_singles_that_matlab_stored_as_integers_stay_singles(self):
        save_matlab_7("d.mat", {"A": np.array([[3, 0], [0, 4]], "u1")})
        data = bytearray(Path("d.mat").read_bytes())
        class_at, uint8, single = 144, 9, 7
        self.assertEqual(data[class_at], uint8)
        data[class_at] = single
        Path("d.mat").write_bytes(data)
        self.call("--operation", "inverse", "-A", "d.mat", "-o", "y.npy")
        self.assert_same(np.load("y.npy"), np.diag([1 / 3, 1 / 4]).astype("f4"))

    def test_a_chosen_batch_axis_holds_and_an_unclear_one_is_asked_for(self):
        a, b, x = self.systems(4, 4)
        save_matlab_7("d.mat", {"A": a, "b": b})
        self.assert_same(self.solve_file("d.mat", "--batch-axis", "first"), x)
        self.assert_refused("-A", "d.mat:A", "-b", "b.npy", naming=("b.npy", "batch_axis"))


class Refusals(Case):
    def refuse(self, path, *naming, **how):
        self.assert_refused("--operation", "inverse", "-A", path, "-o", "y.npy", naming=naming, **how)

    def test_a_missing_or_unnamed_array_lists_the_names(self):
        arrays = {"one": np.eye(2), "two": np.eye(2)}
        save_hdf5("d.h5", arrays)
        save_matlab_7("7.mat", arrays)
        save_matlab_73("73.mat", arrays)
        np.savez("d.npz", **arrays)
        for path in ("d.h5", "7.mat", "73.mat", "d.npz"):
            self.refuse(f"{path}:three", path, "no array 'three'; it holds 'one', 'two'")
            self.refuse(path, "arrays 'one', 'two';", f"{path}:one")
        np.save("A.npy", np.eye(2))
        self.refuse("A.npy:A", "leave out ':A'")
        self.refuse("absent.h5:A", "'absent.h5'", "No such file")
        save_hdf5("d.h5", {f"array{i:04}": 0 for i in range(300)})
        self.refuse("d.h5:A", "'array0000'", " more")

    def test_what_is_no_array_of_numbers(self):
        others = {"text": "ab", "cell": np.array([1, "a"], object), "sparse": scipy.sparse.eye(2), "s": {"a": 1}}
        save_matlab_7("d.mat", {**others, "A": np.eye(2)}, do_compression=True)
        for name in others:
            self.refuse(f"d.mat:{name}", "full()" if name == "sparse" else "no array of numbers")
        self.call("--operation", "inverse", "-A", "d.mat:A")
        save_matlab_73("d.mat", {"text": np.eye(2, dtype="u2")})
        with h5py.File("d.mat", "a") as file:
            file["text"].attrs["MATLAB_class"] = np.bytes_("char")
        self.refuse("d.mat", "class char")
        save_hdf5("d.h5", {"text": np.zeros((2, 2), "S4"), "g/pairs": np.zeros((2, 2), "f8,f8")})
        self.refuse("d.h5:text", "its type")
        self.refuse("d.h5:g/pairs", "its type")
        self.refuse("d.h5:g", "'g/pairs'")

    def test_data_in_other_files_and_unknown_filters(self):
        save_hdf5("other.h5", {"A": np.eye(2)})
        with h5py.File("d.h5", "w") as file:
            file["link"] = h5py.ExternalLink(os.path.abspath("other.h5"), "A")
            layout = h5py.VirtualLayout((2, 2), "f8")
            layout[:] = h5py.VirtualSource("other.h5", "A", (2, 2))
            file.create_virtual_dataset("virtual", layout)
            file.create_dataset("raw", data=np.eye(2), external="raw.bin")
            file.create_dataset("lzf", data=np.eye(2), compression="lzf")
        for name in ("link", "virtual", "raw"):
            self.refuse(f"d.h5:{name}", "other files")
        self.refuse("d.h5:lzf", "lzf", 'compression="gzip"', "HDF5_PLUGIN_PATH", env={"HDF5_PLUGIN_PRELOAD": "::"})

    def test_damaged_and_truncated_files(self):
        arrays = {"A": random_array((8, 8, 8, 8, 8))}
        for path, save, has_checksum in (
            ("d.h5", lambda: save_hdf5("d.h5", arrays), False),
            ("d.h5", lambda: save_hdf5("d.h5", arrays, compression="gzip"), True),
            ("d.mat", lambda: save_matlab_7("d.mat", arrays), False),
            ("d.mat", lambda: save_matlab_7("d.mat", arrays, do_compression=True), True),
            ("d.npz", lambda: np.savez("d.npz", **arrays), False),
            ("d.npz", lambda: np.savez_compressed("d.npz", **arrays), True),
        ):
            save()
            if has_checksum:
                damage(path)
                self.refuse(path, path, "damaged")
            os.truncate(path, os.path.getsize(path) - 100)
            self.refuse(path, path, "truncated")

    def test_a_folder_that_cannot_take_the_unpacked_copy(self):
        np.savez_compressed("d.npz", np.eye(2))
        self.refuse("d.npz", "absent", "TMPDIR", env={"TMPDIR": "absent"})


class Large(Case):
    def peak_megabytes(self, path):
        """A small process starts the job, since a child's peak begins at its parent's."""
        script = "import os, sys; print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)"
        job = ["-A", f"{path}:A", "-b", f"{path}:b", "-o", "y.npy", "--backend=cpu", "--threads=2", "--verbose=0"]
        return int(subprocess.check_output([sys.executable, "-c", script, program.PROGRAM, *job])) / 1024

    def test_chunks_that_span_the_batch_are_unpacked_in_bounded_memory(self):
        count = 300_001
        scale = np.arange(1.0, count + 1)
        with h5py.File("d.h5", "w") as file:  # 154 MB, of which only the chunks on the diagonal are stored
            a = file.create_dataset("A", (count, 8, 8), "f8", chunks=(count, 1, 1))
            for i in range(8):
                a[:, i, i] = scale * (i + 1)
            file["b"] = np.ones(8)
        peak = self.peak_megabytes("d.h5")
        self.assert_same(np.load("y.npy"), 1 / np.outer(scale, np.arange(1, 9)))
        if not program.SANITIZED:
            self.assertLess(peak, 120)


if __name__ == "__main__":
    program.main()
