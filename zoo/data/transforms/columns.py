"""Turns a table's columns into features. What is fitted is kept as tensors and builtins."""

import functools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse
import torch

from zoo.errors import UserError, some
from zoo.notices import tell
from zoo.ops.dispatch import Array
from zoo.tables.cells import TEXT, folded, packed_dates, vectors, without_missing
from zoo.tables.identifiers import loosely, rounded
from zoo.tables.names import is_id_name
from zoo.tables.table import Table

Kind = Literal["number", "category", "date", "text"]
State = dict[str, Any]

MAX_CATEGORIES = 1_000
MAX_WORDS = 20_000
_CLIP = 6.0
_DAY = 86_400
_CYCLES = {"day": _DAY, "week": 7 * _DAY, "year": 365.2425 * _DAY}
# Chinese and Japanese are written without spaces, so each character stands as a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = rf"[{_UNSPACED}]|[^\W{_UNSPACED}]{{2,}}"


def fit_columns(table: Table, names: Sequence[str], kinds: dict[str, Kind]) -> list[State]:
    """How to encode each column that is of use. Tells what it made of every one."""
    states, made = [], defaultdict(list)
    for name in names:
        if name not in kinds and (rows := _vectors(table, name)) is not None:
            found = [(n, fit_numbers(column)[0]) for n, column in enumerate(rows.T)]
            states += [{"name": name, "place": (n, rows.shape[1]), **it} for n, it in found if it]
            made[f"a list of {rows.shape[1]:,} numbers"].append(name)
            continue
        state, description = _fit(table, name, kinds.get(name))
        made[description].append(name)
        if state:
            states.append({"name": name, **state})
    for description, columns in made.items():
        count = f" ({len(columns):,} columns)" if len(columns) > 8 else ""
        tell(f"{table.name}: {some(columns, 8)}{count}: {description}.")
    return states


def encode_columns(table: Table, states: Sequence[State]) -> list[Any]:
    """A dense or a sparse block for each state. Columns are found by name, in any order."""
    blocks, listed = [], functools.lru_cache(1)(functools.partial(_vectors_of_width, table))
    for state in states:
        name = table.need(state["name"], "The model was trained with it.")
        if "place" in state:
            place, width = state["place"]
            blocks.append(encode_numbers(listed(name, width)[:, place], state))
        elif state["kind"] == "number":
            blocks.append(encode_numbers(table.numbers(name), state))
        elif state["kind"] == "date":
            blocks.append(_encode_dates(_as_dated(table, name, state), state))
        elif state["kind"] == "category":
            blocks.append(
                _one_hot(_as_known(table, name, state["categories"]), state["categories"])
            )
        else:
            blocks.append(_encode_text(table.text(name), state))
    return blocks


def feature_names(fitted: dict[str, Any], width: int) -> list[str]:
    """The table's column behind each feature, or else its number."""
    names: list[str] = []
    for files in (types := fitted.get("columns", {})).values():
        for states in files.values():
            for state in [{"kind": "matrix"}] * states if isinstance(states, int) else states:
                name = state.get("name", f"feature {len(names)}")
                count = len(state.get("categories") or state.get("words", "").split(" "))
                names += [name] * count + [f"{name} (blank)"] * bool(state.get("gaps"))
                names += [name] * 2 * len(state.get("cycles", ()))
        names += ["the node's type"] * (len(types) > 1)
    return names + [f"feature {number}" for number in range(len(names), width)]


def _vectors(table: Table, name: str) -> Array | None:
    return vectors(without_missing(table.text(name))) if _may_be_lists(table, name) else None


def _may_be_lists(table: Table, name: str) -> bool:
    column = table.columns[name]
    first = next(filter(None, column[:50].to_pylist()), "") if column.type == TEXT else ""
    return column.type == TEXT and (not first or bool(re.search(r"\d\.?[\s,;|]+[-+.\d]", first)))


def _vectors_of_width(table: Table, name: str, width: int) -> Array:
    text = without_missing(table.text(name))
    rows = np.full((len(text), width), np.nan) if text.null_count == len(text) else vectors(text)
    if rows is None or rows.shape[1] != width:
        raise UserError(f"{table.name}: in training, each cell of {name} held {width} numbers.")
    return rows


def _as_dated(table: Table, name: str, state: State) -> Array | None:
    """A spreadsheet may have turned dates into its own count of days."""
    times = np.asarray(table.times(name))
    if (
        state.get("dated", state["shift"] > 1e8)
        and np.isfinite(times).any()
        and not table.is_dated(name)
    ):
        remedy = "The model was trained on dates. Save them as dates, such as 2024-01-31."
        raise table.fault(name, np.isfinite(times), "plain numbers", remedy)
    return times


