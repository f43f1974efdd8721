"""The program under real launchers: cluster_test.py PROGRAM CLASS

A class that needs a cluster runs this file again inside a private one. Its nodes share one machine, so nothing here
says anything about speed. Exit status 77 means skipped.
"""

import csv
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

import numpy as np

PROJECT = Path(__file__).resolve().parents[2]
PROGRAM = Path(sys.argv[1]).resolve()
SLURM = [PROJECT / "scripts/local-slurm"]
BATCH = 3001  # of 7 x 7 systems, so that no share ends on a page boundary
JOURNAL_OPENING_BYTES = 160
SKIPPED = 77


class Case(unittest.TestCase):
    cluster = []
    tools = []

    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        os.chdir(scratch.name)
        Path("mgsolve").symlink_to(PROGRAM)

    def call(self, command, *more, status=0):
        """Returns all that it printed. `command` is split at spaces; status None stands for any failure."""
        words = [*command.split(), *map(str, more)]
        done = subprocess.run(
            words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=120
        )
        logs = "".join(log.read_text() for log in Path().glob("slurm-*.out"))
        self.assertTrue(done.returncode != 0 if status is None else done.returncode == status,
                        f"{words} gave {done.returncode}:\n{done.stdout}{logs}")
        return done.stdout

    def make_job(self):
        """Writes in/, solver.conf and one process's checked answer, and leaves out/ empty."""
        Path("in").mkdir()
        Path("out").mkdir()
        random = np.random.default_rng(1)
        a = random.standard_normal((BATCH, 7, 7))
        a[-2] = 0
        np.save("in/A.npy", a)
        np.save("in/b.npy", random.standard_normal((BATCH, 7)))
        Path("solver.conf").write_text(
            'matrices: "in/A.npy"\nrhs: "in/b.npy"\nsolution: "out/x.npy"\nstatus: "out/status.npy"\n'
            'report: "out/report.json"\nallow_flagged: true\nchunk: "16K"\n'
        )
        self.call("./mgsolve -c solver.conf -o x.npy --status status.npy --report=")
        self.call("", sys.executable, PROJECT / "scripts/check-solution", "in/A.npy", "in/b.npy", "x.npy", "status.npy")

    def expect_solved(self, ranks, nodes, resumed=0):
        """Checks out/ against one process's answer, empties it, and returns the report."""
        self.assertEqual(sorted(os.listdir("out")), ["report.json", "status.npy", "x.npy"])
        for name in ("x.npy", "status.npy"):
            self.assertTrue(Path("out", name).read_bytes() == Path(name).read_bytes(), f"{name} differs")
        report = json.loads(Path("out/report.json").read_bytes())
        self.assertEqual((report["ranks"], report["nodes"]), (ranks, nodes))
        self.assertEqual((report["solved"], report["singular"]), (BATCH - 1, 1))
        self.assertEqual([rank["rank"] for rank in report["per_rank"]], list(range(ranks)))
        self.assertEqual(sum(rank["systems"] for rank in report["per_rank"]), BATCH - resumed)
        self.assertEqual(report["resumed"], resumed)
        for path in Path("out").iterdir():
            path.unlink()
        return report


class SlurmCase(Case):
    cluster = SLURM
    tools = ["slurmctld", "slurmd", "srun", "munged", "ip"]


