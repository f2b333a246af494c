"""Finds, reads and validates the crew that a command names."""

import os
import tomllib
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from crewq.errors import BadInput, InvalidCrew, Problem, near_match
from crewq.spec.definition import Definition
from crewq.spec.options import Options
from crewq.spec.validate import validate
from crewq.text import one_line
from producer.loading import entries, yaml_project
from producer.loading.crew_classes import FoundCrew, crews_in, crews_under, project_of, several_crews, submit_command
from producer.loading.json_project import read_json_project
from producer.loading.python_project import names_a_factory, read_python_project
from producer.loading.reference_checks import reference_notices
from producer.loading.source import Reading, Source
from producer.loading.text_files import file_error, read_text, shown

CREW_FILES = ("crew.jsonc", "crew.json")


@dataclass(frozen=True)
class LoadedCrew:
    definition: Definition
    project: Path
    notices: list[Problem]
    source: Source

    @property
    def protected(self) -> list[str]:
        """The crew's own file, whatever it is called, which no output may replace."""
        return [Path(self.source.main_file).name]

    @property
    def published_as(self) -> str | None:
        return None

    @property
    def output_folder(self) -> Path | None:
        """Where a waiting command writes the output files."""
        return self.project

    def checked_inputs(self, given: dict[str, Any], run: str) -> dict[str, Any]:
        try:
            return self.definition.checked_inputs(given, run, self.project, self.protected)
        except InvalidCrew as error:
            raise InvalidCrew([self.source.located(problem) for problem in error.problems]) from None


def load_crew(
    name: str, model: str | None = None, options: Options | None = None, reading: Reading | None = None
) -> LoadedCrew:
    options, reading = options or Options(), reading or Reading()
    source = _read(name, replace(reading, without_mcps="mcps" in options.fields_off))
    if reading.yaml_only and Path(source.main_file).suffix not in yaml_project.SUFFIXES:
        raise BadInput(f"{name} is not YAML. To run the YAML alone, name the project's folder.")
    options.edit(source.document)
    try:
        spec, notices = validate(source.document, source.project)
        definition = Definition(spec)
        problems = list(definition.output_file_problems({}, source.project, [Path(source.main_file).name]))
    except InvalidCrew as error:
        problems = [problem for problem in error.problems if not source.is_unread(problem.path)]
    caveats = [source.caveat] if source.caveat else []
    problems = [*source.problems, *map(source.located, problems), *(source.llm_problems if model is None else ())]
    if problems:
        raise InvalidCrew([*problems, *caveats])
    definition = definition if model is None else definition.with_model(model)
    notices += reference_notices(source.document, source.project)
    unused = options.kept([*source.notices, *(source.llm_notices if model is None else ())])
    notices = [*caveats, *unused, *map(source.located, notices)]
    return LoadedCrew(definition, source.project, options.passed(notices), source)


def holds_a_crew(folder: Path) -> bool:
    try:
        return bool(_crew_files(folder) or yaml_project.config_folders(folder) or entries.flow_settings(folder))
    except InvalidCrew:
        return False


def files_changed_since(folder: Path, when: datetime) -> list[str]:
    """Of those that define the crew in this folder."""
    with suppress(InvalidCrew, OSError):
        configs = [file for config in yaml_project.config_folders(folder) for file in config.glob("*.y*ml")]
        files = (*_crew_files(folder), *sorted(folder.glob("agents/*.json*")), *sorted(configs))
        return [shown(file) for file in files if file.stat().st_mtime > when.timestamp()]
    return []


def _read(name: str, reading: Reading) -> Source:
    try:
        path = Path(os.path.expanduser(name)).absolute()  # noqa: PTH111 - Path's own raises for an unknown ~user
        # From Python 3.14, is_dir() and exists() are false for any error, which would hide its cause.
        with suppress(FileNotFoundError, NotADirectoryError, ValueError):
            path.stat()
        if path.is_dir():
            return _read_folder(path, reading)
        return _read_file(path, reading) if path.exists() else _read_factory(name, path, reading)
    except OSError as error:
        raise BadInput(f"Cannot read {one_line(str(error.filename or name))}: {error.strerror}.") from None


def _read_factory(name: str, path: Path, reading: Reading) -> Source:
    if names_a_factory(name):
        return read_python_project(name, Path.cwd().resolve(), reading)
    match = near_match(path.name, [file.name for file in path.parent.glob("*")])
    raise BadInput(f"There is no file or folder {name}. {f'Did you mean {match}?' if match else 'Check the path.'}")


