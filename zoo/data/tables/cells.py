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
_DATE = re.compile(
    r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d{4}-\d\d$|(?=.*[A-Za-z]{3})(?=.*\b\d{4}\b)|\d+-\w{3}-\d"
)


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
    bare = pc.replace_substring(text, "−", "-")
    bare = pc.replace_substring_regex(bare, r"[\p{Sc}%]", "")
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
    percent = pc.ends_with(text, "%").fill_null(False).to_numpy(zero_copy_only=False)
    return np.asarray(values / np.where(percent, 100, 1))


def date_readings(text: pa.Array, day_first: bool | None) -> list[Array]:
    """Seconds since 1970, under each way to read the cells that fits the most. NaN does not fit."""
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
    seconds: Array = (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy(float)
    return seconds
