"""Which of a user's columns hold what, and which rows count. The rules are those of a CSV file."""

import operator
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ._errors import Error

# For each kind of list, the columns that it needs and those that it may have.
KINDS = {
    "hits": (("x", "y", "z"), ("sector", "row", "charge")),
    "digits": (("sector", "row", "pad", "time", "adc"), ()),
    "channel_digits": (("channel", "time", "adc"), ()),
    "straw_hits": (("tube", "time"), ()),
}
OF_ANY_KIND = ("event", "bz", "particle")
OWN_NAMES = tuple(
    dict.fromkeys([*(name for pair in KINDS.values() for names in pair for name in names), *OF_ANY_KIND])
)

LENGTHS = {"um": 1e-4, "µm": 1e-4, "mm": 0.1, "cm": 1.0, "m": 100.0}
FIELDS = {"g": 1e-3, "gauss": 1e-3, "mt": 0.01, "kg": 1.0, "t": 10.0, "tesla": 10.0}
TIME_BINS = {"bin": 1.0, "bins": 1.0}
TIMES = {"ps": 1e-3, "ns": 1.0, "us": 1e3, "µs": 1e3, "ms": 1e6, "s": 1e9}
KNOWN_UNITS = LENGTHS | FIELDS | TIME_BINS | TIMES

COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<=": operator.le,
    ">=": operator.ge,
    "=": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
}

Mapped = Mapping[str, str | None] | Iterable[str] | str | None
Conditions = Iterable[str] | str | None


def split_unit(heading: str) -> tuple[str, str]:
    """Such as "x [mm]", or "x_mm" with a unit that is known."""
    heading = heading.strip().lower()
    if match := re.fullmatch(r"(.+?)\s*[\[(]\s*(.*?)\s*[\])]", heading):
        return match[1], match[2]
    if (match := re.fullmatch(r"(.+)[_/](.+)", heading)) and match[2] in KNOWN_UNITS:
        return match[1], match[2]
    return heading, ""


def find(headings: Sequence[str], name: str) -> str | None:
    """The best match: as it is spelt, in any case, with a unit, or as a member such as "hits.x"."""
    spellings: list[Callable[[str], str]] = [
        lambda heading: heading.strip().lower(),
        lambda heading: split_unit(heading)[0],
        lambda heading: split_unit(heading.rpartition(".")[2])[0],
    ]
    if headings.count(name) == 1:
        return name
    for spelling in spellings:
        matches = [heading for heading in headings if spelling(heading) == name.lower()]
        if len(matches) > 1:
            raise Error(f"both {matches[0]} and {matches[1]} could be {name}; `columns` says which is")
        if matches:
            return matches[0]
    return None


def require(headings: Sequence[str], name: str, option: str) -> str:
    heading = find(headings, name)
    if heading is None:
        raise Error(f"`{option}` names '{name}', but the columns are {', '.join(headings)}")
    return heading


def mapping_pairs(columns: Mapped) -> list[str]:
    """As "ours=theirs"."""
    if isinstance(columns, Mapping):
        return [f"{ours}={theirs or ''}" for ours, theirs in columns.items()]
    return columns.split(",") if isinstance(columns, str) else list(columns or ())


def condition_list(where: Conditions) -> list[str]:
    return [where] if isinstance(where, str) else list(where or ())


def parse_mapping(columns: Mapped) -> dict[str, str]:
    """Either side may be our name. An empty name of theirs says that there is no such column."""
    mapping: dict[str, str] = {}
    for pair in mapping_pairs(columns):
        ours, equals, theirs = (part.strip() for part in pair.partition("="))
        if ours.lower() not in OWN_NAMES:
            ours, theirs = theirs, ours
        if not equals or ours.lower() not in OWN_NAMES:
            raise Error(f"`columns` {pair}: it must be OURS=THEIRS, and ours are {', '.join(OWN_NAMES)}")
        if mapping.setdefault(ours.lower(), theirs) != theirs:
            raise Error(f"`columns` gives {ours} twice")
    return mapping


def unit_factor(kind: str, name: str, heading: str, vouched_for: bool) -> float:
    """A user who names a column with a unit that is not known here vouches for it."""
    times = TIMES if kind == "straw_hits" else TIME_BINS
    units = {"x": LENGTHS, "y": LENGTHS, "z": LENGTHS, "bz": FIELDS, "time": times, "pad": {}}.get(name)
    unit = split_unit(heading)[1]
    if units is None or not unit or (vouched_for and unit not in KNOWN_UNITS):
        return 1.0
    if unit not in units:
        raise Error(
            f"the unit of '{heading}' cannot be converted; {name} must be in {', '.join(units) or 'pads'}"
        )
    return units[unit]


@dataclass
class Condition:
    heading: str
    compare: Callable[[Any, Any], Any]
    value: int | float | str


@dataclass
class Choice:
    """`headings` and `factors` are by our names."""

    kind: str
    headings: dict[str, str]
    factors: dict[str, float]
    conditions: list[Condition]

    def used(self) -> list[str]:
        return list(dict.fromkeys([*self.headings.values(), *(each.heading for each in self.conditions)]))


def parse_condition(text: str, headings: Sequence[str], chosen: Mapping[str, str]) -> Condition:
    match = re.fullmatch(rf"\s*(.+?)\s*({'|'.join(COMPARISONS)})\s*(.*?)\s*", text)
    if not match:
        raise Error(f"`where` {text}: it must be a column, then =, !=, <, <=, > or >=, and a value")
    name, sign, word = match.groups()
    heading = find(headings, name) or chosen.get(name.lower()) or require(headings, name, "where")
    try:
        return Condition(heading, COMPARISONS[sign], int(word) if word.isdecimal() else float(word))
    except ValueError:
        if sign not in ("=", "==", "!="):
            raise Error(f"`where` {text}: {sign} needs a number") from None
        return Condition(heading, COMPARISONS[sign], word.lower())


@dataclass(frozen=True)
class Selection:
    """What the user says of a table. `start` is "digits" for one whose columns would also make hits."""

    columns: Mapped = None
    where: Conditions = None
    start: str = ""
    with_labels: bool = False

    def choose(self, headings: Sequence[str]) -> Choice:
        mapped = {
            ours: theirs and require(headings, theirs, "columns")
            for ours, theirs in parse_mapping(self.columns).items()
        }
        others = [heading for heading in headings if heading not in mapped.values()]

        def heading_of(name: str) -> str | None:
            return mapped[name] if name in mapped else find(others, name)

        lacking: dict[str, list[str]] = {}
        for kind in ("digits", "channel_digits", *KINDS) if self.start == "digits" else KINDS:
            lacking[kind] = [name for name in KINDS[kind][0] if not heading_of(name)]
            if not lacking[kind]:
                break
        else:
            raise Error(
                f"it lacks {', '.join(lacking['hits'])} for hits, "
                f"or {', '.join(lacking['digits'])} for digits; "
                f"it has {', '.join(headings) or 'no columns'}, and `columns` maps other names"
            )
        names = (*KINDS[kind][0], *KINDS[kind][1], *OF_ANY_KIND[: None if self.with_labels else -1])
        chosen = {name: heading for name in names if (heading := heading_of(name))}
        factors = {name: unit_factor(kind, name, heading, name in mapped) for name, heading in chosen.items()}
        conditions = [parse_condition(text, headings, chosen) for text in condition_list(self.where)]
        return Choice(kind, chosen, factors, conditions)
