"""The service and its clients as a user runs them: service_test.py PROGRAM CLASS"""

import fcntl
import json
import os
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PROGRAM = str(Path(sys.argv[1]).resolve())
PROJECT = Path(__file__).resolve().parents[2]
SKIPPED = 77
SMALL = "--n 4 --batch 100"
ENDLESS = "--n 200 --batch 4000000 --threads 1 --status endless.npy --checkpoint-interval 0.05"
CHECKPOINT = Path("endless.npy.mgsolve.journal")
PIPES = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


class Case(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        os.chdir(scratch.name)
        Path("elsewhere").mkdir()
        self.spool = Path("spool").resolve()

    def start(self, command, options="", *more, launcher=(), **settings):
        """`options` is split at spaces."""
        words = [*launcher, PROGRAM, command, self.spool, *options.split(), *more]
        process = subprocess.Popen(words, **{**PIPES, **settings})
        self.addCleanup(self.dismiss, process)
        return process

    def dismiss(self, process):
        if process.returncode is None:
            process.terminate()
            process.communicate()

    def finish(self, process, status=0):
        out, err = process.communicate(timeout=120)
        self.assertEqual(process.returncode, status, f"{process.args}:\n{out}{err}")
        return subprocess.CompletedProcess(process.args, status, out, err)

    def call(self, command, options="", *more, status=0, **settings):
        return self.finish(self.start(command, options, *more, **settings), status)

    def serve(self, options="--ranks 2", **settings):
        service = self.start("serve", "--backend cpu " + options, cwd="elsewhere", **settings)
        for line in service.stdout:
            if "is serving" in line:
                return service
        self.fail(service.communicate())

    def stop(self, service):
        self.assertIn("has stopped", self.call("stop").stdout)
        return self.finish(service)

    def kill(self, service):
        service.kill()
        self.finish(service, -signal.SIGKILL)

    def submit(self, options, *more, **settings):
        return int(self.call("submit", options, *more, **settings).stdout)

    def jobs(self):
        """{id: "state exit"}"""
        rows = [line.split() for line in self.call("jobs").stdout.splitlines()[1:]]
        return {int(row[0]): f"{row[1]} {row[2]}" for row in rows}

    def log(self, job):
        path = self.spool / f"jobs/{job}/log"
        return path.read_text() if path.exists() else ""

    def report(self, job):
        return json.loads((self.spool / f"jobs/{job}/report.json").read_text())

    def until(self, holds):
        deadline = time.monotonic() + 120
        while not holds():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.01)

    def until_saved(self):
        """Until the endless job has recorded some work."""
        self.until(CHECKPOINT.exists)
        for _ in range(3):
            size = CHECKPOINT.stat().st_size
            self.until(lambda size=size: CHECKPOINT.stat().st_size > size)

    def direct(self, options, *more):
        subprocess.run([PROGRAM, *options.split(), *more], check=True, **PIPES)


