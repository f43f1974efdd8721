"""Whole jobs on one and on several ranks: job_test.py PROGRAM CLASS"""

import contextlib
import itertools
import json
import os
import pty
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from program import FILES, OUTPUTS, PROGRAM, Case, main, random_array

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


class Results(Case):
    def flagged_batch(self):
        a, b = random_array((5, 64, 64)), random_array((5, 64), seed=1)
        a[1, :, 9] = 0
        b[2, 3] = np.inf
        a[[0, 3]] = np.eye(64)  # these leave no residual, so a tolerance of 0 flags only the last
        return a, b

    def test_flagged_systems_are_a_result(self):
        x = self.solve(*self.flagged_batch(), "--tolerance", 0, status=5)
        self.assertEqual(np.load("status.npy").tolist(), [0, 10, -1, 0, -2])
        self.assertEqual(np.isnan(x).all(axis=1).tolist(), [False, True, True, False, False])
        report = self.report()
        self.assertEqual([report[key] for key in ("solved", "singular", "nonfinite", "inaccurate")], [2, 1, 1, 1])
        self.assertGreater(report["max_scaled_residual"], 0)
        self.assertIn("2 solved, 3 flagged", self.call(*FILES, "--tolerance", 0, "--allow-flagged"))

    def test_without_the_check_no_residual_is_claimed(self):
        self.solve(*self.flagged_batch(), "--verify", "none", status=5)
        self.assertEqual(np.load("status.npy").tolist(), [0, 10, -1, 0, 0])
        self.assertIsNone(self.report()["max_scaled_residual"])

    def test_the_report_has_its_released_fields(self):
        self.call("--n", 3, "--batch", 10, "--report", "report.json", ranks=2)
        report = self.report()
        fields = """format_version version ranks nodes operation dtype n nrhs batch solved singular nonfinite inaccurate
            resumed max_scaled_residual seconds systems_per_second distribution config per_rank"""
        self.assertLessEqual(set(fields.split()), set(report))
        fields = "rank host backend gpu gpu_uuid numa_node cpus kernel systems seconds"
        self.assertLessEqual(set(fields.split()), set(report["per_rank"][1]))
        self.assertEqual([rank["systems"] for rank in report["per_rank"]], [5, 5])

    def test_what_the_user_sees(self):
        text = self.call("--n", 3, "--batch", 10)
        for part in ("commit", "1 rank on 1 node", "CPU", "residual", "systems/s", "GFLOP/s", "GB/s", "limit:"):
            self.assertIn(part, text)
        self.assertEqual(self.call("--n", 3, "--batch", 10, "--verbose", 0), "")
        self.assertIn("rank 0 on", self.call("--n", 3, "--batch", 10, "--verbose", 2))
        self.assertIn("cpu_solve of 10 systems from 0", self.call("--n", 3, "--batch", 10, "--verbose", 4))

    def test_progress_is_a_bar_on_a_terminal_and_lines_in_a_log(self):
        endless = [PROGRAM, "--n", "8", "--batch", "1e12", "--backend", "cpu", "--threads", "1"]
        for ends, expected in ((pty.openpty(), b"\r["), (os.pipe(), b"progress: 0%")):
            with subprocess.Popen(endless, stdout=subprocess.DEVNULL, stderr=ends[1]) as job:
                os.close(ends[1])
                first = os.read(ends[0], 4096)
                job.kill()
            os.close(ends[0])
            self.assertTrue(first.startswith(expected), first)
            self.assertIn(b"systems/s", first)

    def test_without_a_gpu(self):
        job = ("--n", 3, "--batch", 10, *OUTPUTS)
        for backend in ("cuda", "hybrid"):
            self.assert_refused(*job, "--backend", backend, naming=(backend, "no GPU"), env=NO_GPU)
        text = self.call(*job, "--gpu-ratio", 1, env=NO_GPU, ranks=2)
        self.assertEqual(text.count("no GPU, so using the CPU"), 1, text)
        self.assertEqual(self.report()["per_rank"][0]["backend"], "cpu")

    def test_the_trace_accounts_for_every_system_on_every_rank(self):
        self.call("--n", 4, "--batch", 5000, "--chunk", "16K", "--trace", "trace.json", "--backend", "cpu", ranks=3)
        events = json.loads(Path("trace.json").read_text())["traceEvents"]
        solves = [event for event in events if event["name"] == "cpu_solve"]
        self.assertEqual(sum(event["args"]["systems"] for event in solves), 5000)
        self.assertEqual({event["pid"] for event in solves}, {0, 1, 2})
        self.assertTrue(all(event["ph"] == "X" and event["ts"] >= 0 and event["dur"] > 0 for event in solves))


