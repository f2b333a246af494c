"""Prepares users' and models' text for Redis, a key or a terminal."""

import hashlib
import re
from textwrap import indent

_SURROGATE = re.compile("[\ud800-\udfff]")
# C0 and C1 controls but for tab and line feed, and the marks that reorder the text around them.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def well_formed(text: str) -> str:
    """Replaces lone surrogates, which have no UTF-8 form."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def printable(text: str) -> str:
    """Spells out the characters that a terminal would obey."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, width: int = 200) -> str:
    line = " ".join(printable(text[: width * 4]).split())
    return line if len(line) <= width else line[: width - 1] + "…"


def quoted(text: str, margin: int = 2) -> str:
    """The bar keeps a model's text from passing for one of crewq's own lines."""
    return indent(printable(text), " " * margin + "| ", lambda _: True)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
