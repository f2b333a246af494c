"""Inputs from the command line and from a file."""

import json
import os
import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from crewq.errors import BadInput
from crewq.runs.input_names import nearest_input, unused_input_notices
from crewq.spec.definition import Definition
from crewq.text import one_line
from producer.loading.text_files import file_error, parse_json_object, read_json_object, read_stream

_STDIN = Path("<stdin>")


def assignments(texts: Sequence[str] | None, flag: str, form: str = "KEY=VALUE") -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in texts or ():
        key, equals, value = text.partition("=")
        if not equals or not key.strip():
            raise BadInput(f"{flag} {text} should be {form}.")
        pairs[key.strip()] = value
    return pairs


def json_assignments(texts: Sequence[str] | None, flag: str) -> dict[str, Any]:
    values = {}
    for key, text in assignments(texts, flag, "KEY=JSON").items():
        try:
            values[key] = json.loads(text)
        except (ValueError, RecursionError):
            as_text = shlex.quote(f"{key}={json.dumps(one_line(text, 60), ensure_ascii=False)}")
            raise BadInput(f"{flag}: the value of {key} is not JSON. For text, write {flag} {as_text}.") from None
    return values


def given_inputs(flags: Sequence[str] | None, file: Path | None) -> dict[str, Any]:
    if file and (str(file).startswith("{") or "=" in str(file)) and not os.path.lexists(file):
        raise BadInput("--inputs takes the name of a JSON file. To give a value here, write -i KEY=VALUE.")
    return {**(_inputs_in(file) if file else {}), **assignments(flags, "-i")}


def _inputs_in(file: Path) -> dict[str, Any]:
    if str(file) != "-":
        return read_json_object(file)
    if not sys.stdin or not (text := read_stream(sys.stdin.buffer, _STDIN)).strip():
        raise file_error(_STDIN, "is empty. With --inputs -, pipe in a JSON object")
    return parse_json_object(text, _STDIN)


def input_notices(definition: Definition, given: Mapping[str, Any], flags: Sequence[str] | None) -> Iterator[str]:
    """A file may serve several crews, so a name in it is worth a notice only if it is near one that has no value."""
    typed, used = assignments(flags, "-i"), definition.usable_inputs
    left = [name for name in used if name not in given]
    yield from unused_input_notices(definition, (name for name in given if name in typed or nearest_input(name, left)))
    for name in used:
        if given.get(name, "") is None:
            yield f"the input '{name}' is null, which a prompt shows as None. Give it a text, or leave it out."
