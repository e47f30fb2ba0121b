"""Finds the columns of ids and of ends: by their names first, and then by what they hold."""

from collections.abc import Callable, Collection, Sequence
from itertools import combinations

import pyarrow as pa
import pyarrow.compute as pc

from zoo.errors import UserError
from zoo.tables import names
from zoo.tables.header import IsId
from zoo.tables.table import Table

_SAMPLE = 2_000
_LEADING = 6


def find_ends(
    table: Table,
    given: Sequence[str | None] = (None, None),
    taken: Collection[str | None] = (),
    types: Sequence[str] = ("", ""),
    is_id: IsId = None,
) -> list[str]:
    """The columns where an edge starts and ends.

    Args:
        given: Those that the user has named.
        taken: Columns that have another job.
        types: Of the nodes at the two ends.
        is_id: Whether a text is the id of a known node.
    """
    if given[0] is not None and given[0] == given[1]:
        raise UserError(f"{table.name}: {given[0]} would be both ends. Name source and target.")
    if None not in given:
        return [*map(str, given)]
    free = [name for name in table.columns if name not in taken]
    free = free if len(free) > 1 else [*table.columns]
    if len(free) < 2:
        raise UserError(f"{table.name} has one column, but edges need two. See --data.separator.")
    ends = named_ends(table, free, types) or _leading_ends(table, free, is_id)
    places = [_place(name, types) for name in ends]
    ends = ends[::-1] if places in ([1, None], [None, 0], [1, 0]) else ends
    # The end that is not given is the other of those, or else the usual one.
    for end, name in enumerate(given):
        if name is not None:
            ends = ends[::-1] if ends[1 - end] == name else ends
            ends[end] = name
    return ends


def named_ends(table: Table, free: list[str], types: Sequence[str] = ("", "")) -> list[str] | None:
    """The two columns whose names say that they are the ends, if there are such."""
    if table.is_headless:
        return None
    found = {name: end for name in free if (end := names.end_of(name)) and table.could_be_ids(name)}
    pairs = sorted(
        (bool(rest), rank + found[target][1], [source, target])
        for source, (end, rank, rest) in found.items()
        for target in found
        if (end, rest) == (0, found[target][2]) and found[target][0] == 1
    )
    if pairs and not pairs[0][0]:
        return pairs[0][2]
    by_type = [[name for name in free if _type_of(name, types) == end] for end in (0, 1)]
    if all(by_type):
        return [each[0] for each in by_type]
    leading = _able(table, free)[:2]
    # Names such as from_bank may be of the ends, or only of something about them.
    options = [pair for *_, pair in pairs]
    options = [pair for pair in options if all(map(names.is_id_name, pair))] or options
    if agreed := [pair for pair in options if {*pair} == {*leading}]:
        return agreed[0]
    is_first = len(leading) == 2 and table.has_repeats(leading[0])
    if is_first and _overlap(table, leading[0], leading[1], _SAMPLE):
        return None
    if is_first and all(map(_names_nodes, leading)):
        options = [pair for pair in options if all(map(names.is_id_name, pair))]
    if len(options) > 1:
        raise _two_readings(table, *options[:2])
    kinds = [[*pair] for pair in combinations(free[:50], 2) if names.are_two_kinds(pair)]
    return options[0] if options else kinds[0] if kinds and not is_first else None


def _place(name: str, types: Sequence[str]) -> int | None:
    """The end that a name alone suggests."""
    if (place := _type_of(name, types)) is not None:
        return place
    return end[0] if (end := names.end_of(name)) else None


def _type_of(name: str, types: Sequence[str]) -> int | None:
    """The end whose type it names, as `userId` names `user`."""
    stems, own = [names.stem(kind) for kind in types], names.stem(name)
    return stems.index(own) if own and stems.count(own) == 1 else None


def _names_nodes(name: str) -> bool:
    return names.is_id_name(name) or names.is_kind(name)


def _able(table: Table, free: list[str]) -> list[str]:
    """The first columns that could be ends, by their names and by their cells."""
    able = free[:_LEADING]
    tests: list[Callable[[str], bool]] = [
        lambda name: not table.is_row_number(name),
        lambda name: not (names.is_edge_id_name(name) and not table.has_repeats(name)),
        lambda name: not names.is_no_end(name),
        table.could_be_ids,
    ]
    for test in tests if len(able) > 2 else ():
        able = passed if len(passed := [*filter(test, able)]) > 1 else able
    return able


