import re

import pytest

from tests.examples.readmes import EXAMPLES, Example


@pytest.fixture
def keyless(embedded):
    embedded.env = {name: value for name, value in embedded.env.items() if not name.startswith("OPENAI_")}
    return Example("research", embedded)


def test_readme_in_the_scripted_shell_writes_the_second_draft(keyless):
    (commands,) = keyless.blocks
    open_shell = re.search(r"`(python \S*scripted.py)`", keyless.readme)[1]
    result = keyless.run(open_shell, typed=" && ".join(commands))

    assert result.code == 0, result.stderr
    article = (keyless.root / "output/brief.md").read_text()
    assert article.splitlines()[-1].startswith("Bottom line:")
    assert result.stdout.endswith(article)
    assert re.findall(r"guardrail (\w+) (passed|rejected) draft (\d)", result.stdout) == [
        ("words", "passed", "1"),
        ("ends_with_bottom_line", "rejected", "1"),
        ("words", "passed", "2"),
        ("ends_with_bottom_line", "passed", "2"),
        ("llm_3", "passed", "2"),
    ]


def test_branches_start_together_and_the_writer_receives_them_all(keyless):
    tasks = keyless.run("producer validate . --json").json["tasks"]
    branches = ["technology", "costs", "obstacles"]
    assert {task["name"]: task["after"] for task in tasks} == {name: [] for name in branches} | {"brief": branches}


def test_scripted_runner_passes_on_the_exit_status_and_explains_mistakes(keyless):
    assert keyless.run("python ../scripted.py sh -c 'exit 3'").code == 3
    keyless.run("python ../scripted.py ./missing").assert_refused("Cannot run ./missing", code=1)
    keyless.run("cd .. && python scripted.py").assert_refused("example's folder", code=1)


def test_index_lists_every_example():
    listed = re.findall(r"^\| \[\w+\]\((\w+)\)", (EXAMPLES / "README.md").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(file.parent.name for file in EXAMPLES.glob("*/README.md"))