class Slurm(SlurmCase):
    def test_the_plain_command(self):
        self.make_job()
        self.call("srun -n 8 ./mgsolve -c solver.conf")
        self.assertEqual(self.expect_solved(ranks=8, nodes=1)["distribution"], "direct")

    def test_gres_with_selectors(self):
        self.make_job()
        with open("solver.conf", "a") as file:
            file.write("!Nn2 weight: 2\n!L1 weight: 3\n")
        self.call("srun -N 2 --ntasks-per-node=2 --gres=gpu:2 ./mgsolve -c solver.conf --schedule static")
        ranks = self.expect_solved(ranks=4, nodes=2)["per_rank"]
        self.assertEqual([rank["host"] for rank in ranks], ["n1", "n1", "n2", "n2"])
        np.testing.assert_allclose([9 * rank["systems"] / BATCH for rank in ranks], [1, 3, 2, 3], atol=0.3)

    def test_gpus_per_task(self):
        self.make_job()
        self.call("srun -n 8 --gpus-per-task=1 ./mgsolve -c solver.conf --distribution scatter")
        self.assertEqual(self.expect_solved(ranks=8, nodes=4)["distribution"], "scatter")

    def test_one_task_may_run_the_program_twice(self):
        self.make_job()
        self.call("srun -n 1 sh -c", "./mgsolve --n 4 --batch 10 && ./mgsolve -c solver.conf")
        self.expect_solved(ranks=1, nodes=1)

    def test_a_mistake_is_printed_once(self):
        Path("bad.conf").write_text("n: 4\nbatch: 10\n!#3 thraeds: 2\n")
        printed = self.call("srun -N 2 -n 4 ./mgsolve -c bad.conf", status=2)
        self.assertEqual(printed.count("bad.conf:3: unknown key 'thraeds'"), 1, printed)


class WrongPlugin(SlurmCase):
    def test_tasks_that_cannot_meet_write_nothing(self):
        self.make_job()
        self.assertIn("--mpi=pmix", self.call("srun --mpi=none -n 8 ./mgsolve -c solver.conf", status=2))
        self.assertEqual(os.listdir("out"), [])

    def test_one_process_in_a_larger_allocation(self):
        self.make_job()
        self.call("salloc -n 8 ./mgsolve -c solver.conf")
        self.expect_solved(ranks=1, nodes=1)
        self.call("sbatch --wait -n 8 --wrap", "./mgsolve -c solver.conf")
        self.expect_solved(ranks=1, nodes=1)


class MockUnderSlurm(SlurmCase):
    def test_only_one_task_may_run(self):
        self.make_job()
        self.assertIn("MPI", self.call("srun -n 8 ./mgsolve -c solver.conf", status=2))
        self.assertEqual(os.listdir("out"), [])
        self.call("srun -n 1 ./mgsolve -c solver.conf --ranks 3")
        self.expect_solved(ranks=3, nodes=1)


class JobScripts(SlurmCase):
    cluster = ["/usr/bin/env", "LS_MPI=none", *SLURM]  # so that the scripts have to name a plugin

    def test_solve(self):
        self.make_job()
        self.call("sbatch --wait -N 2 -n 4 -c 2", PROJECT / "slurm/solve.sbatch", "./mgsolve", "-c", "solver.conf")
        self.expect_solved(ranks=4, nodes=2)

    def test_tasks_get_the_cpus_that_were_asked_for(self):
        for options, cpus in (("--exclusive", 8), ("--cpus-per-task=3", 3)):
            self.call(f"sbatch --wait -N 1 -n 1 {options} -o cpus{cpus}.log", PROJECT / "slurm/solve.sbatch",
                      "printenv", "SLURM_CPUS_ON_NODE")
            self.assertEqual(Path(f"cpus{cpus}.log").read_text(), f"{cpus}\n")

    def test_profile(self):
        self.call("sbatch --wait -n 2", PROJECT / "slurm/profile.sbatch", "./mgsolve", "--n=4", "--batch=1000")
        (folder,) = Path().glob("profile-*")
        self.assertEqual(json.loads((folder / "report.json").read_bytes())["solved"], 1000)
        self.assertTrue(json.loads((folder / "trace.json").read_bytes()))

    def test_tune_starts_one_task(self):
        # Tuning takes a real GPU, so echo stands in for the program.
        script = PROJECT / "slurm/tune.sbatch"
        self.call("sbatch --wait -N 2 --gpus=4 -o tune.log", script, "echo", "--n", "4,8")
        self.assertEqual(Path("tune.log").read_text(), "tune --n 4,8\n")