def _read_file(path: Path, reading: Reading) -> Source:
    if path.suffix == ".py":
        return _read_script(path.resolve(), reading)
    if path.stem not in ("agents", "tasks") and entries.is_declared_flow(path):
        return entries.read_declared_flow(path, reading)
    if path.suffix not in yaml_project.SUFFIXES:
        return read_json_project(path, reading.agents_dir)
    if path.stem not in ("agents", "tasks"):
        raise BadInput(f"{shown(path)} is not read: a YAML crew is a folder with agents.yaml and tasks.yaml.")
    return _read_config(path.parent, path.parent, reading)


def _read_script(file: Path, reading: Reading) -> Source:
    here = Path.cwd().resolve()
    if not file.stem.isidentifier():
        raise BadInput(f"Workers cannot import {shown(file)}. Rename it, with only letters, digits and '_'.")
    if found := crews_in(file, here if file.is_relative_to(here) else file.parent):
        return _read_found([crew for crew in found if crew.is_crew_base] or found, file, reading)
    raise BadInput(f"No crew was found in {shown(file)}. After its name, add a colon and the name of its crew or Flow.")


def _read_folder(folder: Path, reading: Reading) -> Source:
    """Takes the first there is of: a crew file, a flow, a class, YAML, and other code that makes a crew."""
    if not reading.yaml_only and (files := _crew_files(folder)):
        source = read_json_project(files[0], reading.agents_dir)
        source.notices += [Problem((), f"is not read, since {files[0].name} is", shown(file)) for file in files[1:]]
        return source
    if not reading.yaml_only and (settings := entries.flow_settings(folder)):
        return entries.read_flow_project(folder, settings, reading)
    found = [] if reading.yaml_only else crews_under(folder)
    if classes := [crew for crew in found if crew.is_crew_base]:
        return _read_found(classes, folder, reading)
    if len(configs := yaml_project.config_folders(folder)) > 1:
        flag = " --yaml-only" * reading.yaml_only
        raise several_crews(folder, [submit_command(shown(it), Path.cwd().resolve()) + flag for it in configs])
    if configs:
        return _read_config(configs[0], folder, reading)
    if found:
        return _read_found(found, folder, reading)
    if reading.yaml_only:
        raise BadInput(f"{shown(folder)} holds no config/agents.yaml to run alone.")
    if (folder / "crew.py").is_file():
        return _read_script((folder / "crew.py").resolve(), reading)
    raise BadInput(
        f"{shown(folder)} holds no {', '.join(CREW_FILES)}, @CrewBase class or config/agents.yaml. Name the crew's "
        "file or its folder, or start a project with `producer init`."
    )


def _read_config(config: Path, named: Path, reading: Reading) -> Source:
    """YAML that the project's code reads is only a part of its crew."""
    config = config.resolve()
    project = project_of(yaml_project.package_of(config), named.resolve())
    readers = [crew for crew in crews_under(project) if crew.reads(config)]
    if readers and not reading.yaml_only:
        return _read_found([crew for crew in readers if crew.is_crew_base] or readers, config, reading)
    return yaml_project.read_yaml_project(config, named, next(iter(readers), None), yaml_only=reading.yaml_only)


def _read_found(found: list[FoundCrew], holder: Path, reading: Reading) -> Source:
    if len(found) > 1:
        raise several_crews(holder, [crew.command for crew in found])
    return read_python_project(found[0].name, found[0].project, reading)


def _crew_files(folder: Path) -> list[Path]:
    """The one to read comes first."""
    files = [*_declared_definition(folder), *(folder / name for name in CREW_FILES)]
    return [file for file in dict.fromkeys(files) if file.is_file()]


def _declared_definition(folder: Path) -> list[Path]:
    if not (pyproject := folder / "pyproject.toml").is_file():
        return []
    try:
        settings = tomllib.loads(read_text(pyproject))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise file_error(pyproject, f"is not valid TOML: {error}. Correct it, or name the crew's file") from None
    match settings:
        case {"tool": {"crewai": {"type": "flow"}}}:
            return []
        case {"tool": {"crewai": {"definition": definition}}}:
            if not isinstance(definition, str) or not (folder / definition).is_file():
                raise file_error(pyproject, f"tool.crewai.definition: there is no file {definition}. Check the path")
            return [folder / definition]
    return []
