"""What release 0.1.0 stored still opens: upgrade_test.py PROGRAM CLASS

That release's own program wrote the files in release-0.1.0. They are JOB, stopped part of the way, and a spool that was
filled from /tmp/job: job 1 is done, job 2 is JOB, job 3 is cancelled, and job 4 has a configuration file.
"""

import shutil
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "job"))
from program import FILES, OUTPUTS, PROGRAM, Case, main

STORED = Path(__file__).resolve().with_name("release-0.1.0")
JOB = (*FILES, *OUTPUTS, "--backend=cpu")


class Upgrade(Case):
    def setUp(self):
        super().setUp()
        shutil.copytree(STORED, ".", dirs_exist_ok=True)

    def assert_finished(self, printed):
        self.assertRegex(printed, "note.*: starting afresh: the checkpoint .* is from an earlier release")
        self.assertEqual((self.report()["solved"], self.report()["resumed"]), (300, 0))
        self.assertEqual(list(Path().glob("*.mgsolve.*")), [])
        outputs = self.outputs()
        self.call(*JOB)
        self.assertEqual(outputs, self.outputs())

    def test_the_same_command_finishes_a_stopped_job(self):
        self.assert_finished(self.call(*JOB, ranks=2))

    def test_another_job_is_still_refused(self):
        self.assertIn("refine or damp has changed", self.call(*JOB, "--refine=1", status=2))
        for path in STORED.glob("*.mgsolve.*"):
            self.assertEqual(Path(path.name).read_bytes(), path.read_bytes())

    def test_a_spool_is_served(self):
        for path in (Path("spool"), *Path("spool").rglob("*")):
            path.chmod(0o700)
            if path.is_file():
                path.write_bytes(path.read_bytes().replace(b"/tmp/job", bytes(Path.cwd())))
        with subprocess.Popen([PROGRAM, "serve", "spool", "--backend=cpu"], stdout=subprocess.DEVNULL) as service:
            try:
                self.call("submit", "spool", "--wait", "-A", "A.npy", "-b", "x.npy", "--allow-flagged")
            finally:
                service.terminate()
        states = [line.split()[1] for line in self.call("jobs", "spool").splitlines() if line[0].isdigit()]
        self.assertEqual(states, ["done", "done", "cancelled", "done", "done"])
        self.assertEqual(Path("generated.npy").stat().st_size, 128 + 7 * 3 * 8)
        self.assert_finished(Path("spool/jobs/2/log").read_text())


if __name__ == "__main__":
    main()
