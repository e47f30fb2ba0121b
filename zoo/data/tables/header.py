"""Finds where a file's header and its data begin."""

import re
from collections.abc import Callable, Collection, Sequence
from statistics import fmean

from zoo.data.tables.cells import MISSING
from zoo.data.tables.table import plain_name

Row = Sequence[str | None]

SAMPLE_ROWS = 60
_TITLE_ROWS = 12
_NUMBER = re.compile(r"[-+(−$€£]*[.,]?\d[\d.,:/\s'’-]*([eE][-+]?\d+)?[\s%)$€£]*")
_USUAL_NAME = re.compile(
    r"(?i)#?\s*(source|src|from|target|dst|dest|to|head|tail|node|user|item|id|name|label)"
    r"(?![a-z]).{0,12}|.*[_ ]id"
)


def locate_header(
    rows: Sequence[Row],
    named: Collection[str],
    is_id: Callable[[str], bool] | None,
    given: bool | None,
) -> tuple[int, bool | None]:
    """How many rows of title there are, and whether a header follows; None if nothing tells.

    Args:
        rows: The first rows that are not blank.
        named: Columns that the user has named.
        is_id: Whether a text is the id of a known node.
        given: What the user has said about a header.
    """
    top = range(min(_TITLE_ROWS, len(rows)))
    if given is not False:
        names = {plain_name(name) for name in named if not name.lstrip("-").isdigit()}
        hits = [len(names & {plain_name(cell) for cell in rows[i] if cell}) for i in top]
        if max(hits):
            return hits.index(max(hits)), True
        if over_numbers := [i for i in top if _heads_numbers(rows[i], rows[i + 1 :])]:
            return over_numbers[-1], True
    width = max(_filled(row) for row in rows)
    first = next((i for i in top if not _is_title(rows[i], width)), 0)
    return first, _is_header(rows[first], rows[first + 1 :], is_id) if given is None else given


def _filled(row: Row) -> int:
    return sum(cell is not None for cell in row)


def _is_title(row: Row, width: int) -> bool:
    """A lone cell of words or a comment. An id with nothing beside it is data."""
    return _filled(row) == 1 < width and bool(re.search(r"\s|^[#%]|^sep=|^\D+$", row[0] or ""))


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def _below(body: Sequence[Row], position: int) -> list[str]:
    return [cell for row in body if (cell := row[position]) and cell.lower() not in MISSING]


def _heads_numbers(row: Row, body: Sequence[Row]) -> bool:
    """A full row of words, one of which has only numbers below it."""
    words = {i: cell for i, cell in enumerate(row) if cell and cell.lower() not in MISSING}
    if any(map(_is_number, words.values())) or len(words) < max(map(_filled, body), default=0) - 1:
        return False
    columns = [_below(body, position) for position in words]
    all_numbers = [len(below) > 1 and all(map(_is_number, below)) for below in columns]
    return any(all_numbers) and len(words) >= min(2, len(row))


def _is_header(row: Row, body: Sequence[Row], is_id: Callable[[str], bool] | None) -> bool | None:
    cells = {position: cell for position, cell in enumerate(row) if cell}
    leading = [cell for cell in row[:2] if cell]
    numbers = [cell for cell in cells.values() if _is_number(cell)]
    usual = any(_USUAL_NAME.fullmatch(cell) and not _like(cell, body) for cell in leading)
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
    shapes = {re.sub(r"\d+", "0", other) for row in body for other in row[:2] if other}
    return re.sub(r"\d+", "0", cell) in shapes