class Jobs(Case):
    def test_a_job_gives_the_bytes_of_a_direct_run_whatever_its_names(self):
        folder = Path('my "100%s"\n é')
        folder.mkdir()
        a, x = "A 'é' %n\n.npy", 'x\\ "%d".npy'
        self.direct("generate --n 7 --batch 3001 -A", folder / a, "-b", folder / "b.npy")
        self.direct("--backend cpu -o x.npy -A", folder / a, "-b", folder / "b.npy")
        service = self.serve()
        done = self.call("submit", "--wait -b b.npy -A", a, "-o", x, cwd=folder)
        self.assertEqual(done.stdout, "1\n")
        self.assertEqual(done.stderr, self.log(1))
        self.assertIn("3001 solved", done.stderr)
        self.assertEqual((folder / x).read_bytes(), Path("x.npy").read_bytes())
        self.assertEqual(self.report(1)["config"]["solution"], str(folder.resolve() / x))
        self.assertEqual((self.report(1)["ranks"], self.jobs()), (2, {1: "done 0"}))
        self.assertNotIn("solved", self.stop(service).stdout)
        self.assertEqual(os.listdir("elsewhere"), [])

    def test_options_are_layered_as_they_were_at_submission(self):
        Path("job.conf").write_text("n: 3\nbatch: 10\nseed: 1\nnrhs: 2\n!#0 weight: 3\n!#0 threads: 3\n")
        environment = {**os.environ, "MGSOLVE_SEED": "2", "MGSOLVE_BATCH": "20", "MGSOLVE_THREADS": "2"}
        self.submit("-c job.conf --batch 30 --cache-dir cache", env=environment)
        Path("job.conf").write_text("not a configuration")
        self.serve("--chunk 8K --threads 1 --tolerance 5", env={**os.environ, "MGSOLVE_NRHS": "9"})
        self.submit(SMALL + " --wait --report own.json")
        expected = {"n": 3, "batch": 30, "seed": 2, "nrhs": 2, "weight": 3, "threads": 2, "chunk": 8192}
        expected |= {"tolerance": 16, "cache_dir": str(Path("cache").resolve())}
        self.assertEqual({key: self.report(1)["config"][key] for key in expected}, expected)
        self.assertEqual(json.loads(Path("own.json").read_text())["nrhs"], 1)

    def test_placement_stays_the_services_and_every_rank_logs_to_the_job(self):
        service = self.serve()
        self.submit(SMALL + " --wait --cores 2000 --ranks 5")
        self.assertIn("placement keys are ignored", self.log(1))
        self.assertEqual((self.report(1)["ranks"], self.report(1)["config"]["cores"]), (2, ""))
        self.submit(SMALL + " --wait --verbose 2")
        self.assertNotIn("ignored", self.log(2))
        self.assertIn("rank 1: took the engine of an earlier job", self.log(2))
        self.assertNotIn("rank 1", self.stop(service).stdout)

    def test_a_bad_job_is_refused_at_once(self):
        self.direct("generate --n 3 --batch 5 -A A.npy -b b.npy")
        Path("short.npy").write_bytes(Path("A.npy").read_bytes()[:-8])
        Path("bad.conf").write_text("n: 3\n!#7 thread: 2\n")
        for options, cause in {
            "": "there is no input",
            "--n 0 --batch 1": "--n",
            "-c bad.conf": "bad.conf:2",
            "-c absent.conf": "absent.conf",
            "-A short.npy -b b.npy": "truncated",
            "-A A.npy -b absent.npy": "absent.npy",
            "-A A.npy -b b.npy -o b.npy": "would overwrite",
            "-A A.npy -b b.npy -o absent/x.npy": "folder does not exist",
        }.items():
            refusal = self.call("submit", options, status=2)
            self.assertIn(cause, refusal.stderr)
            self.assertEqual(refusal.stdout, "")
        self.assertIn("not queued", self.call("submit", SMALL + " --dry-run").stdout)
        self.assertIn("batch: 100", self.call("submit", SMALL + " --print-config").stdout)
        self.assertFalse(self.spool.exists())

    def test_a_job_that_goes_bad_later_fails_alone(self):
        self.direct("generate --n 3 --batch 5 -A A.npy -b b.npy")
        for options in ("-A A.npy -b b.npy", SMALL, SMALL, SMALL + " --backend cuda"):
            self.submit(options)
        Path("A.npy").unlink()
        cut, newer = self.spool / "queue/2", self.spool / "queue/3"
        cut.write_bytes(cut.read_bytes()[:-1])
        newer.write_bytes(newer.read_bytes().replace(b"format 2", b"format 3"))
        self.serve()
        self.submit(SMALL + " --wait --tolerance 0", status=5)
        self.assertIn("no GPU", self.call("submit", SMALL + " --wait --backend cuda", status=2).stderr)
        self.submit(SMALL + " --wait")
        self.assertEqual(list(self.jobs().values()), ["failed 2"] * 4 + ["done 5", "failed 2", "done 0"])
        for job, cause in enumerate(("A.npy", "damaged", "not in format 1", "no GPU"), 1):
            self.assertIn(cause, self.log(job))

    def test_concurrent_clients_get_their_own_ids_and_are_served_in_order(self):
        def submit(batch):
            return self.submit(f"--n {batch % 11 + 1} --batch {batch}" + " --wait" * (batch > 16))

        with ThreadPoolExecutor(8) as clients:
            ids = list(clients.map(submit, range(1, 17)))  # they also race to make the spool
            service = self.serve()
            ids += clients.map(submit, range(17, 49))
        self.assertEqual(sorted(ids), list(range(1, 49)))
        self.assertEqual([self.report(job)["solved"] for job in ids], list(range(1, 49)))
        ends = [line for line in self.stop(service).stdout.splitlines() if "done" in line]
        self.assertEqual(ends, [f"job {job}: done, exit status 0" for job in range(1, 49)])

    def test_ids_are_not_reused(self):
        self.serve()
        self.submit(SMALL + " --wait")
        (self.spool / "counter").write_text("")
        self.assertEqual(self.submit(SMALL + " --wait"), 2)
        self.call("stop")
        subprocess.run(["rm", "-r", *self.spool.glob("jobs/*")], check=True)
        self.assertEqual((self.submit(SMALL), self.jobs()), (3, {3: "queued -"}))

    def test_a_job_whose_folder_is_removed_at_its_end_runs_once(self):
        service = self.serve()
        for job in range(1, 26):
            self.submit(SMALL + " --wait")
            shutil.rmtree(self.spool / f"jobs/{job}")
        self.assertEqual(self.stop(service).stdout.count(": running"), 25)
        self.assertEqual(os.listdir(self.spool / "jobs"), [])

    def test_a_job_has_not_ended_while_it_is_in_the_queue(self):
        self.submit(SMALL + " -o never.npy")
        (self.spool / "jobs/1").mkdir(0o700)
        (self.spool / "jobs/1/state").write_text("done 0 0\n")
        self.assertEqual(self.jobs(), {1: "interrupted -"})
        self.serve()
        self.until(lambda: self.jobs() == {1: "done 0"})
        self.assertFalse(Path("never.npy").exists())

    def test_outputs_get_the_clients_umask(self):
        self.serve(umask=0o022)
        for mask in (0o077, 0o002):
            self.submit(f"{SMALL} --wait -o {mask}.npy --report {mask}.json", umask=mask)
            self.assertEqual([path.stat().st_mode & 0o777 for path in Path().glob(f"{mask}.*")], [0o666 & ~mask] * 2)


