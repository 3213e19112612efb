"""Splitting a gridworld's text into cells. A space is either a separator or a floor cell."""

import csv
import operator
import re
import textwrap
from collections.abc import Callable, Collection

from jaxsigma.errors import InputError

type Rows = list[list[str]]

#: The symbol of a cell that is written as a space, or as an empty field.
SPACE = " "
_FLOAT = re.compile(r"-?\d+(\.\d+|(\.\d+)?[eE][-+]\d+)(?![\deE])")
_NUMBER = re.compile(rf"{_FLOAT.pattern}|-?\d+")
#: The first line with which a CSV file names its delimiter for Excel.
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\r?\n')
_DISAMBIGUATION_HINT = (
    'Draw floor as "." and put a space between all cells or none,'
    ' or set legend = { " " = "floor" } to read every space as a cell'
)


def split_cells(text: str, symbols: Collection[str], get_kind: Callable[[str], str | None]) -> Rows:
    """Return the symbol of each cell, in rows of equal length.

    Args:
        text: The map.
        symbols: The symbols that the settings name, which are never separators.
        get_kind: A symbol's kind, "reward" if only `rewards` names it, or None if unknown.

    Raises:
        InputError: If the map is empty, ragged or ambiguous.
    """
    # Text copied from a web page has no-break spaces.
    text, delimiter = text.removeprefix("\ufeff").replace("\xa0", SPACE), None
    if declaration := _SEPARATOR_LINE.match(text):
        text, delimiter = text[declaration.end() :], declaration[1]
    text = _convert_floats(text)
    lines = text.splitlines()
    if not "".join(lines).strip():
        raise InputError("the map is empty")
    delimiter = delimiter or next((d for d in ",;" if d in text and d not in symbols), None)
    if delimiter:
        rows = _split_fields(lines, delimiter, get_kind)
    elif any(len(word) > 1 and word in symbols for word in text.split()):
        rows = [line.split() for line in lines if line.strip()]
    elif SPACE in symbols:
        rows = _split_columns(lines, get_kind, is_margin_floor=True)
    else:
        rows = _split_characters(lines, get_kind)
    # A title or a comment may have any length, so prefer a row of known symbols.
    known_rows = [row for row in rows if all(map(get_kind, set(row) - {SPACE}))]
    expected = next(iter(known_rows), rows[0])
    for number, row in enumerate(rows, start=1):
        if len(row) != len(expected):
            message = (
                f"row {number} of the map has {len(row)} cells,"
                f" but row {rows.index(expected) + 1} has {len(expected)}"
            )
            if row not in known_rows:
                message += f": remove {(delimiter or '').join(row)!r} if it is a title"
            elif any(SPACE in each for each in rows):
                message += ', counting each space as a cell: pad the rows, or draw floor as "."'
            raise InputError(message)
    return rows


def _convert_floats(text: str) -> str:
    """A table of numbers, as `numpy.savetxt` writes, with its whole numbers as integers."""
    rows = [re.findall(r"[^\s,;]+", line) for line in text.splitlines() if line.strip()]
    if not all(len(row) > 1 and all(map(_NUMBER.fullmatch, row)) for row in rows):
        return text
    return _FLOAT.sub(lambda match: f"{float(match[0]):g}", text)


def _split_fields(lines: list[str], delimiter: str, get_kind: Callable[[str], str | None]) -> Rows:
    """Delimited cells. An empty field is floor, unless the map has a symbol for floor."""
    records = csv.reader(map(str.strip, lines), delimiter=delimiter, skipinitialspace=True)
    rows = [[field.strip() or SPACE for field in record] for record in records if record]
    if not any(cell != SPACE and get_kind(cell) == "floor" for row in rows for cell in row):
        return rows
    rows = [row for row in rows if set(row) != {SPACE}]
    while all(row[0] == SPACE for row in rows):
        rows = [row[1:] for row in rows]
    for number, row in enumerate(rows, start=1):
        while row[-1] == SPACE:
            row.pop()
        if SPACE in row:
            raise InputError(f"row {number} of the map has no cell in field {row.index(SPACE) + 1}")
    return rows