def _leading_ends(table: Table, free: list[str], is_id: IsId) -> list[str]:
    able = _able(table, free)
    if is_id is not None and len(able) > 2:

        def holds_ids(name: str) -> bool:
            return any(map(is_id, table.ids(name, slice(5)).drop_null().to_pylist()))

        able = held if len(held := [*filter(holds_ids, able)]) > 1 else able
    if len(able) == 2 or len(table) < 2:
        return able[:2]
    first, second, third = able[:3]
    if not table.has_repeats(first) and len(pc.unique(table.text(second, slice(_SAMPLE)))) > 2:
        is_id_column = names.plain_name(first) == "id"
        with_next, later = _overlap(table, first, second), _overlap(table, second, third)
        # A list of each node's parent has no repeats either, but its later columns are no ids.
        is_counter = table.is_headless and table.counts_rows(first) and later > 0.5
        if later > with_next or is_counter or (is_id_column and not with_next):
            if (table.is_headless and with_next) or not later:
                raise _two_readings(table, [first, second], [second, third])
            return [second, third]
    if _is_relation(table, second, first, third):
        return [first, third]
    return [first, second]


def _is_relation(table: Table, middle: str, first: str, last: str) -> bool:
    """Whether a column of a few words stands between two that share their ids."""
    counts = [len(pc.unique(table.ids(name, slice(_SAMPLE)))) for name in (middle, last)]
    if counts[0] >= counts[1] or _overlap(table, first, middle, _SAMPLE):
        return False
    return _overlap(table, first, last) >= (0.5 if table.holds_numbers(last) else 0.1)


def _overlap(table: Table, first: str, second: str, rows: int | None = None) -> float:
    """The share of two columns' distinct values that both have."""
    own, other = (pc.unique(table.ids(name, slice(rows)).drop_null()) for name in (first, second))
    shared = pc.sum(pc.is_in(own, other)).as_py() or 0
    return float(shared / max(len(own) + len(other) - shared, 1))


def _two_readings(table: Table, *readings: list[str]) -> UserError:
    options = " or ".join(f"--data.source {a} --data.target {b}" for a, b in readings)
    return UserError(f"{table.name}: two pairs of columns could be the ends. Say which: {options}")


def find_id(
    table: Table,
    taken: Collection[str | None] = (),
    kind: str = "",
    linked: Callable[[], pa.Array] | None = None,
) -> str:
    """The column that names each row.

    Args:
        taken: Columns that have another job.
        kind: What the rows are, such as a type of node.
        linked: Gives some ids that the column should hold, such as edges' ends.
    """
    free = [name for name in table.columns if name not in taken] or [*table.columns]
    own_stems = {"", names.stem(kind)}
    called = [name for name in free if names.stem(name) in own_stems and not name.isdigit()]
    considered = dict.fromkeys([*free[:_LEADING], *called, *filter(names.is_id_name, free)])
    able = [name for name in considered if table.could_be_ids(name)]
    # One that should be the ids stays, so that its repeats are refused.
    able = [
        name for name in able if name == free[0] or name in called or not table.has_repeats(name)
    ]
    if len(able) < 2:
        return able[0] if able else free[0]
    ends = None if linked is None else linked()
    held = {n: pc.sum(pc.is_in(ends, table.ids(n))).as_py() or 0 for n in able if ends is not None}
    if most := max(held.values(), default=0):
        able = [name for name in able if held[name] >= 0.9 * most]
        able = [name for name in able if not table.has_repeats(name)] or able
    elif table.is_row_number(able[0]):
        # With nothing to compare, numbers that happen to differ are more likely a feature.
        named = [n for n in able if _names_nodes(n) or n in called]
        able = [name for name in able if name in named or not table.holds_numbers(name)] or able
    able = [name for name in able if not table.is_row_number(name)] or able
    by_name = [name for name in able if name in called and names.is_id_name(name)]
    return by_name[0] if by_name else able[0]
