"""Turns a table's columns into features. What is fitted is kept as tensors and builtins."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse
import torch

from zoo.data.ids import TEXT
from zoo.data.tables.cells import folded, without_missing
from zoo.data.tables.table import Table, is_id_name
from zoo.errors import some
from zoo.notices import tell
from zoo.ops.dispatch import Array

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
    blocks = []
    for state in states:
        name = table.need(state["name"], "The model was trained with it.")
        if state["kind"] == "number":
            blocks.append(encode_numbers(table.numbers(name), state))
        elif state["kind"] == "date":
            blocks.append(_encode_dates(table.times(name), state))
        elif state["kind"] == "category":
            blocks.append(_one_hot(_categories(table, name), state["categories"]))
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


def _fit(table: Table, name: str, kind: Kind | None) -> tuple[State | None, str]:
    column = table.columns[name]
    if column.null_count == len(column):
        return None, "left out, empty"
    measures = kind == "number" or (kind is None and not _is_code(table, name))
    if measures and (values := table.numbers(name, required=kind is not None)) is not None:
        if kind is None and _counts_rows(values):
            return None, "left out, it only identifies a row"
        return fit_numbers(values)
    if kind in (None, "date") and (values := table.times(name, kind is not None)) is not None:
        return _fit_dates(values)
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


def _is_code(table: Table, name: str) -> bool:
    """Digits that name something, such as a postcode or a store's id, and measure nothing."""
    if table.columns[name].type != TEXT and not is_id_name(name):
        return False
    text = table.text(name)
    if is_id_name(name):
        return bool(pc.all(pc.match_substring_regex(without_missing(text), r"^\d+$")).as_py())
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
    return pc.replace_substring_regex(text, r"\s+", " ")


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
