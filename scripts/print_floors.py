"""Prints pip constraints that hold each dependency in pyproject.toml at the lowest version it allows."""

import re
import tomllib
from itertools import chain
from pathlib import Path

# Not `packaging`, since this runs before anything is installed.
FLOOR = re.compile(r"(?P<name>[\w.-]+)(\[.*\])?>=(?P<version>[\w.]+)")

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
requirements = chain(project["dependencies"], *project["optional-dependencies"].values())
floors = {f"{found['name']}=={found['version']}" for found in map(FLOOR.match, requirements) if found}
print(*sorted(floors), sep="\n")
