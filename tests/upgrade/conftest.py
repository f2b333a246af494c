import io
import os
import subprocess
import tarfile
from pathlib import Path

import pytest

from tests.support.forks import fork_server

RELEASE = "a4c0a36"
PACKAGES = ("crewq", "producer", "worker")


@pytest.fixture(scope="session")
def released_python(tmp_path_factory):
    """A program to run with `-P -m MODULE`, which has the release's packages over this environment's libraries."""
    archive = subprocess.run(
        ["git", "archive", RELEASE, *PACKAGES], cwd=Path(__file__).parents[2], capture_output=True, check=False
    )
    if archive.returncode:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"This copy lacks the released commit {RELEASE}. In a shallow clone, run `git fetch --unshallow`.")
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    # Only the release has the last two.
    modules = ("producer.cli", "producer.loading.crews", "worker.provider", "worker.process")
    with fork_server(modules, os.environ | {"PYTHONPATH": str(folder)}) as forks:
        yield str(forks.python)
