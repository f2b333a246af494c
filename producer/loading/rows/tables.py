"""A table's cells into rows of inputs, whichever kind of file held them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from crewq.figures import counted
from crewq.runs.input_names import letters, nearest_input
from crewq.text import one_line
from producer.loading.rows.columns import Columns
from producer.loading.rows.findings import Findings

# The header is looked for in this many lines.
HEAD_LINES = 30
_TOTAL = re.compile(r"((grand |sub-?)?totals?|sum):?", re.IGNORECASE)

Cells = Sequence[str]


def is_header_under(titles: Sequence[Cells], cells: Cells, columns: Columns) -> bool:
    """Whether what stands above is too narrow to be rows of the table, and names fewer inputs."""
    widest_title = max(_filled(cells) - 1, 0 if columns.are_free else 1)
    matches = columns.matches(cells)
    return matches > 0 and all(_filled(it) <= widest_title and columns.matches(it) < matches for it in titles)


def table_rows(
    table: Iterator[tuple[int, Cells]], columns: Columns, findings: Findings, *, has_title: bool
) -> Iterator[tuple[int, dict[str, str]]]:
    """`table` has each row's line and cells, from the header on."""
    line, header = next(table, (0, ()))
    if not header:
        return
    names, above = _names(header, line, columns, findings), header
    headings = set(map(letters, header)) - {""}
    for line, cells in table:
        if not _filled(cells):
            continue
        if not _is_header(cells, header, headings):
            if (row := _row(cells, names, line, findings)) is not None:
                if (label := _total_label(cells)) and _filled(cells) > 1:
                    findings.note(line, f"the row '{label}' looks like a line of totals, and is run like the others")
                yield line, row
        elif has_title and _filled(above) < _filled(header):
            findings.refuse(line, f"line {line} repeats the header, under what may be a title. Remove both")
        else:
            # Files that were joined may have their columns in different orders.
            names = _names(cells, line, columns, findings)
            findings.note(line, "the header is repeated, and is not run as a row")
        above = cells


def _filled(cells: Cells) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _total_label(cells: Cells) -> str | None:
    first = next(cell.strip() for cell in cells if cell.strip())
    return first if _TOTAL.fullmatch(first) else None


def _is_header(cells: Cells, header: Cells, headings: set[str]) -> bool:
    """With one column, only the very same text is taken for the header and not for a value."""
    if len(headings) < 2:
        return [cell.strip() for cell in cells] == [cell.strip() for cell in header]
    shared = len(headings & {letters(cell) for cell in cells if len(cell) < 200})
    return shared >= 2 and shared * 2 > len(headings)


def _names(cells: Cells, line: int, columns: Columns, findings: Findings) -> list[str]:
    names = columns.inputs_for([cell.strip() for cell in cells])
    listed = [one_line(name, 40) for name in names if name]
    twice = [one_line(name, 40) for name, times in Counter(names).items() if name and times > 1]
    problems = [f"two columns are named '{name}'. Rename one." for name in twice]
    if columns.are_free:
        pass
    elif columns.required and not set(names) & set(columns.known):
        problems.append(
            f"line {line} should be a header that names the crew's inputs ({', '.join(columns.known)}), but it has "
            f"{', '.join(listed[:12])}. Rename the columns, or remove what stands above the header."
        )
    else:
        for name in (name for name in columns.needed if name not in names):
            match = nearest_input(name, [it for it in listed if it not in columns.known])
            fix = f"Rename '{match}', if that is it." if match else f"Add it, or pass -i {name}=... for every row."
            problems.append(f"the header has no column '{name}'. {fix}")
    if problems:
        raise findings.fatal(line, " ".join(problems))
    for notice in columns.near_misses(names):
        findings.note(line, notice)
    return names


def _row(cells: Cells, names: list[str], line: int, findings: Findings) -> dict[str, str] | None:
    has_more, has_fewer = _filled(cells[len(names) :]), any(names[len(cells) :])
    if has_more or has_fewer:
        counts = f"{counted(len(cells), 'value')} for {counted(len(names), 'column')}"
        fix = "Quote a value that holds the delimiter" if has_more else "Add the rest, empty or not, or remove the line"
        findings.refuse(line, f"line {line} has {counts}. {fix}")
        return None
    row = {}
    for place, (name, cell) in enumerate(zip(names, cells, strict=False), 1):
        if name:
            row[name] = cell
        elif cell.strip():
            findings.note(line, f"column {place} has no name in the header, so its value is left out")
    return row
