"""Real signals, kills and full disks: program_test.py PROGRAM CLASS"""

import os
import re
import signal
import struct
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "job"))
from program import HAS_MPI, OUTPUTS, PROGRAM, PROJECT, Case, launcher, main

JOB = ("--n", "16", "--batch", "60000", "--backend", "cpu", "--tolerance", "0.02", "--allow-flagged", *OUTPUTS)
TOTALS = ("solved", "inaccurate", "first_flagged", "max_scaled_residual")
OPENING_BYTES = 160


class Interrupted(Case):
    job = JOB

    def setUp(self):
        super().setUp()
        self.call(*self.job)
        self.expected = self.results()
        for path in Path().iterdir():
            path.unlink()

    def results(self):
        return self.outputs(), [self.report()[key] for key in TOTALS]

    def start(self, ranks, *more, hangup=signal.SIG_DFL):
        """Returns a job that would never end, once it has taken a checkpoint."""
        before, after = launcher(ranks)
        command = [*before, PROGRAM, *self.job, "--repeat=1e9", "--checkpoint-interval=0", "--verbose=0", *more, *after]
        own = signal.signal(signal.SIGHUP, hangup)
        job = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        signal.signal(signal.SIGHUP, own)
        self.addCleanup(job.communicate)
        self.addCleanup(job.terminate)
        journal = Path("x.npy.mgsolve.journal")
        while not journal.exists() or journal.stat().st_size <= OPENING_BYTES:
            self.assertIsNone(job.poll())
            time.sleep(0.002)
        return job

    def expect_stopped(self, job, cause):
        text = job.communicate(timeout=100)[0]
        self.assertEqual(job.returncode, 4, text)
        self.assertEqual(text.count("mgsolve: "), 1, text)
        saved = re.search(rf"mgsolve: rank \d+ on \S+: stopped by {cause}; (\d+) of 60000 systems are saved", text)
        self.assertTrue(saved, text)
        self.assertFalse(Path("x.npy").exists())
        with self.assertRaises(ValueError):
            np.load("x.npy.mgsolve.partial")
        self.expect_resumed()
        self.assertEqual(self.report()["resumed"], int(saved[1]))

    def expect_resumed(self):
        self.call(*self.job)
        self.assertTrue(self.results() == self.expected)
        self.assertGreater(self.report()["resumed"], 0)
        self.assertEqual(sorted(os.listdir()), ["report.json", "status.npy", "x.npy"])
        Path("x.npy").unlink()


class Rcond(Interrupted):
    job = (*JOB, "--operation", "rcond")

    def test_it_resumes(self):
        job = self.start(1)
        job.terminate()
        self.assertEqual(job.wait(), 4)
        self.expect_resumed()


class Cholesky(Interrupted):
    job = (*JOB, "--operation", "cholesky_solve")

    def test_it_resumes_with_the_same_triangle_only(self):
        job = self.start(1)
        job.terminate()
        self.assertEqual(job.wait(), 4)
        self.assertIn("triangle has changed", self.call(*self.job, "--triangle", "upper", status=2))
        self.expect_resumed()


class LeastSquares(Interrupted):
    job = (*JOB, "--operation", "least_squares", "--n", "3", "--m", "40", "--damp", "0.5")

    def test_it_resumes_with_the_same_damp_only(self):
        job = self.start(1)
        job.terminate()
        self.assertEqual(job.wait(), 4)
        self.assertIn("damp has changed", self.call(*self.job, "--damp", "0.25", status=2))
        self.expect_resumed()


