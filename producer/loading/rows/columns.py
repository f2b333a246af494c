"""Which of the crew's inputs a column is, by its name."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from crewq.runs.input_names import letters, nearest_input, unaccented
from crewq.text import one_line


@dataclass(frozen=True)
class Columns:
    """Of the inputs `known`, the crew's texts use those `required`, and only the file can give those `needed`.

    If `are_free`, the crew's callbacks may make its inputs out of any columns, so none is renamed or missed.
    """

    known: Collection[str]
    required: Collection[str]
    needed: Collection[str]
    are_free: bool = False

    def matches(self, names: Sequence[str]) -> int:
        return len({*map(unaccented, names)} & {*map(unaccented, self.known)})

    def inputs_for(self, names: Sequence[str]) -> list[str]:
        """A column such as "First Name" is the input first_name, unless the crew has two inputs that it could be."""
        if self.are_free:
            return list(names)
        spelt = [self._only(name, [it for it in self.known if letters(it) == letters(name)]) for name in names]
        # An accent may make another word, so it is passed over only for an input that has no column of its own.
        left = [it for it in self.known if it not in spelt]
        return [self._only(name, [it for it in left if unaccented(it) == unaccented(name)]) for name in spelt]

    def near_misses(self, names: Sequence[str]) -> Iterator[str]:
        """A misspelt column would otherwise leave a default in place, unnoticed."""
        left = [it for it in self.known if it not in names]
        for name in names if left else ():
            if (
                name
                and name not in self.known
                and not name.startswith("input_files")
                and (meant := nearest_input(name, left))
            ):
                yield f"'{one_line(name, 40)}' is not an input, and no column gives '{meant}'. Rename it, if that is it"

    def _only(self, name: str, candidates: list[str]) -> str:
        return candidates[0] if name and name not in self.known and len(candidates) == 1 else name
