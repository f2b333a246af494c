"""A crew that the project's code builds, named as `package.crew:MyCrew`."""

import json
import re
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from crewq.errors import BadInput, Problem
from crewq.project.references import is_project_source, module_file
from producer.loading.crew_classes import code_under, crews_under, module_name, several_crews, submit_command
from producer.loading.source import Reading, Source

_FACTORY = re.compile(r"(?P<module>[\w./-]+):(?P<attribute>[\w.]+)")
_MOST_HINTS = 10


def names_a_factory(name: str) -> bool:
    return _FACTORY.fullmatch(name) is not None


def read_python_project(name: str, project: Path, reading: Reading, *, suffix: str = "") -> Source:
    """`suffix` follows the attribute's name, for the builder."""
    module, _, attribute = name.partition(":")
    if module.endswith(".py") and (path := (project / module).resolve()).is_relative_to(project):
        module = module_name(path, project)
    file = module_file(project, module.split(".")) if all(map(str.isidentifier, module.split("."))) else None
    if file is None or not is_project_source(file, project):
        fix = _where_to_look(module, attribute, project)
        raise BadInput(f"There is no module {module} in this folder or its src/. {fix}")
    return read_built(module, attribute + suffix, project, name, reading)


def read_built(module: str, attribute: str, project: Path, name: str, reading: Reading) -> Source:
    built = json.loads(_build(module, attribute, project, reading))
    if "members" in built:
        commands = [submit_command(f"{module}:{attribute}.{it}", project) for it in built["members"]]
        raise several_crews(module_file(project, module.split(".")) or project, commands)
    if "error" in built:
        raise BadInput(built["error"], code=built["code"], **built["facts"])
    if reading.without_mcps and (factory := built["document"].get("factory")):
        factory["without_mcps"] = True
    source = Source(built["document"], project, name)
    source.notices += _problems(built["notices"], name)
    source.llm_notices += _problems(built["llm_notices"], name)
    source.llm_problems += _problems(built["llm_problems"], name)
    if unreached := built["unreached"]:
        kept_from = f"was kept from calling {unreached[-1]}, so this may not be the crew that is run"
        source.caveat = Problem((), f"{kept_from}. If it needs that, validate with --online", name)
    return source


def _problems(listed: list[dict[str, Any]], name: str) -> list[Problem]:
    return [Problem(tuple(it["path"]), it["message"], it["file"] or name, it["code"]) for it in listed]


def _build(module: str, attribute: str, project: Path, reading: Reading) -> str:
    """In a process of its own, since a project prints, changes the environment and leaves threads running."""
    # This brings in the Redis client, which validating a crew file has no need of.
    from crewq.embedded.owner import project_environment

    with tempfile.TemporaryFile() as result:
        network, mcps = "offline" if reading.offline else "online", "no-mcps" if reading.without_mcps else "with-mcps"
        arguments = [module, attribute, str(result.fileno()), network, mcps]
        status = subprocess.call(
            [sys.executable, "-P", "-m", "producer.loading.crew_builder", *arguments],
            cwd=project,
            env=project_environment(project),
            stdin=subprocess.DEVNULL,
            stdout=sys.__stderr__,
            pass_fds=[result.fileno()],
        )
        result.seek(0)
        if text := result.read().decode():
            return text
    raise BadInput(f"Building {module}:{attribute} ended its process with status {status}. Check what it runs.")


def _where_to_look(module: str, attribute: str, project: Path) -> str:
    for file in code_under(project):
        whole = module_name(file, project)
        if whole.endswith(f".{module}") and all(map(str.isidentifier, whole.split("."))):
            with suppress(OSError):
                if attribute.partition(".")[0].encode() in file.read_bytes():
                    return f"Did you mean {whole}:{attribute}?"
    if found := crews_under(project)[:_MOST_HINTS]:
        return "\n  ".join(["For a crew that is here, run:", *(crew.command for crew in found)])
    return "Run the command in the project's folder."
