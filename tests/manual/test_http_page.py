import json
import subprocess

from tests.manual.pages import blocks
from tests.support import marker, output_of, task, until
from tests.support.commands import TIMEOUT
from tests.support.ports import unused_port


def test_the_pages_commands_work_in_their_order_with_no_fleet(embedded):
    embedded.project.crew(task("draft", description=marker("draft") + " {topic}", human_input=True), name="brief")
    script = "".join(f"{block}echo; echo --\n" for block in blocks("docs/http.md", "sh"))
    script = script.replace("8000 &", "8000 > serve.log 2>&1 &").replace("8000", str(unused_port()))
    options = {"cwd": embedded.project.root, "env": embedded.shell_env, "stdin": subprocess.DEVNULL, "timeout": TIMEOUT}
    done = subprocess.run(["bash", "-ec", script], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    first, keyed, approved, events, fork, published, tokens, _ = done.stdout.split("\n--\n")
    assert first.count('"id":"order-17"') == 2
    assert json.loads(keyed)["id"].startswith("key-")
    assert json.loads(approved)["raw"] == output_of("draft")
    (shown,) = blocks("docs/http.md", "text")
    assert events.splitlines()[:2] == shown.splitlines()[:2]
    assert json.loads(fork)["parent"].startswith("order-17@")
    assert "brief-small" in published
    assert "legal" in tokens
    # The page does not wait for that run.
    until(lambda: any("Rye likes sand." in call.prompt for call in embedded.calls("draft")))