class Control(Case):
    def test_a_cancel_outlasts_the_jobs_folder(self):
        self.submit(SMALL + " -o never.npy")
        self.call("cancel", "1")
        shutil.rmtree(self.spool / "jobs/1", ignore_errors=True)
        self.serve()
        self.submit(ENDLESS)
        self.until_saved()
        shutil.rmtree(self.spool / "jobs")
        (self.spool / "jobs").mkdir(0o700)
        self.call("cancel", "2")
        self.submit(SMALL + " --wait")
        self.assertEqual(sorted(os.listdir()), ["elsewhere", "spool"])
        self.assertEqual(os.listdir(self.spool / "queue"), [])

    def test_a_late_cancel_spares_another_jobs_checkpoint(self):
        service = self.serve()
        self.submit(ENDLESS)
        self.until_saved()
        self.stop(service)
        self.call("cancel", "1")
        for path in Path().glob("endless.*"):
            path.unlink()
        other = subprocess.Popen([PROGRAM, *ENDLESS.split(), "--backend", "cpu", "--seed", "5"], **PIPES)
        self.addCleanup(self.dismiss, other)
        self.until_saved()
        other.send_signal(signal.SIGUSR1)
        self.finish(other, 4)
        self.serve()
        self.submit(SMALL + " --wait")
        self.assertEqual(len(list(Path().glob("endless.*"))), 2)

    def test_a_late_cancel_removes_a_checkpoint_in_the_spool(self):
        journal = self.spool / "jobs/1/report.json.mgsolve.journal"
        service = self.serve()
        self.submit(ENDLESS + " --status=")
        self.until(lambda: journal.exists() and journal.stat().st_size > 400)
        self.stop(service)
        self.call("cancel", "1")
        self.serve()
        self.submit(SMALL + " --wait")
        self.assertEqual(sorted(os.listdir(journal.parent)), ["job", "log", "state"])

    def test_cancel(self):
        self.submit(SMALL + " -o never.npy")
        self.call("cancel", "1")
        self.serve()
        waiter = self.start("submit", ENDLESS + " --wait")
        self.until_saved()
        self.submit(SMALL + " -o never.npy")
        self.call("cancel", "3")
        self.assertEqual(self.jobs(), {1: "cancelled 4", 2: "running -", 3: "cancelled 4"})
        self.call("cancel", "2")
        self.assertIn("job 2 was cancelled", self.finish(waiter, 4).stderr)
        self.submit(SMALL + " --wait")
        self.assertEqual(list(self.jobs().values()), ["cancelled 4"] * 3 + ["done 0"])
        self.assertEqual(sorted(os.listdir()), ["elsewhere", "spool"])
        for job, cause in {"4": "already ended", "5": "no job 5", "../1": "not a job's id", "": "usage"}.items():
            self.assertIn(cause, self.call("cancel", job, status=2).stderr)

    def test_stops_and_signals_leave_the_job_resumable(self):
        self.submit(ENDLESS)
        self.submit(SMALL)
        for starts, number in enumerate((None, signal.SIGUSR1, signal.SIGTERM, signal.SIGINT)):
            service = self.serve()
            self.until(lambda starts=starts: self.log(1).count("resume:") == starts)
            self.until_saved()
            if number:
                service.send_signal(number)
                self.assertIn(number.name, self.finish(service, 4).stderr)
            else:
                self.stop(service)
            self.assertEqual(self.jobs(), {1: "stopped -", 2: "queued -"})
        self.call("cancel", "1")
        service = self.serve()
        self.until(lambda: self.jobs()[2] == "done 0")
        self.assertFalse(CHECKPOINT.exists())
        service.terminate()
        self.finish(service, 4)
        self.assertIn("no service is running", self.call("stop").stdout)

    def test_a_crashed_job_is_resumed_and_at_last_set_aside(self):
        self.submit(ENDLESS)
        self.submit(SMALL)
        for crashes in range(3):
            service = self.serve()
            self.until(lambda crashes=crashes: self.log(1).count("resume:") == crashes)
            self.until_saved()
            self.kill(service)
            self.assertEqual(self.jobs(), {1: "interrupted -", 2: "queued -"})
        self.serve()
        self.submit(SMALL + " --wait")
        self.assertEqual(self.jobs(), {1: "set-aside 3", 2: "done 0", 3: "done 0"})
        self.assertIn("died 3 times", self.log(1))
        self.assertTrue(CHECKPOINT.exists())

    def test_a_waiting_client_outlasts_a_crash(self):
        job = "--n 48 --batch 20000 --threads 1 --checkpoint-interval 0.01"
        self.direct(job + " --backend cpu -o direct.npy")
        service = self.serve()
        waiter = self.start("submit", job + " --wait -o x.npy")
        self.until(lambda: "problem:" in self.log(1))
        self.kill(service)
        self.serve("--ranks 3")
        self.finish(waiter)
        self.assertEqual(Path("x.npy").read_bytes(), Path("direct.npy").read_bytes())

    def test_a_waiting_client_says_when_there_is_no_service(self):
        waiters = []
        for end, status, cause in ((None, 3, "no service"), (self.kill, 3, "died"), (self.stop, 4, "no service")):
            self.spool = Path(f"spool-{len(waiters)}").resolve()
            service = self.serve() if end else None
            waiters.append((self.start("submit", "--wait --n 200 --batch 1e9 --threads 1"), status, cause))
            if end:
                self.until(lambda: "problem:" in self.log(1))
                end(service)
        for waiter, status, cause in waiters:
            message = self.finish(waiter, status).stderr.splitlines()[-1]
            self.assertIn(cause, message)
            self.assertIn("job 1 stays in the queue", message)


