import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.installs.environments import INSTALLER, ROOT, Environment, floors, output


@pytest.fixture(scope="session")
def dist(tmp_path_factory):
    """The working tree's sdist, and the wheel that was built from that sdist."""
    folder = tmp_path_factory.mktemp("dist")
    output(sys.executable, "-m", "build", "--installer", INSTALLER, "--outdir", folder, ROOT)
    return folder


@pytest.fixture(scope="session")
def environments(tmp_path_factory, request):
    """The working tree's wheel with the lowest dependencies, and the last commit with the newest."""
    folder = tmp_path_factory.mktemp("environments").resolve()
    assert not folder.is_relative_to(ROOT), "Set TMPDIR to a folder outside the checkout"
    (folder / "floors.txt").write_text(floors())
    with ThreadPoolExecutor() as pool:
        from_git = pool.submit(lambda: Environment(folder / "git").install(f"git+{ROOT.as_uri()}"))
        (wheel,) = request.getfixturevalue("dist").glob("*.whl")
        from_wheel = Environment(folder / "wheel").install("--constraint", folder / "floors.txt", wheel)
        return {"wheel": from_wheel, "git": from_git.result()}


@pytest.fixture(params=["wheel", "git"])
def installed(environments, request):
    return environments[request.param]
