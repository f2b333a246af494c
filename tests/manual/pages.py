"""The manual's pages, and the commands in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("examples/**/README.md"))]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def typed_commands(page):
    """The `producer` lines of a page's shell blocks, in order."""
    lines = (line.removeprefix("$ ") for block in blocks(page, "(?:sh|console)") for line in block.splitlines())
    return [line for line in lines if line.startswith("producer ")]