class Spool(Case):
    COMMANDS = (("serve", ""), ("submit", SMALL), ("jobs", ""), ("cancel", "1"), ("stop", ""))

    def expect_refused(self, cause):
        for command, options in self.COMMANDS:
            self.assertIn(cause, self.call(command, options, status=2).stderr)

    def test_a_second_service_is_refused(self):
        service = self.serve()
        self.assertIn(f"(process {service.pid} on", self.call("serve", status=2).stderr)
        self.submit(SMALL + " --wait")

    def test_the_lock_of_a_dead_one_is_waited_for(self):
        self.submit(SMALL)
        with open(self.spool / "service", "w") as held:
            fcntl.fcntl(held, fcntl.F_OFD_SETLK, struct.pack("hhqqq", fcntl.F_WRLCK, 0, 0, 0, 0))
            service = self.start("serve", "--backend cpu")
            self.assertIn("no sign of life", service.stdout.readline())
        self.until(lambda: self.jobs() == {1: "done 0"})

    def test_it_is_private_whatever_the_umask(self):
        self.submit(SMALL, umask=0)
        for path in (self.spool, *self.spool.rglob("*")):
            self.assertEqual(path.stat().st_mode & 0o077, 0, path)

    def test_one_that_others_can_write_to_is_refused(self):
        self.submit(SMALL)
        for path, mode in ((self.spool, 0o770), (self.spool, 0o1707), (self.spool / "queue", 0o702)):
            path.chmod(mode)
            self.expect_refused("others can write")
            path.chmod(0o700)

    @unittest.skipUnless(os.geteuid() == 0, "only root can give a folder away")
    def test_another_users_is_refused(self):
        self.submit(SMALL)
        os.chown(self.spool, 1, 1)
        self.expect_refused("another user")

    def test_another_format_is_refused(self):
        self.submit(SMALL)
        (self.spool / "format").write_text("mgsolve spool, format 2\n")
        self.expect_refused("not in format 1")

    def test_only_serve_and_submit_make_one(self):
        self.spool.mkdir(0o755)
        for command, options in self.COMMANDS[2:]:
            self.assertIn("not a spool", self.call(command, options, status=2).stderr)
        self.assertEqual(os.listdir(self.spool), [])

    def test_a_folder_with_other_files_is_refused_and_left_alone(self):
        self.spool.mkdir(0o700)
        for name in ("service", "counter"):
            (self.spool / name).write_text("precious")
        for command, options in self.COMMANDS[:2]:
            self.assertIn("neither empty nor a spool", self.call(command, options, status=2).stderr)
        self.assertEqual([path.read_text() for path in self.spool.iterdir()], ["precious"] * 2)

    def test_every_command_has_help_and_needs_its_spool(self):
        for command, _ in self.COMMANDS:
            self.assertIn(f"mgsolve {command} SPOOL", self.call(command, "--help").stdout)
            bare = subprocess.run([PROGRAM, command], **PIPES)
            self.assertEqual((bare.returncode, f"mgsolve {command} SPOOL" in bare.stderr), (2, True))


