"""Virtual environments outside the checkout, filled the way a user fills one."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[2]
PACKAGES = ("crewq", "producer", "worker")
# As in the Makefile.
INSTALLER = os.environ.get("INSTALLER", "pip")
_BY_UV = INSTALLER == "uv"


def output(*command, **options):
    command = [str(word) for word in command]
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, f"{command} ended with status {result.returncode}:\n{result.stdout}{result.stderr}"
    return result.stdout


def pip(python, action, *arguments):
    if _BY_UV:
        return [sys.executable, "-m", "uv", "pip", action, "--python", python, *arguments]
    return [python, "-m", "pip", action, *arguments]


def git_paths(*arguments):
    return set(output("git", *arguments, cwd=ROOT).splitlines())


def floors():
    return output(sys.executable, ROOT / "scripts/print_floors.py")


class Environment:
    def __init__(self, folder):
        self.folder = folder
        output(sys.executable, "-m", "venv", *["--without-pip"] * _BY_UV, folder)
        self.site_packages = next(folder.glob("lib/python*/site-packages"))

    def install(self, *arguments):
        # Compiling every dependency takes longer than the rest, and few of their modules are ever imported.
        self._pip("install", "--no-compile", *arguments)
        return self

    def run(self, program, *arguments, **where):
        return output(self.folder / "bin" / program, *arguments, **self._options(**where))

    @contextmanager
    def started(self, program, *arguments, **where):
        """Gives the first line that it prints."""
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([self.folder / "bin" / program, *arguments], **streams, **self._options(**where)) as it:
            try:
                yield it.stdout.readline()
            finally:
                it.terminate()

    def versions(self):
        return dict(line.split("==") for line in self._pip("list", "--format=freeze").splitlines())

    def _pip(self, *arguments):
        return output(*pip(self.folder / "bin/python", *arguments), **self._options())

    def _options(self, site=None, python_path=()):
        """In the project of `site`, if one is given. No search path but `python_path` leads back to the checkout."""
        env = {
            name: value for name, value in (site.env if site else os.environ).items() if not name.startswith("PYTHON")
        }
        outside = (folder for folder in os.get_exec_path() if not Path(folder).resolve().is_relative_to(ROOT))
        env["PATH"] = os.pathsep.join([str(self.folder / "bin"), *outside])
        if python_path:
            env["PYTHONPATH"] = os.pathsep.join(map(str, python_path))
        return {"cwd": site.project.root if site else self.folder, "env": env}
