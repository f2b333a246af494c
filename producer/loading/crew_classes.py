"""Finds the crews in a project's Python, without running it."""

import ast
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from crewq.compat.source_code import USES_CREW_BASE, Declared, declared_crews, written_classes
from crewq.errors import BadInput
from crewq.project.references import source_folders
from crewq.project.scripts import parsed
from crewq.project.source_files import source_files
from producer.loading.text_files import shown


@dataclass(frozen=True)
class FoundCrew:
    """`project` is the folder from which its module is imported."""

    file: Path
    project: Path
    declared: Declared

    @property
    def name(self) -> str:
        return f"{module_name(self.file, self.project)}:{self.declared.name}"

    @property
    def command(self) -> str:
        return submit_command(self.name, self.project)

    @property
    def is_crew_base(self) -> bool:
        return self.declared.agents_config is not None

    def reads(self, config: Path) -> bool:
        """Whether the YAML in that folder is likely to be a part of this crew."""
        if self.declared.agents_config is not None:
            own = (self.file.parent / self.declared.agents_config).parent.resolve()
            if own.is_dir() or config == self.file.parent:
                return config in (own, self.file.parent)
        # The path is worked out in the code.
        return b"agents.y" in self.file.read_bytes()


def crews_under(folder: Path) -> list[FoundCrew]:
    folder = folder.resolve()
    return [crew for file in code_under(folder) for crew in crews_in(file, folder)]


def unfound_reader(project: Path, config: Path) -> tuple[Path, bool] | None:
    """A file that seems to make a crew of that YAML in a way that `crews_in` misses, and whether it uses @CrewBase."""
    found = []
    for file in code_under(project):
        has_other_yaml = (own := file.parent / "config") != config and (own / "agents.yaml").is_file()
        with suppress(OSError):
            if file.is_file() and not has_other_yaml and not crews_in(file, project):
                is_class = USES_CREW_BASE.search(text := file.read_text(errors="replace")) is not None
                if is_class or ("Crew(" in text and "agents.y" in text):
                    found.append((file, is_class))
    return max(found, key=lambda it: it[1], default=None)


def code_under(folder: Path) -> Iterator[Path]:
    return (file for file in source_files(folder) if file.suffix == ".py" and not _is_a_test(file, folder))


def crews_in(file: Path, named: Path) -> list[FoundCrew]:
    """`named` is the folder that the user named, or is in."""
    with suppress(OSError):
        if file.is_file() and b"Crew" in file.read_bytes() and file.stem.isidentifier():
            module = parsed(file)
            # Importing a file that does not parse says why, where passing it over would run another crew.
            declared = declared_crews(module) if module.body else written_classes(file.read_text(errors="replace"))
            return [FoundCrew(file, _import_root(file, module, named), it) for it in declared]
    return []


def several_crews(holder: Path, commands: Sequence[str]) -> BadInput:
    heading = f"{shown(holder)} holds several crews. Run one of:"
    return BadInput("\n  ".join([heading, *commands]), code="several_crews", commands=list(commands))


def submit_command(name: str, folder: Path) -> str:
    move = "" if folder == Path.cwd().resolve() else f"cd {shlex.quote(shown(folder))} && "
    return f"{move}producer submit {shlex.quote(name)}"


def module_name(file: Path, project: Path) -> str:
    base = next(folder for folder in reversed(source_folders(project)) if file.is_relative_to(folder))
    return ".".join(file.relative_to(base).with_suffix("").parts).removesuffix(".__init__")


def project_of(folder: Path, named: Path) -> Path:
    """The folder of the project that a folder of code or YAML belongs to."""
    for parent in (folder, *folder.parents):
        if parent.name == "src" and (parent.parent / "pyproject.toml").is_file():
            return parent.parent
        if (parent / "pyproject.toml").is_file():
            if parent.is_relative_to(named):
                return parent
            break
    return named if folder.is_relative_to(named) else folder


def _import_root(file: Path, module: ast.Module, named: Path) -> Path:
    """The likeliest folder under which the file has a module's name, and finds what it imports of its project."""
    outside = next(folder for folder in file.parents if not (folder / "__init__.py").exists())
    above = outside.parent if outside.name == "src" else outside
    roots = [
        root
        for root in (project_of(file.parent, named), above, file.parent)
        if all(map(str.isidentifier, module_name(file, root).split("."))) and (root / "__init__.py") != file
    ]
    return max(roots, key=lambda root: sum(_imports_found(file, module, root)), default=above)


def _imports_found(file: Path, module: ast.Module, root: Path) -> Iterator[bool]:
    for node in ast.walk(module):
        if isinstance(node, ast.ImportFrom) and node.level:
            yield module_name(file, root).count(".") + (file.stem == "__init__") >= node.level
        elif isinstance(node, ast.Import | ast.ImportFrom):
            top = (getattr(node, "module", None) or node.names[0].name).partition(".")[0]
            yield any((it / top).is_dir() or (it / f"{top}.py").is_file() for it in source_folders(root))


def _is_a_test(file: Path, project: Path) -> bool:
    """`crewai create crew test` makes a package named test."""
    if (relative := file.relative_to(project)).parts[:2] == ("src", "test"):
        relative = Path(*relative.parts[2:])
    return relative.name.startswith("test_") or not {"test", "tests"}.isdisjoint(relative.parts)
