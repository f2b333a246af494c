"""Crews named as `module:name`."""

import pytest


@pytest.mark.parametrize(
    ("source", "name", "message"),
    [
        ("", "absent.crew:Harbour", "There is no module absent.crew in this folder or its src/"),
        ("", "json:loads", "There is no module json in this folder"),
        ("class Harbour: ...", "harbour:Harbor", "harbour has no Harbor. Did you mean 'Harbour'?"),
        ("class Harbour: ...", "harbour:Harbour", "is not a crew, a function that returns one, or a class"),
        ("def build() -> 'Crew':\n  {}['port']", "harbour:build", "raised KeyError: 'port' (harbour.py:2)"),
        ("import absent_package", "harbour:build", "Install the project's packages beside crewq"),
        (
            "import os\nraise SystemExit(os.environ['TIDE_KEY'])",
            "harbour:build",
            "SystemExit: [redacted] (harbour.py:2)",
        ),
        ("import os\nos._exit(7)", "harbour:build", "ended its process with status 7"),
        ("class Harbour:\n  def __init__(self, port): ...", "harbour:Harbour", "missing a required argument: 'port'"),
        ("class Harbour: ...", "harbour:Harbour.team", "harbour.Harbour has no team"),
        ("topic = input()", "harbour:crew", "It asks for input"),
        ("class Harbour: ...", "harbour.py", "No crew was found in harbour.py"),
    ],
)
def test_crew_that_cannot_be_built_gets_the_cause(project, refusal, source, name, message):
    project.write("harbour.py", source)
    project.write(".env", "TIDE_KEY=sk-0123456789")
    assert message in refusal(name)


@pytest.mark.parametrize("name", ["main:run", "main.py:run"])
def test_module_that_lacks_its_package_gets_the_whole_name(project, refusal, name):
    project.write("old-demo/main.py", "def run(): ...")
    project.write("src/anchor/main.py", "def other(): ...")
    project.write("src/harbour/main.py", "def run(): ...")
    assert "Did you mean harbour.main:run?" in refusal(name)