def _split_characters(lines: list[str], get_kind: Callable[[str], str | None]) -> Rows:
    """One character to a cell, with spaces as floor or as separators, whichever is consistent."""
    indices = [index for index, line in enumerate(lines) if line.strip()]
    body, nonblank_lines = lines[indices[0] : indices[-1] + 1], [lines[index] for index in indices]
    compact = [list("".join(line.split())) for line in nonblank_lines]
    # Whether each row has no space between cells, or one between every two.
    is_joined = [len(line.split()) == 1 for line in nonblank_lines]
    is_separated = [not re.search(r"\S\S", line) for line in nonblank_lines]
    is_aligned = len({re.sub(r"\S", "x", line.rstrip()) for line in nonblank_lines}) == 1
    is_rectangle = len({len(line) for line in body if line}) == 1
    ambiguity = InputError(f"the map's spaces may be floor or separators. {_DISAMBIGUATION_HINT}")

    # A symbol named in `rewards` may be the map's floor, unless the map has runs of spaces.
    kinds = set(map(get_kind, set("".join(nonblank_lines)) - {SPACE}))
    has_space_runs = is_rectangle and any(SPACE * 2 in line.lstrip() for line in nonblank_lines)
    if "floor" in kinds or ("reward" in kinds and not has_space_runs):
        is_uniform = all(map(operator.or_, is_joined, is_separated, strict=True))
        if is_uniform and (not is_rectangle or (is_aligned and not any(map(str.isspace, body)))):
            return compact
        if len(set(map(len, compact))) == 1:
            raise ambiguity
    elif is_aligned and all(is_joined):
        # With no symbol for floor, only blank rows or columns that complete a rectangle are floor.
        has_blank_row = any(
            line.isspace() and len(line) == len(nonblank_lines[0]) for line in lines
        )
        has_blank_column = len(nonblank_lines) > 1 and nonblank_lines[0].endswith(SPACE)
        if not (is_rectangle and (has_blank_row or has_blank_column)):
            return compact
    elif is_aligned and all(is_separated):
        if set(map(get_kind, compact[0])) == {"wall"}:
            return compact
        if SPACE * 2 not in nonblank_lines[0].strip() and not any(map(str.isspace, body)):
            raise ambiguity

    # A row such as "# # #" or ". . .", with all odd columns blank, suggests separators.
    rows = textwrap.dedent("\n".join(nonblank_lines)).splitlines()
    if not any(row[1::2].strip() for row in rows) and any(
        re.fullmatch(r"\S( \S){2,}", row.rstrip()) for row in rows
    ):
        raise ambiguity
    return _split_columns(lines, get_kind, is_margin_floor=False)


def _split_columns(
    lines: list[str], get_kind: Callable[[str], str | None], is_margin_floor: bool
) -> Rows:
    """Every character is a cell, except for the whitespace outside a wall."""
    indices = [index for index, line in enumerate(lines) if line.strip()]
    nonblank_lines = [lines[index] for index in indices]

    def is_wall(symbols: Collection[str]) -> bool:
        return all(get_kind(symbol) == "wall" for symbol in symbols)

    indent = min(len(line) - len(line.lstrip()) for line in nonblank_lines)
    if is_wall([line.strip()[end] for line in nonblank_lines for end in (0, -1)]):
        rows = [line[indent:].rstrip() for line in nonblank_lines]
        # A blank line of the map's width is a row of floor; any other is spacing.
        body = lines[indices[0] : indices[-1]]
        has_blank_row = any(line.isspace() and len(line) == len(nonblank_lines[0]) for line in body)
        if len(set(map(len, rows))) == 1 and not has_blank_row:
            return _split_without_tabs(rows)
    first, last, width = indices[0], indices[-1], len(nonblank_lines[0])
    while first > 0 and len(lines[first - 1]) == width:
        first -= 1
    while last + 1 < len(lines) and len(lines[last + 1]) == width:
        last += 1
    rows = lines[first : last + 1]
    if indent and all(is_wall(line[indent]) for line in nonblank_lines):
        rows = [row[indent:] for row in rows]
    elif indent and not is_margin_floor:
        raise InputError(
            f"the map's leading spaces may be floor or indentation. {_DISAMBIGUATION_HINT}"
        )
    return _split_without_tabs(rows)


def _split_without_tabs(rows: list[str]) -> Rows:
    for number, row in enumerate(rows, start=1):
        if "\t" in row:
            raise InputError(
                f'row {number} of the map has a tab, whose width is unknown: draw floor as "."'
            )
    return [list(row) for row in rows]