class Mpirun(Case):
    def test_processes_as_ranks(self):
        environment = {**os.environ, "OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
        environment |= {"OMPI_MCA_rmaps_base_oversubscribe": "1", "OMPI_MCA_btl_vader_single_copy_mechanism": "none"}
        self.direct("generate --n 7 --batch 3001 -A A.npy -b b.npy")
        self.direct("--backend cpu -A A.npy -b b.npy -o direct.npy")
        service = self.serve("", launcher=["mpirun", "-n", "3"], env=environment)
        for distribution in ("direct", "scatter"):
            how = f"--distribution {distribution} --ranks-per-leader {1 if distribution == 'scatter' else 'auto'}"
            job = self.submit(f"--wait -A A.npy -b b.npy --chunk 16K {how} -o", distribution)
            self.assertEqual(Path(distribution).read_bytes(), Path("direct.npy").read_bytes())
            self.assertEqual(self.report(job)["ranks"], 3)
        self.submit(ENDLESS)
        self.until_saved()
        self.stop(service)
        self.assertEqual(self.jobs()[3], "stopped -")

        self.call("cancel", "3")
        noting = ["sh", "-c", 'echo $$ > "pid-$OMPI_COMM_WORLD_RANK"; exec "$@"', "sh"]
        service = self.serve("", launcher=["mpirun", "-n", "3", *noting], env=environment)
        os.kill(int(Path("elsewhere/pid-2").read_text()), signal.SIGUSR1)
        self.assertRegex(self.finish(service, 4).stderr, "rank 2 on .*stopped by SIGUSR1")


class Slurm(Case):
    """Runs inside scripts/local-slurm."""

    def test_the_job_script_starts_a_crashed_service_again(self):
        self.submit(ENDLESS)
        script = ["sbatch", "-N2", "-n2", "-o", "service.log", PROJECT / "slurm/serve.sbatch"]
        subprocess.run([*script, PROGRAM, self.spool, "--backend", "cpu"], check=True, **PIPES)
        self.until_saved()
        os.kill(int((self.spool / "service").read_text().split()[1]), signal.SIGKILL)
        self.until(lambda: "resume:" in self.log(1))
        self.call("cancel", "1")
        self.assertEqual(self.report(self.submit(SMALL + " --wait"))["ranks"], 2)
        self.call("stop")
        self.until(lambda: not subprocess.run(["squeue", "--noheader"], check=True, **PIPES).stdout)
        self.assertEqual(Path("service.log").read_text().count("is serving"), 2)


def enter_private_slurm():
    missing = [tool for tool in ("unshare", "slurmctld", "slurmd", "sbatch", "munged", "ip") if not shutil.which(tool)]
    if missing or subprocess.run(["unshare", "--net", "--uts", "--pid", "--fork", "--mount-proc", "true"]).returncode:
        print("skipped: a private Slurm needs root, namespaces and its programs; missing:", *missing)
        sys.exit(SKIPPED)
    cluster = PROJECT / "scripts/local-slurm"
    clean = {name: value for name, value in os.environ.items() if not name.startswith(("SLURM_", "PMIX_"))}
    os.execve(cluster, [cluster, sys.executable, *sys.argv, "--inside"], {**clean, "LS_NODES": "2"})


if __name__ == "__main__":
    if sys.argv[2:] == ["Slurm"]:
        enter_private_slurm()
    unittest.main(argv=[sys.argv[0], "-v", sys.argv[2]])
