"""Reads a column of text as numbers or as dates, however people spell them."""

import re
import warnings
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from zoo.ops.dispatch import Array

Decimal = Literal[".", ","]
TEXT = pa.large_string()

MISSING = [
    "na",
    "n/a",
    "#n/a",
    "nan",
    "nat",
    "null",
    "none",
    "<na>",
    "\\n",
    "-",
    "--",
    "–",
    "—",
    "?",
]

_NUMBER = r"(?i)^[+-]?(([1-9]\d{0,2}(GROUP\d{3})+|\d+)(POINT\d*)?|POINT\d+)(e[+-]?\d+)?$"
_SPELLINGS = {
    ".": _NUMBER.replace("GROUP", ",").replace("POINT", r"\."),
    ",": _NUMBER.replace("GROUP", r"\.").replace("POINT", ","),
}
_LIKE_A_NUMBER = re.compile(r"[-+(−$€£¥]*[.,]?\d[\d.,:/\s'’-]*([eE][-+]?\d+)?[\s%)$€£]*")
_UNITS = {"%": 0.01, "万": 1e4, "萬": 1e4, "亿": 1e8, "億": 1e8}
# By their count of digits. A month alone is too like a count.
_PACKED_DATES = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_DATE = re.compile(
    r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d{4}-\d\d$|(?=.*[A-Za-z]{3})(?=.*\b\d{4}\b)|\d+-\w{3}-\d"
)


def is_number(cell: str) -> bool:
    """Loosely, so that a date passes too: enough to tell a value from a name."""
    return bool(_LIKE_A_NUMBER.fullmatch(cell))


def without_missing(text: pa.Array) -> pa.Array:
    is_missing = pc.is_in(pc.utf8_lower(text), pa.array(MISSING, text.type))
    return pc.if_else(is_missing, None, text)


def folded(text: pa.Array) -> pa.Array:
    """The same for texts that differ only in case, or in how Unicode spells them."""
    return pc.utf8_lower(pc.utf8_normalize(text, "NFKD"))


def plain_numbers(text: pa.Array) -> Array | None:
    """The usual case, quickly: every cell is a number as a program writes it."""
    try:
        values: Array = text.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    return values


def spelt_numbers(text: pa.Array, decimal: Decimal) -> Array:
    """Numbers with group marks, currency, percent or brackets. Any other cell gives NaN."""
    text = pc.replace_substring_regex(_narrow(text), r"[元円圆块]$", "")
    bare = pc.replace_substring(text, "−", "-")
    bare = pc.replace_substring_regex(bare, r"[\p{Sc}%]|[万萬亿億]$", "")
    bare = pc.replace_substring_regex(bare, r"(\d)[\p{Zs}'’](\d\d\d)", r"\1\2")
    bare = pc.replace_substring_regex(bare, r"(\d)[\p{Zs}'’](\d\d\d)", r"\1\2")
    bare = pc.replace_substring_regex(
        pc.utf8_trim_whitespace(bare), r"^\((.*)\)$|^(.*\d)-$", r"-\1\2"
    )
    fits = pc.or_(
        pc.match_substring_regex(bare, _SPELLINGS[decimal]),
        pc.match_substring_regex(bare, r"(?i)^[+-]?inf(inity)?$"),
    )
    bare = pc.replace_substring(pc.if_else(fits, bare, None), "," if decimal == "." else ".", "")
    values = pc.replace_substring(bare, ",", ".").cast(pa.float64()).to_numpy(zero_copy_only=False)
    for mark, unit in _UNITS.items():
        has_mark = np.asarray(pc.ends_with(text, mark).fill_null(False))
        values = np.where(has_mark, values * unit if unit > 1 else values / 100, values)
    return np.asarray(values)


def _narrow(text: pa.Array) -> pa.Array:
    """With full-width digits and signs as the usual ones."""
    is_wide = pc.match_substring_regex(text, r"[\x{FF01}-\x{FF5E}]")
    return pc.utf8_normalize(text, "NFKC") if pc.any(is_wide).as_py() else text


def packed_dates(text: pa.Array, are_times: bool) -> Array | None:
    """Seconds since 1970, if every cell is a date such as 20240131.

    Args:
        are_times: Whether they are known to be times, so that 202401 can be a month.
    """
    first = text.drop_null()[:20].to_pylist()
    digits = {len(cell) for cell in first if re.fullmatch(r"(19|20)\d\d[01]\d+", cell)}
    spellings = _PACKED_DATES | ({6: "%Y%m"} if are_times else {})
    if len(digits) != 1 or (count := digits.pop()) not in spellings:
        return None
    encoded = pc.dictionary_encode(text)
    distinct = encoded.dictionary.to_pandas()
    times = pd.to_datetime(distinct, format=spellings[count], errors="coerce", utc=True)
    if times.isna().any() or (distinct.str.len() != count).any() or times.dt.year.max() > 2100:
        return None
    seconds: Array = np.append(_since_1970(times), np.nan)
    return seconds[np.asarray(encoded.indices.fill_null(len(times)))]


