"""Which input a name was meant for, and the notice for a name that is no input."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator

from crewq.errors import near_match
from crewq.spec.definition import Definition
from crewq.spec.placeholders import RUN_ID
from crewq.text import one_line

_IGNORED = re.compile("[\\s_\\-\u00ad\u200b-\u200f\u2010-\u2015\u2060\ufeff]")
_ACCENT = re.compile("[\u0300-\u036f]")
# Finding a near name is slow, and a request may bring any number.
_MOST_MATCHED = 100


def letters(name: str) -> str:
    """The same for names that differ only in case, separators or the way in which Unicode spells them."""
    return _IGNORED.sub("", unicodedata.normalize("NFKD", name).casefold())


def unaccented(name: str) -> str:
    return _ACCENT.sub("", letters(name))


def nearest_input(name: str, inputs: Collection[str]) -> str | None:
    """The input of which this may be a slip, a short form or a longer form."""
    by_letters, own = {unaccented(it): it for it in inputs}, unaccented(name)
    parts = (it for it in by_letters if min(len(it), len(own)) > 3 and (it in own or own in it))
    return by_letters.get(near_match(own, by_letters) or next(parts, ""))


def unused_input_notices(definition: Definition, names: Iterable[str]) -> Iterator[str]:
    """A misspelt name would otherwise leave the crew's default in place, unnoticed."""
    known, entry = {*definition.usable_inputs, RUN_ID}, definition.crew.entry
    for count, name in enumerate(name for name in names if name not in known):
        match = nearest_input(name, definition.usable_inputs) if count < _MOST_MATCHED else None
        hint = f" Did you mean '{match}'?" if match else ""
        if entry:
            if entry.other_inputs == "ignored":
                yield one_line(f"the flow's state has no field {name}.{hint}")
        # The crew's code may read any input.
        elif match or not definition.code_roots:
            yield one_line(f"the crew has no placeholder {{{name}}}.{hint}")
