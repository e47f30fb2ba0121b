"""Finds where a file's header and its data begin."""

import re
from collections.abc import Callable, Collection, Sequence
from statistics import fmean

from zoo.tables.cells import MISSING, is_number
from zoo.tables.names import end_of, is_id_name, is_kind, is_no_end, plain_name

Row = Sequence[str | None]
IsId = Callable[[str], bool] | None

SAMPLE_ROWS = 60
_TITLE_ROWS = 12
_USUAL_NAME = re.compile(
    r"(?i)[#~:_]?\s*(source|src|from|target|dst|dest|to|head|tail|node|user|item|id|name|label)"
    r"(?![a-z]).{0,12}|.*[_ ]id"
)


def locate_header(
    rows: Sequence[Row], named: Collection[str], is_id: IsId, given: bool | None
) -> tuple[int, bool | None]:
    """How many rows of title there are, and whether a header follows; None if nothing tells.

    Args:
        rows: The first rows that are not blank.
        named: Columns that the user has named.
        is_id: Whether a text is the id of a known node.
        given: What the user has said about a header.
    """
    width, top = max(map(_filled, rows)), range(min(_TITLE_ROWS, len(rows)))
    first = next((i for i in top if not _is_title(rows[i], rows[i + 1 :], width, is_id)), 0)
    if given is not False:
        names = {plain_name(name) for name in named if not name.lstrip("-").isdigit()}
        # A header may stand below other titles, but never below a row that could be data.
        above = next(
            (i for i in top[first:] if _could_be_data(rows[i], rows[i + 1 :], is_id)), None
        )
        able = top[first : None if above is None else above + 1]
        hits = [len(names & {plain_name(cell) for cell in rows[i] if cell}) for i in able]
        if max(hits):
            return able[hits.index(max(hits))], True
        if usual := [i for i in able if names_ends(rows[i])]:
            return usual[0], True
        over_numbers = [i for i in able if _heads_numbers(rows[i], rows[i + 1 :])]
        if over_numbers := [i for i in over_numbers if i != above or i == over_numbers[0] == first]:
            return over_numbers[-1], True
    has_header = _is_header(rows[first], rows[first + 1 :], is_id) if given is None else given
    if first and has_header is False and _could_be_an_id(rows[first - 1], rows[first:]):
        return first - 1, False
    return first, has_header


def below_spaced_title(
    rows: Sequence[Row], named: Collection[str], is_id: IsId
) -> tuple[int, bool | None] | None:
    """As `locate_header`, if a first line with a blank one below it may be a title.

    Where spaces separate cells, a title's words fill them as a row's would.
    """
    first, *body = rows
    words = [cell for cell in first if cell]
    if names_ends(first) or {*map(plain_name, named)} & {*map(plain_name, words)}:
        return None
    if any(_like(cell, body) or (is_id and is_id(cell)) for cell in words[:2]):
        return None
    if all(_filled(row) != len(words) for row in body):
        start, has_header = locate_header(body, named, is_id, None)
        return start + 1, has_header
    return 0, None


def names_ends(row: Row) -> bool:
    """Whether it has usual names for both ends of an edge, and no number."""
    cells = [cell for cell in row if cell]
    # Numbered names such as node_1 could as well be ids.
    ends = {end[0] for cell in cells if not cell[-1].isdigit() and (end := end_of(cell))}
    return ends == {0, 1} and not any(map(is_number, cells))


def _filled(row: Row) -> int:
    return sum(cell is not None for cell in row)


def _is_title(row: Row, body: Sequence[Row], width: int, is_id: IsId) -> bool:
    """A lone cell of words. An id with nothing beside it is data, as are ids joined in a cell."""
    if not _filled(row) == 1 < width:
        return False
    if width == 2 and row[0] is None and body and body[0][0]:
        # pandas' header for its counter and one column.
        return False
    cell = next(filter(None, row))
    parts = re.split(r"[\s,;|]+", cell)
    if (is_id and is_id(cell)) or (len(parts) <= width and all(_like(p, body) for p in parts[:2])):
        return False
    return bool(re.search(r"\s|^[#%]|^\D+$|\.[a-z]{3,4}$", cell))


def _could_be_an_id(row: Row, body: Sequence[Row]) -> bool:
    """One word above a table with no header, whose ids are words too."""
    is_word = re.fullmatch(r"[^\s#%]+", row[0] or "")
    return bool(is_word) and not any(re.search(r"\d", cell) for cell in _below(body, 0))


def _could_be_data(row: Row, body: Sequence[Row], is_id: IsId) -> bool:
    leading = [cell for cell in row[:2] if cell]
    numeric = [i for i, cell in enumerate(row) if cell and _are_numbers(_below(body[-20:], i))]
    fits = [is_number(str(row[i])) for i in numeric]
    if fits and all(fits) and 2 * _filled(row) > max(map(_filled, body)):
        return True
    known = [cell for cell in leading if not is_number(cell) or all(fits)]
    return any(_like(cell, body) or (is_id is not None and is_id(cell)) for cell in known)


def _below(body: Sequence[Row], position: int) -> list[str]:
    return [cell for row in body if (cell := row[position]) and cell.lower() not in MISSING]


def _are_numbers(cells: Sequence[str]) -> bool:
    return len(cells) > 1 and all(map(is_number, cells))


def _heads_numbers(row: Row, body: Sequence[Row]) -> bool:
    """A full row of words, one of which has numbers below it, a stray word aside."""
    words = {i: cell for i, cell in enumerate(row) if cell and cell.lower() not in MISSING}
    if any(map(is_number, words.values())) or len(words) < max(map(_filled, body), default=0) - 1:
        return False
    if any(_like(cell, body) and not is_number(cell) for cell in row[:2] if cell) and not any(
        is_no_end(cell) or is_id_name(cell) for cell in words.values()
    ):
        return False
    columns = [_below(body, position) for position in words]
    numeric = [len(below) > 1 and fmean(map(is_number, below)) >= 0.9 for below in columns]
    return any(numeric) and len(words) >= min(2, len(row))


def _is_header(row: Row, body: Sequence[Row], is_id: IsId) -> bool | None:
    cells = {position: cell for position, cell in enumerate(row) if cell}
    leading = [cell for cell in row[:2] if cell]
    numbers = [cell for cell in cells.values() if is_number(cell)]
    usual = any(
        (_USUAL_NAME.fullmatch(cell) or is_kind(cell)) and not _like(cell, body) for cell in leading
    )
    # pandas numbers the columns of a matrix.
    if numbers == [str(n) for n in range(len(numbers))] and numbers:
        return len(numbers) > 3 or row[0] is None or usual
    if numbers or (is_id is not None and any(map(is_id, leading))):
        return False
    if any(_like(cell, body) for cell in leading) or any(
        cells[i] in _below(body, i) for i in cells
    ):
        return False
    over_digits = any(
        (below := _below(body, position))
        and fmean(bool(re.search(r"\d", other)) for other in below) >= 0.8
        for position, cell in cells.items()
        if not re.search(r"\d", cell)
    )
    return True if usual or over_digits or is_id is not None else None


def _like(cell: str, body: Sequence[Row]) -> bool:
    """Whether an id further down is the same but for its digits, as user_2 is to user_1."""
    return shape(cell) in {shape(other) for row in body for other in row[:2] if other}


def shape(cell: str) -> str:
    return re.sub(r"\d+", "0", cell)