class Requeue(SlurmCase):
    tools = [*SlurmCase.tools, "pgrep"]

    def await_that(self, condition):
        deadline = time.monotonic() + 120
        while not condition():
            self.assertLess(time.monotonic(), deadline, "".join(log.read_text() for log in Path().glob("slurm-*.out")))
            time.sleep(0.1)

    def await_end(self):
        self.await_that(lambda: not self.call("squeue --noheader"))

    def submit(self):
        """Returns the id of a job that has taken a checkpoint, and that can end only if it is started again."""
        self.make_job()
        once = Path("solver.conf").read_text()
        Path("solver.conf").write_text(once + "repeat: 1e9\nverbose: 0\n")
        script = PROJECT / "slurm/solve.sbatch"
        job = self.call("sbatch --parsable -N 2 -n 2 --gpus=4", script, "./mgsolve", "-c", "solver.conf", "--no-resume")
        job = job.strip()
        journal = Path("out/x.npy.mgsolve.journal")
        self.await_that(lambda: journal.exists() and journal.stat().st_size > JOURNAL_OPENING_BYTES)
        Path("solver.conf").write_text(once)
        return job

    def test_the_warning_before_the_time_limit_requeues(self):
        job = self.submit()
        self.call("scancel --batch --signal=USR1", job)  # as --signal=B:USR1 does
        # Slurm would hold the job for two minutes. A start in the second of its end has its credential revoked.
        self.await_that(lambda: self.call("squeue --noheader --format=%T").strip() in ("PENDING", ""))
        self.call(f"scontrol update JobId={job} StartTime=now+2")
        self.await_end()
        self.assertRegex(Path(f"slurm-{job}.out").read_text(), r"(?s)stopped by SIGUSR1.*resume: +3001 of 3001")
        self.expect_solved(ranks=2, nodes=2, resumed=BATCH)

    def test_a_cancelled_job_stays_cancelled(self):
        self.call("scancel", self.submit())
        self.expect_ended_and_resumable()

    def test_a_killed_rank_ends_the_job(self):
        self.submit()
        # The private cluster has a process namespace of its own, so these are the job's ranks.
        ranks = self.call("pgrep -x mgsolve").split()
        self.assertEqual(len(ranks), 2)
        os.kill(int(ranks[1]), signal.SIGKILL)
        self.expect_ended_and_resumable()

    def expect_ended_and_resumable(self):
        self.await_end()
        self.assertFalse(Path("out/x.npy").exists())
        self.call("./mgsolve -c solver.conf")
        self.expect_solved(ranks=1, nodes=1, resumed=BATCH)