def _as_known(table: Table, name: str, categories: list[str]) -> pa.Array:
    """With a value that training never saw as the one category that it is a respelling of.

    Saved again by pandas or a spreadsheet, 12 may be 12.0, 03003 be 3003, and True be 1.
    """
    text, known = _categories(table, name), pa.array(categories, TEXT)
    is_new = pc.and_(pc.invert(pc.is_in(text, known)), text.is_valid())
    if not pc.any(is_new).as_py():
        return text
    if (cut := rounded(pc.utf8_upper(pc.if_else(is_new, text, None)))) is not None:
        raise table.fault(name, cut, "codes that have been rounded", "Export them again, as text.")
    keys, wanted = (_respelt(each) for each in (known, text))
    values, counts = pc.value_counts(keys).flatten()
    unclear = pc.and_(is_new, pc.is_in(wanted, values.filter(pc.greater(counts, 1))))
    if pc.any(unclear).as_py():
        remedy = "Spell them as training did."
        raise table.fault(name, np.asarray(unclear), "like several of its categories", remedy)
    return pc.if_else(is_new, known.take(pc.index_in(wanted, keys)), text)


def _respelt(text: pa.Array) -> pa.Array:
    text = pc.replace_substring_regex(
        pc.replace_substring_regex(text, "^true$", "1"), "^false$", "0"
    )
    return loosely(text)


def _fit(table: Table, name: str, kind: Kind | None) -> tuple[State | None, str]:
    column = table.columns[name]
    if column.null_count == len(column):
        return None, "left out, empty"
    if kind is None and table.is_row_number(name):
        return None, "left out, it only identifies a row"
    if kind is None and not is_id_name(name) and _holds_packed_dates(table, name):
        kind = "date"
    measures = kind == "number" or (kind is None and not _is_code(table, name))
    if measures and (values := table.numbers(name, required=kind is not None)) is not None:
        if kind is None and _counts_rows(values):
            return None, "left out, it only identifies a row"
        return fit_numbers(values)
    if kind in (None, "date") and (values := table.times(name, kind is not None)) is not None:
        state, description = _fit_dates(values)
        return state and state | {"dated": table.is_dated(name)}, description
    text = _categories(table, name).drop_null()
    distinct = len(pc.unique(text))
    words = pc.mean(pc.count_substring_regex(text, rf"\s+|[{_UNSPACED}]")).as_py() or 0
    if kind == "text" or (
        kind is None and words >= 0.8 and distinct > min(len(text) / 2, MAX_CATEGORIES)
    ):
        return _fit_text(table.text(name))
    if kind is None and distinct > max(0.95 * len(text), 1):
        return None, "left out, it only identifies a row"
    return _fit_categories(text, len(table))


def _holds_packed_dates(table: Table, name: str) -> bool:
    texts = (without_missing(table.text(name, slice(rows))) for rows in (50, None))
    return not pa.types.is_nested(table.columns[name].type) and all(
        packed_dates(text, are_times=False) is not None for text in texts
    )


def _is_code(table: Table, name: str) -> bool:
    """Digits that name something, such as a postcode or a store's id, and measure nothing."""
    if table.columns[name].type != TEXT and not is_id_name(name):
        return False
    text = table.text(name)
    if is_id_name(name):
        return bool(
            pc.all(pc.match_substring_regex(without_missing(text), r"^-?\d+(\.0+)?$")).as_py()
        )
    return bool(pc.any(pc.match_substring_regex(pc.unique(text), r"^(0\d+|\d{17,})$")).as_py())


def _counts_rows(values: Array) -> bool:
    """Whole numbers, no two alike and hardly any skipped."""
    known = values[np.isfinite(values)]
    if len(known) < 3 or not len(known) - 1 <= np.ptp(known) <= 1.1 * len(known):
        return False
    return bool((known == known.round()).all() and len(np.unique(known)) == len(known))


