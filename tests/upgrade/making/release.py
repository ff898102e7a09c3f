"""Runs a release in processes of its own: its command line, and its app through Microsoft's worker."""

import json
import os
import signal
import subprocess
from pathlib import Path

_LAUNCHER = Path(__file__).with_name("launcher.py")


class Release:
    def __init__(self, checkout, python, installation):
        self.checkout, self.python, self.installation = checkout, python, installation

    def command(self, *arguments, code=0, kill_at=None):
        """What it prints. `kill_at` is the path of a lake's file, which it is killed before publishing."""
        return self._launch(["command", *arguments], code, kill_at)

    def app(self, *calls, kill_at=None):
        """Each call is the name of a method of tests.support.worker.Worker, and its arguments."""
        self._launch(["app", json.dumps(calls)], 0, kill_at)

    def _launch(self, arguments, code, kill_at):
        environment = {"PATH": os.environ["PATH"], "PYTHONPATH": str(self.checkout), "TZ": "UTC"}
        ended = subprocess.run(
            [self.python, "-P", _LAUNCHER, kill_at or "", *arguments],
            cwd=self.installation.directory,
            env=environment | self.installation.app_settings,
            capture_output=True,
            text=True,
            timeout=300,
        )
        expected = -signal.SIGKILL if kill_at else code
        assert ended.returncode == expected, f"{arguments}: {ended.returncode}\n{ended.stdout}{ended.stderr}"
        return ended.stdout