class Submission(Case):
    """The scripts' own decisions, with stand-ins for Slurm's commands."""

    def stand_in(self, name, body):
        Path(name).write_text(f"#!/bin/bash\n{body}\n")
        Path(name).chmod(0o755)

    def script(self, name, *arguments, restarts=0, status=0):
        path = f"PATH={Path.cwd()}:{os.environ['PATH']}"
        job = f"SLURM_JOB_ID=7 SLURM_JOB_NUM_NODES=1 SLURM_RESTART_COUNT={restarts}"
        return self.call(f"env -u SLURM_MPI_TYPE {job}", path,
                         "bash", PROJECT / "slurm" / name, *arguments, status=status)

    def test_which_ends_requeue(self):
        self.stand_in("scontrol", 'echo "$@"')
        # The script sets its trap just after it starts srun, so wait until it catches SIGUSR1, which is bit 9.
        warn = """until (($(sed -n 's/^SigCgt:./0x/p' /proc/$PPID/status) & 512)); do sleep 0.01; done
                  trap 'passed_on=1' USR1; kill -USR1 $PPID; until ((passed_on)); do sleep 0.01; done"""
        for warned, status, restarts, requeues in (
            (True, 4, 0, True), (True, 137, 0, True), (True, 143, 49, True), (True, 143, 50, False),
            (True, 0, 0, False), (True, 5, 0, False), (False, 4, 0, False), (False, 143, 0, False),
        ):
            self.stand_in("srun", f"[ $1 != --mpi=none ] || exit 0\n{warn if warned else ''}\nexit {status}")
            printed = self.script("solve.sbatch", "./mgsolve", restarts=restarts, status=status)
            self.assertEqual(printed, "requeue 7\n" if requeues else "", (warned, status, restarts))

    def test_the_sites_plugin_is_kept(self):
        self.stand_in("srun", 'echo "${SLURM_MPI_TYPE:-unset}"')
        for default, plugin in (("none", "pmix"), ("(null)", "pmix"), ("cray_shasta", "unset"), ("pmi2", "unset")):
            self.stand_in("scontrol", f"echo 'MpiDefault              = {default}'; echo 'MpiParams = (null)'")
            for name in ("solve", "serve", "profile", "strong", "weak"):
                self.assertEqual(self.script(f"{name}.sbatch", "1", "2", "3"), f"{plugin}\n", (name, default))

    def test_a_queued_job_keeps_its_place_in_the_folder(self):
        def sweep(nodes, status):
            return self.script("sweep", "weak", nodes, "10", "results", "--", "./mgsolve", status=status)

        self.stand_in("sbatch", '[[ $* != *--nodes=8* ]]')
        sweep("1,8", status=1)
        self.assertIn("weak-1.log' exists", sweep("2,1", status=2))
        self.assertIn("2 twice", sweep("2,2", status=2))
        self.assertEqual(os.listdir("results"), ["weak-1.log"])


class Launchers(Case):
    """Variables that other launchers set, on one process. MPI then starts alone, if it is started."""

    def refusal(self, variables, *options):
        return self.call(f"env {variables} ./mgsolve --n 4 --batch 10", *options, status=2)

    def test_mpi_is_started_under_crays_plugin(self):
        # Open MPI says so when it loads its components, and only MPI_Init does that.
        talkative = "OMPI_MCA_pml_base_verbose=10 SLURM_STEP_NUM_TASKS=2"
        if "Open MPI" not in self.call("./mgsolve --version"):
            self.skipTest("needs Open MPI")
        self.assertNotIn("pml", self.refusal(talkative))
        self.assertIn("pml", self.refusal(f"{talkative} PALS_RANKID=0"))

    def test_a_step_of_one_task_may_hold_another_launcher(self):
        # Without Open MPI's own count, its mpirun looks like any other PMIx launcher.
        self.call("env SLURM_STEP_NUM_TASKS=1 mpirun -n 2 env -u OMPI_COMM_WORLD_SIZE ./mgsolve --n 4 --batch 10"
                  " --report report.json")
        self.assertEqual(json.loads(Path("report.json").read_bytes())["ranks"], 2)


class Sweep(SlurmCase):
    def test_from_submission_to_plot(self):
        folder = Path("100%j \"résults\"")
        for kind in ("strong", "weak"):
            self.call("", PROJECT / "slurm/sweep", kind, "1,2,4", "1e4", folder, "--ntasks-per-node=1", "--",
                      "./mgsolve", "--n", "8")
        while self.call("squeue --noheader"):  # the private cluster's time limit ends a wait that is too long
            time.sleep(0.2)
        for log in folder.glob("*.log"):
            self.assertTrue(log.with_suffix(".json").exists(), f"{log.name} has no report:\n{log.read_text()}")
        self.call("", sys.executable, PROJECT / "slurm/scaling-report", folder)
        with open(folder / "scaling.csv", newline="") as file:
            runs = [(row["series"], int(row["nodes"]), int(row["batch"])) for row in csv.DictReader(file)]
        self.assertEqual(runs, [("strong", nodes, 10000) for nodes in (1, 2, 4)]
                         + [("weak", nodes, 10000 * nodes) for nodes in (1, 2, 4)])
        self.assertEqual(len(list(folder.glob("*.log"))), 6)
        self.assertTrue((folder / "scaling.png").read_bytes().startswith(b"\x89PNG"))
        again = self.call("", PROJECT / "slurm/sweep", "weak", "4", "10", folder, "--", "./mgsolve", status=2)
        self.assertIn("weak-4.json' exists", again)


