"""Proposes which column plays which part, from names and values."""

from collections.abc import Callable, Iterable, Sequence

import pyarrow.compute as pc

from monitoring.drafting import vocabulary as words
from monitoring.drafting.sample import Field

_MAX_OUTCOMES = 12
_MAX_LEVELS = 50


def _ranked(
    fields: Iterable[Field],
    telling: Sequence[str],
    fits: Callable[[Field], object],
    unless: Sequence[str] = (),
) -> list[Field]:
    """The fields that have a telling word in their name and suitable values, best first."""
    named = [f for f in fields if set(f.words) & set(telling) and not set(f.words) & set(unless)]
    return sorted(
        filter(fits, named),
        key=lambda f: (min(telling.index(w) for w in f.words if w in telling), len(f.words)),
    )


def has_few_values(field: Field) -> bool:
    return 1 <= field.distinct <= _MAX_OUTCOMES and not field.is_time


def decisions(fields: list[Field]) -> list[Field]:
    found = _ranked(fields, words.DECISION, has_few_values, words.NOT_A_DECISION)
    reviewed = finals(found)
    return sorted(found, key=lambda f: (f in reviewed, "score" in f.words and f.is_numeric))


def finals(fields: list[Field]) -> list[Field]:
    return _ranked(fields, words.FINAL, has_few_values, words.NOT_A_DECISION)


def labels(fields: list[Field]) -> list[Field]:
    return _ranked(fields, words.LABEL, lambda field: field.distinct == 2)


def scores(fields: list[Field]) -> list[Field]:
    return _ranked(
        fields, words.SCORE, lambda f: f.is_numeric and f.distinct > 4, ("credit", "type")
    )


def versions(fields: list[Field]) -> list[Field]:
    return _ranked(fields, words.VERSION, lambda f: "model" in f.words or len(f.words) == 1)


def ids(fields: list[Field]) -> list[Field]:
    return _ranked(fields, words.ID, lambda field: field.distinct >= 0.9 * len(field.text))


def times(fields: list[Field]) -> list[Field]:
    """A number counts as a time only if its name says so: an income can look like one."""
    named = _ranked(fields, words.TIME, lambda field: field.is_time, words.NOT_A_DECISION_TIME)
    return named or [
        field
        for field in fields
        if not set(field.words) & set(words.NOT_A_DECISION_TIME)
        and not pc.utf8_is_digit(field.judged).true_count
        and not field.is_numeric
        and field.is_time
    ]


def needs_bands(field: Field) -> bool:
    return field.is_numeric and field.distinct > _MAX_OUTCOMES


def groups(fields: list[Field]) -> list[Field]:
    """One column for each kind of attribute, with words rather than codes if there is a choice."""

    def fits(field: Field) -> bool:
        return 1 <= field.distinct <= _MAX_LEVELS or ("age" in field.words and field.is_numeric)

    chosen: list[Field] = []
    for telling in words.ATTRIBUTES.values():
        if found := _ranked(fields, telling, fits, words.NOT_THE_PERSON):
            best = min(found, key=lambda field: field.is_numeric and not needs_bands(field))
            chosen += [] if best in chosen else [best]
    return chosen


def features(fields: list[Field]) -> tuple[list[Field], list[Field]]:
    """Numeric and categorical. Anything that may name a person stays out: levels are stored."""
    barred = {*words.NOT_A_FEATURE, *(w for telling in words.ATTRIBUTES.values() for w in telling)}
    usable = [
        field
        for field in fields
        if field.distinct > 1
        and len(field.filled) >= len(field.text) / 2
        and not (set(field.words) & barred and not _is_duration(field))
        and (field.is_numeric or not field.is_time)
    ]
    numeric = [f for f in usable if needs_bands(f) and not {"code", "zip"} & set(f.words)]
    levels = [f for f in usable if f.distinct <= min(_MAX_LEVELS, len(f.filled) / 3)]
    return numeric, [field for field in levels if field not in numeric]


def _is_duration(field: Field) -> bool:
    return "age" in field.words and bool(set(field.words) & set(words.NOT_THE_PERSON) - {"co"})