def fit_numbers(values: Array) -> tuple[State | None, str]:
    known = values[np.isfinite(values)]
    gaps = len(known) < len(values)
    if not len(known) or (np.ptp(known) == 0 and not gaps):
        return None, "left out, the same in every row"
    state: State = {"kind": "number", "unit": None, "shift": 0.0, "spread": 1.0, "gaps": gaps}
    nonzero = known[known != 0]
    if (nonzero == 1).all():
        state["fill"], description = float(known.mean()), "0 or 1, as it is"
    else:
        # Centring would fill in a column that is nearly all zeros.
        sparse = len(nonzero) < 0.15 * len(known)
        description = "number, scaled" if sparse else "number, standardised"
        typical = nonzero if sparse else known
        if (spread := typical.std()) and abs(
            (((typical - typical.mean()) / spread) ** 3).mean()
        ) > 2:
            state["unit"] = float(np.quantile(np.abs(nonzero), 0.25))
            description += " on a log scale"
        known = _warped(known, state)
        state["shift"] = 0.0 if sparse else float(known.mean())
        spread = np.sqrt(np.square(known[known != 0]).mean()) if sparse else known.std()
        state |= {"spread": float(spread) or 1.0, "fill": float(np.median(known))}
    return state, description + (", with blanks filled and marked" if gaps else "")


def _warped(values: Array, state: State) -> Array:
    return values if state["unit"] is None else np.arcsinh(values / state["unit"])


def encode_numbers(values: Any, state: State) -> Array:
    missing = np.isnan(values)
    filled = np.where(missing, state["fill"], _warped(values, state))
    scaled = np.clip((filled - state["shift"]) / state["spread"], -_CLIP, _CLIP)
    return np.stack([scaled, missing] if state["gaps"] else [scaled], 1, dtype=np.float32)


def _fit_dates(seconds: Array) -> tuple[State | None, str]:
    known = seconds[np.isfinite(seconds)]
    if not len(known) or np.ptp(known) == 0:
        return None, "left out, the same in every row"
    state: State = {"kind": "date", "unit": None, "gaps": len(known) < len(seconds)}
    state |= {"shift": float(known.mean()), "spread": float(known.std())}
    state["fill"] = float(np.median(known))
    state["cycles"] = [name for name, period in _CYCLES.items() if np.ptp(known % period) > 0]
    return state, f"date, as its age and its place in the {', '.join(state['cycles'])}"


def _encode_dates(seconds: Any, state: State) -> Array:
    angles = [2 * np.pi * (seconds % _CYCLES[name]) / _CYCLES[name] for name in state["cycles"]]
    waves = [np.nan_to_num(wave(angle))[:, None] for angle in angles for wave in (np.sin, np.cos)]
    return np.hstack([encode_numbers(seconds, state), *waves], dtype=np.float32)


def _categories(table: Table, name: str) -> pa.Array:
    text = folded(without_missing(table.text(name)))
    return pc.replace_substring_regex(
        pc.replace_substring_regex(text, r"\s+", " "), r"^(-?\d+)\.0$", r"\1"
    )


def _fit_categories(text: pa.Array, rows: int) -> tuple[State | None, str]:
    counts = pa.table(pc.value_counts(text).flatten(), names=["value", "count"])
    if len(counts) == 0 or (len(counts) == 1 and len(text) == rows):
        return None, "left out, the same in every row"
    common = counts.sort_by([("count", "descending"), ("value", "ascending")])[:MAX_CATEGORIES]
    rest = f", the commonest of {len(counts):,}" if len(counts) > len(common) else ""
    state = {"kind": "category", "categories": common["value"].to_pylist()}
    return state, f"category, {len(common):,} values{rest}"


def _one_hot(text: pa.Array, categories: list[str]) -> Any:
    """A blank, and a category that training never saw, give zeros."""
    codes = pc.index_in(text, pa.array(categories, TEXT)).fill_null(-1).to_numpy()
    rows = np.flatnonzero(codes >= 0)
    entries = (np.ones(len(rows), np.float32), (rows, codes[rows]))
    return scipy.sparse.csr_array(entries, shape=(len(text), len(categories)))


def _vectorizer(**settings: Any) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer

    settings |= {"preprocessor": lambda text: unicodedata.normalize("NFKC", text).casefold()}
    return TfidfVectorizer(token_pattern=_WORD, sublinear_tf=True, dtype=np.float32, **settings)


def _fit_text(text: pa.Array) -> tuple[State | None, str]:
    try:
        fitted = _vectorizer(min_df=2, max_features=MAX_WORDS).fit(text.drop_null().to_pylist())
    except ValueError:
        return None, "left out, text in which no word occurs twice"
    words = fitted.get_feature_names_out().tolist()
    state = {"kind": "text", "words": " ".join(words), "idf": torch.tensor(fitted.idf_)}
    return state, f"text, TF-IDF of {len(words):,} words"


def _encode_text(text: pa.Array, state: State) -> Any:
    vectorizer = _vectorizer(vocabulary=state["words"].split(" "))
    vectorizer.idf_ = state["idf"].numpy()
    return scipy.sparse.csr_array(vectorizer.transform(text.fill_null("").to_pylist()))