class ScalingReport(Case):
    def write(self, name, ranks, rate, n=8, gpu=None, backend="cuda"):
        Path(name).write_text(json.dumps({
            "nodes": ranks // 2, "ranks": ranks, "dtype": "float64", "n": n, "nrhs": 1, "batch": 600,
            "seconds": 600 / rate, "systems_per_second": rate,
            "per_rank": [{"gpu_uuid": gpu or f"GPU-{rank}", "backend": backend} for rank in range(ranks)],
        }))

    def report(self, status=0):
        return self.call("", sys.executable, PROJECT / "slurm/scaling-report", ".", "--no-plot", status=status)

    def test_figures(self):
        self.write("strong-1.json", ranks=2, rate=100)
        self.write("strong-2.json", ranks=4, rate=150, gpu="GPU-0")
        self.write("strong-10.json", ranks=20, rate=600)
        Path("strong-4.log").touch()
        printed = self.report()
        self.assertRegex(printed, r"1\.50 +75\.0% +cuda +ranks share a GPU.*\n.* 6\.00 +60\.0% +cuda\n")
        self.assertIn("strong-4.log' has no report", printed)
        with open("scaling.csv", newline="") as file:
            self.assertEqual([float(row["efficiency"]) for row in csv.DictReader(file)], [1, 0.75, 0.6])

    def test_another_backend_is_marked(self):
        self.write("strong-1.json", ranks=2, rate=100)
        self.write("strong-2.json", ranks=4, rate=10, backend="cpu")
        self.assertRegex(self.report(), r"cuda\n.* cpu .*not a scaling result")

    def test_bad_folders(self):
        self.assertIn("no reports", self.report(status=2))
        self.write("weak-1.json", ranks=2, rate=100)
        self.write("weak-2.json", ranks=4, rate=100, n=9)
        self.assertIn("do not compare", self.report(status=2))
        Path("weak-2.json").write_text("{}")
        self.assertIn("weak-2.json' is not a report", self.report(status=2))


class Topo(Case):
    def plan(self, *options, machine=PROJECT / "tests/topo/two-sockets.xml"):
        return self.call("./mgsolve topo --ranks 2 --topology", machine, *options)

    def test_selectors_meet_the_described_host(self):
        Path("node.conf").write_text("!Ngpu07 mpi_core: 0\n!L1 feeder_core: 5\n")
        printed = self.plan("-c", "node.conf")
        for line in ("mpi_core of rank 0: 0", "feeder_core of rank 1: 5", "on gpu07, of those that rank 0 sees"):
            self.assertIn(line, printed)

    def test_a_gpu_that_the_job_would_not_take(self):
        self.assertIn("0000:1a:00.0", self.plan())
        self.assertNotIn("0000:1a:00.0", self.plan("--gpu-ratio=0"))

    def test_a_machine_without_the_gpu_that_the_backend_needs(self):
        Path("bare.xml").write_text((PROJECT / "tests/topo/two-sockets.xml").read_text().replace("10de", "1002"))
        self.assertIn("would refuse a job", self.plan("--backend=cuda", machine="bare.xml"))
        self.assertNotIn("no GPU", self.plan("--backend=cpu", machine="bare.xml"))


