"""Links nodes that share a key, such as a device, an address or a basket."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse
from scipy.sparse.csgraph import connected_components

from zoo.errors import UserError, some
from zoo.notices import tell
from zoo.ops.dispatch import Array
from zoo.tables.cells import without_missing
from zoo.tables.table import Column, Table

MAX_PAIRS = 100_000_000
MAX_SIMILAR_KEYS = 500_000


@dataclass(frozen=True)
class KeyRule:
    """When two rows with a key count as sharing it. `GraphTables` describes each setting."""

    match: Literal["exact", "normalized", "similar"]
    similarity: float
    window: float | str | None
    within: Column | None
    min_count: int
    cap: int
    weights: bool


def shared_key_pairs(
    table: Table, key: str, nodes: Array, times: Array | None, rule: KeyRule
) -> tuple[Array, Array, Array]:
    """The pairs of nodes that share keys, each once, and how many keys they share."""
    text = without_missing(table.text(key))
    group = _key_numbers(text, rule)
    if rule.within is not None:
        category = _numbered(table.text(table.need(rule.within, "See --data.key_within.")))
        group = np.where((group < 0) | (category < 0), -1, group * (category.max() + 1) + category)
    window = _window(rule.window, times)
    times = np.zeros(len(nodes)) if times is None or window == np.inf else times
    # Under the cap, a node is linked to those next to it in this order, which ids must not set.
    shuffled = np.random.default_rng(0).permutation(nodes.max(initial=0) + 1)[nodes]
    rows = np.flatnonzero((group >= 0) & (nodes >= 0) & np.isfinite(times))
    rows = rows[np.lexsort((shuffled[rows], times[rows], group[rows]))]
    repeated = np.all(
        [np.diff(values[rows], prepend=-1) == 0 for values in (group, times, nodes)], 0
    )
    rows = rows[~repeated]
    group, times, nodes = group[rows], times[rows], nodes[rows]

    reach = _partners(group, times, window)
    if (capped := reach > rule.cap).any():
        keys = pc.unique(text.take(rows[capped]))
        tell(
            f"{table.name}: {len(keys):,} values of {key} are so common that each row is linked "
            f"only to the next {rule.cap} with it: {some(keys[:6].to_pylist())}."
        )
    reach = np.minimum(reach, rule.cap)
    if reach.sum() > MAX_PAIRS:
        raise UserError(
            f"{key} would make {reach.sum():,} pairs; the limit is {MAX_PAIRS:,}. "
            "Lower --data.key_cap, or set --data.key_window."
        )
    first = np.repeat(np.arange(len(rows)), reach)
    second = first + 1 + np.arange(len(first)) - np.repeat(np.cumsum(reach) - reach, reach)
    size = int(nodes.max(initial=0)) + 1
    low, high = np.minimum(nodes[first], nodes[second]), np.maximum(nodes[first], nodes[second])
    pairs = pd.DataFrame({"pair": low * size + high, "key": group[first]})[low != high]
    pair, counts = np.unique(pairs.drop_duplicates()["pair"], return_counts=True)
    pair, counts = pair[counts >= rule.min_count], counts[counts >= rule.min_count]
    tell(f"{table.name}: {len(pair):,} pairs of nodes share a {key}.")
    return pair // size, pair % size, counts


def _window(window: float | str | None, times: Array | None) -> float:
    if window is None:
        return np.inf
    if times is None:
        raise UserError("key_window needs the rows' times. Name their column with --data.time.")
    with suppress(ValueError):
        return float(window)
    if not 1e7 < np.nanmax(np.abs(times)) < 1e11:
        raise UserError("The times are not dates or Unix seconds. Give key_window in their units.")
    try:
        return float(pd.Timedelta(window).total_seconds())
    except ValueError:
        raise UserError(f"key_window is {window!r}. Give a number, or a span such as 7D.") from None


def _partners(group: Array, times: Array, window: float) -> Array:
    """How many of the following rows have the same key and are within the window."""
    # Complex numbers sort by their real part and then their imaginary one.
    position, limit = group.astype(complex), group.astype(complex)
    position.imag, limit.imag = times, times + window
    return np.searchsorted(position, limit, side="right") - np.arange(len(group)) - 1


def _numbered(text: pa.Array) -> Array:
    distinct = pc.unique(text.drop_null()).sort()
    numbers: Array = pc.index_in(text, distinct).fill_null(-1).to_numpy().astype(np.int64)
    return numbers


def _key_numbers(text: pa.Array, rule: KeyRule) -> Array:
    """The same number for keys that match, and -1 for none."""
    if rule.match != "exact":
        text = pc.utf8_lower(pc.utf8_normalize(text, "NFKD"))
        text = pc.replace_substring_regex(text, r"[^\p{L}\p{N}]", "")
        text = pc.if_else(pc.equal(text, ""), None, text)
    numbers = _numbered(text)
    if rule.match != "similar" or numbers.max() < 1:
        return numbers
    distinct = pc.unique(text.drop_null()).sort().to_pylist()
    return np.append(_similar_groups(distinct, rule.similarity), -1)[numbers]


def _similar_groups(keys: list[str], threshold: float) -> Array:
    """Joins keys whose sets of three-letter pieces have at least this cosine."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    if len(keys) > MAX_SIMILAR_KEYS:
        raise UserError(f"key_match similar takes at most {MAX_SIMILAR_KEYS:,} distinct keys.")
    pieces = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3), binary=True, use_idf=False)
    vectors = scipy.sparse.csr_array(pieces.fit_transform(keys))
    rare = _rare_pieces(vectors, threshold)
    flipped, matches = rare.T.tocsr(), []
    for start in range(0, len(keys), 256):
        first, second = (rare[start : start + 256] @ flipped).nonzero()
        first, second = first[first + start < second] + start, second[first + start < second]
        close = vectors[first].multiply(vectors[second]).sum(1) >= threshold - 1e-9
        matches.append((first[close], second[close]))
    first, second = map(np.concatenate, zip(*matches, strict=True))
    links = scipy.sparse.coo_array((np.ones(len(first)), (first, second)), (len(keys),) * 2)
    groups: Array = connected_components(links, directed=False)[1].astype(np.int64)
    return groups


def _rare_pieces(vectors: Any, threshold: float) -> Any:
    """Each key's rarest pieces: so many that two keys with none of them in common cannot match."""
    rare = vectors[:, np.argsort(np.bincount(vectors.indices), kind="stable")].tocsr()
    rare.sort_indices()
    sizes = np.diff(rare.indptr)
    left = np.repeat(rare.indptr[1:], sizes) - np.arange(rare.nnz)
    rare.data[left < threshold**2 * np.repeat(sizes, sizes) - 1e-9] = 0
    rare.eliminate_zeros()
    return rare