class Ranks(Case):
    def test_the_same_bytes_from_any_ranks_distribution_and_schedule(self):
        a, b = random_array((150001, 3, 3)), random_array((150001, 3, 5), seed=1)  # many ranges, ending in mid-page
        a[[0, 70000, -1]] = 0
        self.solve(a, b, status=5)
        self.assert_accepted()
        expected, totals = self.outputs(), self.report()
        deals = [(3, "static", 1), (8, "dynamic", 3)]
        for (ranks, schedule, node), distribution in itertools.product(deals, ["scatter", "direct"]):
            how = ("--distribution", distribution, "--schedule", schedule, "--ranks-per-leader", node)
            self.call(*FILES, *OUTPUTS, *how, ranks=ranks, status=5)
            self.assertTrue(self.outputs() == expected, f"{ranks} ranks, {distribution}")
            report = self.report()
            self.assertEqual((report["ranks"], report["distribution"]), (ranks, distribution))
            for key in ("solved", "singular", "first_flagged", "max_scaled_residual"):
                self.assertEqual(report[key], totals[key])
            for rank in report["per_rank"]:
                self.assertGreater(rank["systems"], 0)
                has_files = distribution == "direct" or rank["rank"] < node
                self.assertEqual((rank["reads_input"], rank["writes_output"]), (has_files, has_files))

    def test_fewer_systems_than_ranks(self):
        how = ("--distribution", "scatter", "--ranks-per-leader", 2)
        self.solve(random_array((3, 4, 4)), random_array((3, 4)), *how, ranks=8)
        self.assert_accepted()

    def test_every_rank_count_sees_the_same_generated_problem(self):
        job = ("--n", 6, "--batch", 50000, *OUTPUTS)
        self.call(*job)
        expected = self.outputs()
        for distribution in ("auto", "scatter"):
            self.call(*job, "--distribution", distribution, "--ranks-per-leader", 2, ranks=3)
            self.assertTrue(self.outputs() == expected)

    def test_selectors_reach_their_ranks(self):
        Path("job.conf").write_text('n: 2\nbatch: 600\nschedule: "static"\nthreads: 1\n!#1 weight: 4\n!%3,2 threads: 2')
        self.call("-c", "job.conf", "--report", "report.json", ranks=3)
        shares = [(rank["systems"], rank["threads"]) for rank in self.report()["per_rank"]]
        self.assertEqual(shares, [(100, 1), (400, 1), (100, 2)])

    def test_messages_do_not_grow_with_chunks(self):
        self.call("--n", 2, "--batch", 400000, "--chunk", "1K", "--backend", "cpu", *OUTPUTS, ranks=2)
        self.assertEqual([rank["messages"] for rank in self.report()["per_rank"]], [0, 0])
        self.call("--n", 2, "--batch", 400000, "--chunk", "1K", "--ranks-per-leader", 2, *OUTPUTS, ranks=4)
        messages = [rank["messages"] for rank in self.report()["per_rank"]]
        self.assertEqual(messages[1::2], [0, 0])  # only leaders speak
        self.assertTrue(0 < sum(messages) < 100, messages)


class Large(Case):
    def test_a_batch_past_32_bit_offsets(self):
        """Sparse files, in which all but the first and the last system are singular."""
        systems = 2**32 // (16 * 16 * 8) + 2
        a = np.lib.format.open_memmap("A.npy", "w+", np.float64, (systems, 16, 16))
        a[0], a[-1] = np.eye(16), np.eye(16) / systems
        a.flush()
        np.save("b.npy", np.ones(16))
        self.call(*FILES, *OUTPUTS, "--backend", "cpu", "--allow-flagged", ranks=2)
        np.testing.assert_allclose(np.load("x.npy", mmap_mode="r")[[0, -1]], [[1] * 16, [systems] * 16], rtol=1e-15)
        self.assertEqual(np.flatnonzero(np.load("status.npy") == 0).tolist(), [0, systems - 1])


class RealMatrices(Case):
    def test_every_set(self):
        for a, b in self.real_sets():
            with self.subTest(a.name):
                self.call("-A", a, "-b", b, *OUTPUTS, "--allow-flagged", "--backend", "cpu")
                self.assert_accepted(a, b)
                if a.name.startswith("mbeacxc"):
                    self.assertEqual((self.report()["solved"], self.report()["singular"]), (85, 38))


class OnTheCard(Case):
    def setUp(self):
        super().setUp()
        found = self.call("topo")
        if "no GPU" in found:
            self.assertNotEqual(os.environ.get("MGSOLVE_REQUIRE_GPU"), "1", found)
            self.skipTest("no GPU")

    def solve_set(self, a, b):
        """In a folder of its own, so that the sets can share the GPU's start-up time."""
        os.mkdir(a.stem)
        x, status, report = (Path(a.stem, name) for name in ("x.npy", "status.npy", "report.json"))
        job = ("-A", a, "-b", b, "-o", x, "--status", status, "--report", report, "--allow-flagged")
        self.call(*job, "--backend", "cpu")
        expected = x.read_bytes(), status.read_bytes()
        runs = [(1, "direct"), (8, "scatter" if len(a.stem) % 2 else "direct")]
        if a.name.startswith("pele_drm19"):
            runs = itertools.product((1, 3, 8), ("scatter", "direct"))
        for ranks, distribution in runs:
            how = ("--backend", "cuda", "--distribution", distribution, "--tune=auto" if ranks == 1 else "--tune=off")
            how += ("--ranks-per-leader", 2)
            text = self.call(*job, *how, "--cache-dir", "cache", ranks=ranks)
            self.assertTrue((x.read_bytes(), status.read_bytes()) == expected, f"{a.name}, {ranks}, {distribution}")
            result = json.loads(report.read_text())
            for rank in result["per_rank"]:
                self.assertEqual(rank["gpu_systems"], rank["systems"])
                if ranks > 1 and result["n"] <= 32:
                    self.assertTrue(rank["kernel"].startswith("fused"), rank["kernel"])
                self.assertTrue(rank["gpu_sharers"] == 1 or "share" in text, text)

    def test_every_set_gives_the_cpus_bytes(self):
        sets = self.real_sets()
        with ThreadPoolExecutor(3) as pool:
            runs = [pool.submit(self.solve_set, a, b) for a, b in sets]
        for (a, b), run in zip(sets, runs, strict=True):
            with self.subTest(a.name), contextlib.chdir(a.stem):
                run.result()
                self.assert_accepted(a, b)


if __name__ == "__main__":
    main()
