from tests.examples.readmes import EXAMPLES, Example
from tests.support.crewai_support import needs_crewai


def outcome(example, printed):
    """Takes away the notes, so that the next engine has to write its own."""
    calls, file = example.site.model.calls, example.root / "output/notes.md"
    notes = file.read_text()
    file.unlink()
    return {
        "notes": notes,
        "printed the notes": printed.stdout.rstrip().endswith(notes),
        "tools on offer": [call.tools for call in calls],
        "tool results": [m["content"] for call in calls for m in call.messages if m["role"] == "tool"],
        "had feedback": ["ends with its number" in call.prompt for call in calls],
    }


@needs_crewai
def test_readme_gives_the_same_on_crewai_and_on_crewq(embedded):
    embedded.env |= {"HOME": str(embedded.folder), "XDG_DATA_HOME": str(embedded.folder)}
    embedded.env |= {"CREWAI_DISABLE_VERSION_CHECK": "true", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    example = Example("release_notes", embedded)
    on_crewai, on_crewq = example.blocks

    example.script_model()
    (printed,) = example.run_block(on_crewai, [0])
    expected = outcome(example, printed)
    assert expected["printed the notes"]
    assert "(#421)" in expected["notes"]
    assert "#412 feat(export)" in expected["tool results"][0]
    assert expected["had feedback"] == [False, False, False, True]

    example.script_model()
    printed, log = example.run_block(on_crewq, [0, 0])
    assert outcome(example, printed) == expected
    assert "has no effect" not in printed.stderr
    assert "bullets_cite_a_change rejected draft 1" in log.stdout


def test_the_project_does_not_know_of_crewq():
    project = EXAMPLES / "release_notes"
    files = [project / "pyproject.toml", *project.glob("src/**/*.py"), *project.glob("src/**/*.yaml")]
    assert project / "src/release_notes/crew.py" in files
    assert [file for file in files if "crewq" in file.read_text()] == []