class Hosts(Case):
    cluster = [PROJECT / "scripts/netns-hosts", "3"]
    tools = ["ip", "mpirun"]

    def solve(self, elsewhere, *options, status=0):
        """Runs 6 ranks. Those on hosts other than the first run `elsewhere` first, with mounts of their own."""
        script = f'if [ "$(uname -n)" != h1 ]; then {elsewhere} || exit 99; fi; exec "$@"'
        return self.call("mpirun -n 6 unshare --mount sh -c", script, "sh", "./mgsolve", "-c", "solver.conf", *options,
                         status=status)

    def expect_distribution(self, distribution):
        report = self.expect_solved(ranks=6, nodes=3)
        self.assertEqual(report["distribution"], distribution)
        return report

    def test_shared_files_are_read_directly(self):
        self.make_job()
        self.solve("true")
        self.expect_distribution("direct")
        self.solve("true", "--schedule=static")
        ranks = self.expect_distribution("direct")["per_rank"]
        self.assertEqual({rank["host"] for rank in ranks if rank["systems"]}, {"h1", "h2", "h3"})

    def test_input_that_only_one_host_sees(self):
        self.make_job()
        self.solve("mount -t tmpfs tmpfs in && mount --bind /dev/null solver.conf", "--schedule=static")
        self.assertTrue(all(rank["systems"] for rank in self.expect_distribution("scatter")["per_rank"]))
        printed = self.solve("mount -t tmpfs tmpfs in", "--distribution=direct", status=2)
        self.assertEqual(printed.count("A.npy"), 1, printed)
        self.assertIn("h2", printed)
        self.assertEqual(os.listdir("out"), [])

    def test_each_host_decides_for_itself(self):
        self.make_job()
        self.solve("case $(uname -n) in h2) mount -t tmpfs tmpfs in;; *) mount -t tmpfs tmpfs out;; esac")
        ranks = self.expect_distribution("scatter")["per_rank"]
        self.assertEqual({(rank["host"], rank["reads_input"], rank["writes_output"]) for rank in ranks},
                         {("h1", True, True), ("h2", False, True), ("h3", True, False)})
        self.assertTrue(all(rank["systems"] for rank in ranks))
        self.assertEqual(ranks[1]["messages"], 0)

    def test_local_files_that_no_other_rank_sees(self):
        self.make_job()
        script = """r=$OMPI_COMM_WORLD_RANK; mount -t tmpfs tmpfs out && cp in/A.npy out/A.$r.npy && "$@" &&
                    cmp out/x.$r.npy x.npy && cmp out/status.$r.npy status.npy"""
        self.call("mpirun -n 6 unshare --mount sh -c", script, "sh", "./mgsolve", "-c", "solver.conf",
                  "--distribution=local", "-A", "out/A.{rank}.npy", "-o", "out/x.{rank}.npy",
                  "--status=out/status.{rank}.npy", "--report=report.json")
        report = json.loads(Path("report.json").read_bytes())
        self.assertEqual((report["nodes"], report["batch"], report["singular"]), (3, 6 * BATCH, 6))

    def test_other_input_under_the_same_name(self):
        self.make_job()
        np.save("older.npy", 2 * np.load("in/A.npy"))
        self.solve("mount --bind older.npy in/A.npy", "--schedule=static")
        self.expect_distribution("scatter")

    def test_an_output_folder_that_only_one_host_sees(self):
        self.make_job()
        self.solve("mount -t tmpfs tmpfs out", "--schedule=static")
        self.expect_distribution("scatter")


def reason_to_skip(case):
    if os.geteuid() != 0:
        return "a private cluster needs root"
    for tool in ["unshare", *case.tools]:
        if not shutil.which(tool):
            return f"{tool} is not installed"
    if subprocess.run(["unshare", "--net", "--uts", "--pid", "--fork", "--mount-proc", "true"]).returncode:
        return "namespaces are not allowed here"
    return None


def main():
    case = globals()[sys.argv[2]]
    if case.cluster and sys.argv[3:] != ["--inside"]:
        if reason := reason_to_skip(case):
            print("skipped:", reason)
            sys.exit(SKIPPED)
        # A job that runs the tests must not lend its allocation to the private cluster.
        clean = {name: value for name, value in os.environ.items() if not name.startswith(("SLURM_", "PMIX_"))}
        os.execve(case.cluster[0], [*case.cluster, sys.executable, *sys.argv, "--inside"], clean)
    unittest.main(argv=[sys.argv[0], "--verbose", sys.argv[2]])


if __name__ == "__main__":
    main()