def date_readings(text: pa.Array, day_first: bool | None) -> list[Array]:
    """Seconds since 1970, under each way to read the cells that fits the most. NaN does not fit."""
    first = text.drop_null()[:20].to_pylist()
    if any("年" in cell and len(cell) <= 40 for cell in first):
        text = _from_chinese(text)
        first = text.drop_null()[:20].to_pylist()
    samples = [cell for cell in first if len(cell) <= 40 and _DATE.match(cell)]
    if 2 * len(samples) <= len(first):
        return []
    encoded = pc.dictionary_encode(text)
    distinct = encoded.dictionary.to_pandas()
    readings = [_seconds(distinct, spelling) for spelling in _formats(samples[0], day_first)]
    fitting = [int(np.isfinite(reading).sum()) for reading in readings]
    cells = encoded.indices.fill_null(len(distinct)).to_numpy()
    return [
        np.append(reading, np.nan)[cells]
        for reading, fits in zip(readings, fitting, strict=True)
        if fits == max(fitting)
    ]


def _from_chinese(text: pa.Array) -> pa.Array:
    """`2023年1月4日 8时5分` as `2023/1/4 8:5`."""
    text = _narrow(text)
    for pattern, spelling in (
        (r"^(\d{4})年(\d\d?)月$", r"\1/\2/1"),
        (r"^(\d{4})年(\d\d?)月(\d\d?)[日号]?\s*", r"\1/\2/\3 "),
        (r" (\d\d?)[时時点]$", r" \1:00"),
        (r" (\d\d?)[时時点](\d\d?)分?$", r" \1:\2"),
        (r" (\d\d?)[时時点](\d\d?)分(\d\d?)秒$", r" \1:\2:\3"),
    ):
        text = pc.replace_substring_regex(text, pattern, spelling)
    return text


def _formats(sample: str, day_first: bool | None) -> list[str]:
    if re.match(r"\d{4}-\d\d(-\d\d[T ]?[\d:.+Z-]*)?$", sample):
        return ["ISO8601"]
    if not (numeric := re.match(r"\d\d?([-/.])\d\d?\1(\d+)", sample)):
        return ["mixed"]
    mark, year = numeric[1], "%Y" if len(numeric[2]) == 4 else "%y"
    formats = {True: mark.join(["%d", "%m", year]), False: mark.join(["%m", "%d", year])}
    # Dates with full stops put the day first wherever they are written.
    day_first = True if day_first is None and mark == "." else day_first
    return list(formats.values()) if day_first is None else [formats[day_first]]


def _seconds(cells: "pd.Series[str]", spelling: str) -> Array:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if "%" in spelling:
            # The day is read strictly; the time after it, if any, in whatever way it is written.
            parts = cells.str.extract(r"^([\d/.-]+),?(.*)$")
            days = pd.to_datetime(parts[0], format=spelling, errors="coerce")
            cells, spelling = days.dt.strftime("%Y-%m-%d") + parts[1], "mixed"
        times = pd.to_datetime(cells, format=spelling, errors="coerce", utc=True)
    return _since_1970(times)


def _since_1970(times: "pd.Series[pd.Timestamp]") -> Array:
    seconds: Array = (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy(float)
    return seconds


def vectors(text: pa.Array) -> Array | None:
    """`[rows, width]`, if each cell is a list of as many numbers, with NaN for a blank cell.

    Without brackets, numbers are a list only if most have a decimal point.
    """
    sample = text.drop_null()[:20].to_pylist()
    lists = [re.split(r"[\s,;|]+", cell.strip("[](){} \n")) for cell in sample]
    values = [value for each in lists for value in each]
    has_brackets = all(re.fullmatch(r"(?s)[\[({].*[\])}]", cell) for cell in sample)
    has_points = sum("." in value for value in values) > 0.6 * len(values)
    if len({*map(len, lists)}) != 1 or len(lists[0]) < 2 or not (has_brackets or has_points):
        return None
    split = pc.split_pattern_regex(pc.utf8_trim(text, "[](){} \n"), r"[\s,;|]+")
    found = plain_numbers(split.flatten())
    if found is None or len(pc.unique(pc.list_value_length(split).drop_null())) > 1:
        return None
    rows = np.full((len(text), len(lists[0])), np.nan)
    rows[np.asarray(text.is_valid())] = found.reshape(-1, len(lists[0]))
    return np.where(np.isinf(rows), np.nan, rows)
