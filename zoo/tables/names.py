"""What tools call their columns: pandas, R, Gephi, Neo4j, Neptune, Cytoscape and others."""

import re
from collections.abc import Iterable


def _words(*lines: str) -> set[str]:
    return {word for line in lines for word in line.split()}


# For each end, its names, the surest first.
_ENDS = (
    ("source", "target"),
    ("src", "dst dest tgt trg"),
    ("from", "to"),
    ("origin orig", "destination"),
    ("head", "tail"),
    ("subject", "object"),
    ("sender", "receiver recipient"),
    ("start", "end"),
)
_RANKS = [{word: n for n, pair in enumerate(_ENDS) for word in pair[end].split()} for end in (0, 1)]
_FILLERS = {"id", "ids", "node", "vertex", "name", "key", "idx", "index", "entity"}
_NO_END = _words(
    "time timestamp date datetime ts created updated year month day hour 时间 日期",
    "weight weights score rating stars cost distance count amount value strength 权重 金额",
    "label labels type relation rel predicate interaction directed mask split",
)
_PEOPLE = _words("user customer member reader reviewer visitor author student patient actor")
_THINGS = _words(
    "item movie film product book song track artist album article paper page business place poi",
    "location venue video game anime recipe tag course sku drug disease",
)
_COUNTER = re.compile(
    r"(unnamed:?\d*|level0|index|idx|row(s|id|no|num|number|names?)?|no\.?|序号)?"
)
_EDGE_ID = re.compile(
    r"(edge|rel|relationship|link|transaction|txn?|event|interaction|rating|review|record)(id|no)"
    r"|eid|suid"
)


def plain_name(name: str) -> str:
    """Case, spaces, hyphens, underscores and a tool's marks make no difference to a name."""
    return re.sub(r"[\s_-]+", "", _unmarked(name)).casefold()


def _unmarked(name: str) -> str:
    """Less `#`, Neptune's `~`, Neo4j's `:` and `(Space)`, and a type as in `age:int`."""
    typed = (
        r"(?i)(?<=.):(token|float|int|long|double|string|boolean|bool|date|datetime)(_seq|\[])?$"
    )
    return re.sub(r"^[#%~:]+\s*|(?<=ID)\(\w*\)$", "", re.sub(typed, "", name))


def words_of(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z\d])", " ", _unmarked(name)).casefold()
    joined = "|".join([*_RANKS[0], *_RANKS[1], *_PEOPLE, *_THINGS, "node"])
    spaced = re.sub(rf"\b({joined})(node)?(id)?\b", r"\1 \2 \3", spaced)
    return re.findall(r"[^\W_]+", spaced)


def stem(name: str) -> str:
    """What a column of ids is of: `user` for `userId`, `user_id:token` or `users`."""
    return "".join(word for word in words_of(name) if word not in _FILLERS).removesuffix("s")


def is_id_name(name: str) -> bool:
    known = {"id", "uid", "uuid", "guid", "key", "fk", "pk", "idx", "code", "zip", "postcode"}
    return bool({*known, "unnamed"} & {*words_of(name)})


def is_counter_name(name: str) -> bool:
    return bool(_COUNTER.fullmatch(plain_name(name)))


def is_edge_id_name(name: str) -> bool:
    return bool(_EDGE_ID.fullmatch(plain_name(name)))


def is_no_end(name: str) -> bool:
    """Whether it names a weight, a time, a relation or the like."""
    words = words_of(name)
    return bool(words) and (words[-1] in _NO_END or words[-1] == "at" or words[0] == "unix")


def end_of(name: str) -> tuple[int, int, str] | None:
    """For a name such as `from_account`: which end it is, how sure that is, and its other words."""
    words = words_of(name)
    for end, ranks in enumerate(_RANKS):
        for word in {*words[:1], *words[-1:]} & ranks.keys():
            rest = [each for each in words if each != word and each not in _FILLERS]
            # `start` alone may be a time, but `:START_ID` is not.
            rank = 0 if "id" in words else ranks[word]
            return None if rest and is_no_end(name) else (end, rank, " ".join(rest))
    if len(words) > 1 and words[-1] in ("1", "2", "a", "b") and not is_no_end("_".join(words[:-1])):
        rest = [each for each in words[:-1] if each not in _FILLERS]
        return int(words[-1] in ("2", "b")), len(_ENDS), " ".join(rest)
    return None


def are_two_kinds(names: Iterable[str]) -> bool:
    """Whether they are surely of different things, as a user and an item are."""
    stems = {*map(stem, names)}
    known = {each.removesuffix("s") for each in _PEOPLE | _THINGS}
    return len(stems) == 2 and stems <= known and not stems <= _PEOPLE


def is_kind(name: str) -> bool:
    return stem(name) in _PEOPLE | _THINGS
