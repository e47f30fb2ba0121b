"""Reads ids as their writer meant them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from zoo.ops.dispatch import Array
from zoo.tables.cells import TEXT

# The first are how databases write a blank. The others could be names, but not among numbered ids.
_SURELY_NONE = ["NULL", "\\N", "#N/A", "<NA>", "N/A", "NaN"]
_PERHAPS_NONE = ["null", "None", "nan", "NA"]
_SAMPLE = 1000


def canonical(text: pa.Array) -> pa.Array:
    """`2.0` as `2`, R's `1e+05` as `100000`, and accents in their composed form."""
    letters = _letters(text)
    if letters[128:].any():
        text = pc.utf8_normalize(text, "NFC") if _may_compose(text) else text
    if letters[ord(".")] and pc.any(pc.ends_with(text, "0")).as_py():
        text = pc.replace_substring_regex(text, r"^(-?\d+)\.0+$", r"\1")
    if letters[ord("+")]:
        is_short = pc.match_substring_regex(text, r"^\d(\.\d\d?)?e\+(0[5-9]|1[0-4])$")
        values = pc.if_else(is_short, text, None).cast(pa.float64())
        text = pc.coalesce(pc.round(values).cast(pa.int64()).cast(TEXT), text)
    return text


def rounded(text: pa.Array) -> Array | None:
    """Which ids a spreadsheet or a float has cut to 15 digits or fewer, if any."""
    if _letters(text)[ord("+")]:
        is_cut = pc.match_substring_regex(text, r"^\d(\.\d+)?(E\+\d\d|e\+(1[5-9]|[2-9]\d))$")
        if pc.any(is_cut).as_py():
            return np.asarray(is_cut.fill_null(False))
    sample = pc.unique(text[:_SAMPLE])
    long = sample.filter(pc.match_substring_regex(sample, r"^\d{16,}$"))
    zeroed = r"^\d{14}[1-9]0+$|^\d{13}[1-9]00+$"
    if len(long) < 8 or not pc.all(pc.match_substring_regex(long, r"^\d{15}0+$")).as_py():
        return None
    if 2 * pc.sum(pc.match_substring_regex(long, zeroed)).as_py() <= len(long):
        return None
    return np.asarray(pc.match_substring_regex(text, r"^\d{16,}$").fill_null(False))


def words_for_none(ids: pa.Array) -> list[str]:
    """The texts that, among these ids, stand for no node."""
    sample = ids[:_SAMPLE].drop_null()
    others = sample.filter(
        pc.invert(pc.is_in(sample, pa.array(_SURELY_NONE + _PERHAPS_NONE, TEXT)))
    )
    are_numbered = len(others) > 1 and pc.all(pc.match_substring_regex(others, r"\d")).as_py()
    return _SURELY_NONE + _PERHAPS_NONE * bool(are_numbered)


def loosely(text: pa.Array) -> pa.Array:
    """The same for texts that differ only in case, in leading zeros, or in a final `.0`."""
    return pc.replace_substring_regex(pc.utf8_lower(text), r"^0+\B|\.0+$", "")


def _may_compose(text: pa.Array) -> bool:
    """Most text has no combining mark, no Korean letter apart and no sign such as Ångström's."""
    marks = r"[\p{M}\x{1100}-\x{11FF}\x{2126}-\x{212B}\x{F900}-\x{FAFF}]"
    return bool(pc.any(pc.match_substring_regex(text, marks)).as_py())


def _letters(text: pa.Array) -> Array:
    """For each byte, whether the texts may hold it. Looking once spares most ids every pattern."""
    data = np.frombuffer(text.buffers()[2] or b"", np.uint8)
    found = np.zeros(256, bool)
    for start in range(0, len(data), 1 << 20):
        part = data[start : start + (1 << 20)]
        found[[ord("."), ord("+"), 128]] |= [
            (part == 46).any(),
            (part == 43).any(),
            part.max() > 127,
        ]
    return found


def counting(count: int) -> pa.Array:
    return pa.array(np.arange(count)).cast(TEXT)
