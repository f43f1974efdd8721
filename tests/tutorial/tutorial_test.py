"""Follows docs/tutorial.md in an empty folder, and compares what each command prints with the page.

A `console` block holds commands, which begin with `$ `, and their output. There a line of `...` stands for any number
of lines, `...` within a line for any text, and `^C` for an interrupt once the job has shown progress. A command must
exit with 0 unless `echo $?` follows it. Any other fenced block is a file, and its first line is `# NAME`.
"""

import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
import unittest
from pathlib import Path

PAGE = Path(__file__).resolve().parents[2] / "docs/tutorial.md"
PROGRAM = Path(sys.argv[1]).resolve()
HAS_MPI = "MGSOLVE_MPI=ON" in subprocess.run([PROGRAM, "--version"], capture_output=True, text=True, check=True).stdout
LIMIT_SECONDS = 120
SHOW_STATUS = "echo $?"
INTERRUPT = "^C"
MACHINE_DEPENDENT = re.compile(r"^(note|progress)\b.*\n", re.MULTILINE)
SOME_PROGRESS = re.compile(r"progress:.*\b[1-9]\d* of ")
LAUNCHER_SETTINGS = {
    "HWLOC_COMPONENTS": "-opencl",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}


def matches(shown, printed):
    pattern = "".join(
        r"(?:.*\n)*" if line == "..." else ".*".join(map(re.escape, line.split("..."))) + r"\n"
        for line in shown.replace(INTERRUPT, "").splitlines()
    )
    return re.fullmatch(pattern, MACHINE_DEPENDENT.sub("", printed)) is not None


class Tutorial(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder, programs = Path(scratch.name, "work"), Path(scratch.name, "bin")
        self.folder.mkdir()
        programs.mkdir()
        for name, target in (("mgsolve", PROGRAM), ("python3", sys.executable)):
            (programs / name).write_text(f'#!/bin/sh\nexec {shlex.quote(str(target))} "$@"\n')
            (programs / name).chmod(0o755)
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("MGSOLVE_")}
        self.environment = {**LAUNCHER_SETTINGS, **inherited, "PATH": f"{programs}:{os.environ['PATH']}"}

    def run_command(self, command, interrupt):
        """Returns the exit status, and all that was printed."""
        with subprocess.Popen(
            ["sh", "-c", f"exec {command}" if interrupt else command],
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits SIG_IGN
        ) as process:
            watchdog = threading.Timer(LIMIT_SECONDS, os.killpg, (process.pid, signal.SIGKILL))
            watchdog.daemon = True
            watchdog.start()
            printed = ""
            for line in process.stdout:
                printed += line
                if interrupt and SOME_PROGRESS.match(line):
                    process.send_signal(signal.SIGINT)
                    interrupt = False
            watchdog.cancel()
        return process.returncode, printed

    def follow(self, session):
        steps = [step.split("\n", 1) for step in re.split(r"^\$ ", session, flags=re.MULTILINE)[1:]]
        self.assertTrue(session.startswith("$ "), session)
        if not HAS_MPI and any(command.startswith("mpirun ") for command, _ in steps):
            print(f"This build has no MPI, so the step with `{steps[0][0]}` is skipped")
            return
        for (command, shown), (following, its_output) in zip(steps, [*steps[1:], ("", "")], strict=True):
            if command == SHOW_STATUS:
                continue
            status, printed = self.run_command(command, INTERRUPT in shown)
            story = f"\n$ {command}\n{printed}\nThe page shows:\n{shown}"
            self.assertEqual(status, int(its_output) if following == SHOW_STATUS else 0, story)
            self.assertTrue(matches(shown, printed), story)

    def test_commands_print_what_the_page_shows(self):
        blocks = re.findall(r"^```(\w*)\n(.*?)^```$", PAGE.read_text(), re.MULTILINE | re.DOTALL)
        self.assertIn("console", [language for language, _ in blocks])
        for language, text in blocks:
            if language == "console":
                self.follow(text)
            else:
                name = re.match(r"# ([\w.]+)\n", text)
                self.assertTrue(name, f"this block names no file:\n{text}")
                (self.folder / name[1]).write_text(text)

    def test_other_output_is_noticed(self):
        self.assertTrue(matches("a ... c\n...\ne\n", "a b c\nnote: x\nd\nd\ne\n"))
        for printed in ("a b\nc\ne\n", "a b c\n", "a b c\ne\nf\n", "z\na b c\ne\n"):
            self.assertFalse(matches("a ... c\n...\ne\n", printed), printed)


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], "-v", *sys.argv[2:]])