class Signals(Interrupted):
    def test_each_signal_stops_a_lone_process(self):
        for number in (signal.SIGUSR1, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            job = self.start(ranks=1)
            job.send_signal(number)
            self.expect_stopped(job, number.name)

    def test_under_nohup_a_hangup_stays_ignored(self):
        job = self.start(ranks=1, hangup=signal.SIG_IGN)
        ignored = re.search(r"SigIgn:\s*(\w+)", Path(f"/proc/{job.pid}/status").read_text())
        self.assertTrue(int(ignored[1], 16) & 1 << signal.SIGHUP - 1)

    def test_the_launcher_passes_usr1_on(self):
        job = self.start(ranks=3)
        job.send_signal(signal.SIGUSR1)
        self.expect_stopped(job, "SIGUSR1")

    def test_term_to_the_launcher_which_leaves_one_second(self):
        job = self.start(ranks=2)
        job.terminate()
        job.communicate(timeout=100)
        self.expect_resumed()

    def test_one_rank_stops_all(self):
        job = self.start(ranks=3)
        last = int(Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()[-1]) if HAS_MPI else job.pid
        os.kill(last, signal.SIGTERM)
        self.expect_stopped(job, "SIGTERM")


class Kills(Interrupted):
    def test_a_killed_leader_ends_the_job(self):
        job = self.start(4, "--ranks-per-leader=2")
        ranks = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()
        os.kill(int(ranks[2]) if HAS_MPI else job.pid, signal.SIGKILL)
        job.communicate(timeout=100)
        self.assertNotEqual(job.returncode, 0)
        self.expect_resumed()

    def test_a_short_soak(self):
        done = subprocess.run([PROJECT / "scripts/soak", PROGRAM, "--kills=12"], capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)


class Rivals(Interrupted):
    def test_a_second_job_is_refused_and_disturbs_nothing(self):
        job = self.start(ranks=1)
        for words in (("-o", "x.npy", "--no-resume"), ("-o", "other.npy", "--status", "status.npy")):
            self.assertIn("another job is writing", self.call("--n=3", "--batch=5", *words, status=2))
        job.send_signal(signal.SIGUSR1)
        self.expect_stopped(job, "SIGUSR1")


class Access(Interrupted):
    def test_outputs_are_as_private_as_the_files_they_replace(self):
        groups = [4321] if os.geteuid() == 0 else [group for group in os.getgroups() if group != os.getegid()]
        group = groups[0] if groups else os.getegid()
        for name in ("x.npy", "status.npy"):
            Path(name).write_text("older")
        job = self.start(ranks=1)
        job.terminate()
        job.communicate(timeout=100)
        Path("x.npy").chmod(0o600)
        Path("status.npy").chmod(0o640)
        os.chown("status.npy", -1, group)
        self.call(*JOB)
        self.assertGreater(self.report()["resumed"], 0)
        self.assertEqual([os.stat(name).st_mode & 0o777 for name in ("x.npy", "status.npy")], [0o600, 0o640])
        self.assertEqual(os.stat("status.npy").st_gid, group)

    def test_an_access_list_is_kept(self):
        name, anybody = "system.posix_acl_access", 2**32 - 1
        owner, user, group, mask, others = (1, 6, anybody), (2, 4, 4321), (4, 0, anybody), (16, 4, anybody), (32, 0, 0)
        entries = b"".join(struct.pack("<HHI", *entry) for entry in (owner, user, group, mask, others))
        Path("x.npy").write_text("older")
        try:
            os.setxattr("x.npy", name, struct.pack("<I", 2) + entries)
        except OSError:
            self.skipTest("this file system has no access lists")
        expected = os.getxattr("x.npy", name)
        self.call(*JOB)
        self.assertEqual(os.getxattr("x.npy", name), expected)


class FullDisk(Case):
    def on_a_small_disk(self, kibibytes, script):
        """Runs the script with the job as "$@", in a folder of that size which vanishes with it."""
        if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode:
            self.skipTest("a private mount needs root")
        Path("small").mkdir(exist_ok=True)
        script = f"mount -t tmpfs -o size={kibibytes}k tmpfs small && cd small && echo older >x.npy && {{ {script}; }}"
        job = [PROGRAM, "--n=16", "--batch=8000", "--backend=cpu", "--ranks=2", "--verbose=0", *OUTPUTS]
        done = subprocess.run(["unshare", "--mount", "sh", "-c", script, "sh", *job], capture_output=True, text=True)
        self.assertRegex(done.stderr, r"\Amgsolve: rank 0 on \S+: cannot [^\n]*No space left on device[^\n]*\n\Z")
        return done.stdout

    def test_no_room_for_x(self):
        self.assertEqual(self.on_a_small_disk(512, '"$@"; echo $?; ls; cat x.npy'), "3\nx.npy\nolder\n")

    def test_no_room_for_the_report_loses_no_work(self):
        page = os.sysconf("SC_PAGE_SIZE")
        pages = sum(-(-size // page) for size in (6, 128 + 8000 * 128, 128 + 8000 * 4, OPENING_BYTES))
        script = '"$@"; echo $?; cat x.npy; rm x.npy; "$@" && ls && grep -o \'"resumed": [0-9]*\' report.json'
        self.assertEqual(
            self.on_a_small_disk(pages * page // 1024, script),
            '3\nolder\nreport.json\nstatus.npy\nx.npy\n"resumed": 8000\n',
        )


class Controls(Case):
    def test_timestamps_enclose_the_timed_phase_between_pauses(self):
        before = time.time()
        text = self.call(*JOB, "--duration-helper", "--ranks=2", "--verbose=0")
        start, end = map(float, re.findall(r"timed phase (?:starts|ends) at \S+Z, Unix time (\S+)", text))
        self.assertGreaterEqual(end - start, self.report()["seconds"])
        self.assertGreaterEqual(start - before, 2)
        self.assertGreaterEqual(time.time() - end, 2)


if __name__ == "__main__":
    main()
