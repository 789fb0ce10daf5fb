"""What `1,234` and `03/04/2026` mean in a column, settled by all of its values.

A column is scanned a second time only when the values at hand leave the question open.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monitoring.errors import InputError
from monitoring.sources.arrays import as_text, contiguous, is_text
from monitoring.sources.dates import DAY, ORDERS, Dated, Order
from monitoring.sources.formats.opening import open_scan
from monitoring.sources.formats.scan import Scan
from monitoring.sources.headers import Names
from monitoring.sources.numbers import Mark, Spelled, plain_numbers, without_missing
from monitoring.sources.parts import Part, siblings

_DATE_IN_NAME = re.compile(
    r"(?<!\d)((?:19|20)\d\d)(?:[-_/.]|/month=)?(0[1-9]|1[0-2])"
    r"(?:(?:[-_/.]|/day=)?(0[1-9]|[12]\d|3[01]))?(?!\d)"
)
# Up to this share of decimal commas among decimal points are slips, and read as no number.
_SLIPS = 0.05


class AmbiguousDates(InputError):
    """Only a `format` can say whether the day or the month comes first."""


@dataclass
class Column:
    scan: Scan
    index: int

    @property
    def name(self) -> str:
        return self.scan.names[self.index]

    def error(self, message: str, fix: str) -> InputError:
        return InputError(message, self.scan.part.name, f"column `{self.name}`", fix)

    def texts(self) -> Iterator[pa.Array]:
        """The whole column again, less the blocks in which it is not text."""
        for block in self.scan.whole().blocks({self.index: False}):
            values = contiguous(block[str(self.index)])
            if is_text(values.type) or pa.types.is_dictionary(values.type):
                yield as_text(values)

    @cached_property
    def mark(self) -> Mark:
        evidence = _mark_evidence(self)
        if evidence["."] and evidence[","] > evidence["."] * _SLIPS:
            raise self.mixed_marks()
        if evidence["."] or evidence[","] or not evidence:
            return "," if evidence[","] and not evidence["."] else "."
        if mark := _mark_of_other_columns(self):
            return mark
        delimiter = self.scan.delimiter
        if delimiter == "," or (delimiter != ";" and not evidence[",?"]):
            return "."
        for found in self._from_siblings(_mark_evidence):
            if bool(found["."]) != bool(found[","]):
                return "." if found["."] else ","
        raise self.error(
            f"numbers like 1{',' if evidence[',?'] else '.'}234 could have decimals or thousands",
            'Set `decimal: "."` or `decimal: ","` under the source.',
        )

    @cached_property
    def order(self) -> Order:
        evidence = _order_evidence(self)
        if all(evidence[order] for order in ORDERS):
            raise self.mixed_orders()
        orders = {order for order in ORDERS if evidence[order]}
        if not orders:
            for found in self._from_siblings(_order_evidence):
                if orders := {order for order in ORDERS if found[order]}:
                    break
        if len(orders) == 1:
            return orders.pop()
        raise self._needs_format("every date could be day-first or month-first")

    def mixed_marks(self) -> InputError:
        return self.error(
            "mixes decimal points and decimal commas",
            'Set `decimal: "."` or `decimal: ","`; the others then count as unreadable.',
        )

    def mixed_orders(self) -> InputError:
        return self._needs_format("mixes day-first and month-first dates")

    def _needs_format(self, message: str) -> InputError:
        fix = (
            f'Give its `format`, as in `time: {{column: {self.name}, format: "%d/%m/%Y"}}`, '
            'or "%m/%d/%Y" for month-first.'
        )
        return AmbiguousDates(message, self.scan.part.name, f"column `{self.name}`", fix)

    @cached_property
    def raw_type(self) -> pa.DataType:
        """For delimited text: a number type if every value is a number, as in 7 but not 007."""
        if self._is_true_or_false():
            return pa.bool_()
        whole = True
        for text in self.texts():
            values = without_missing(text)
            numbers = plain_numbers(values)
            if numbers is None:
                spelled = Spelled(values)
                if (spelled.fits["."] | spelled.fits[","]).sum() != len(values.drop_null()):
                    return pa.string()
            if pc.match_substring_regex(values, r"^[-+]?(0\d|\d{19})\d*$").true_count:
                return pa.string()
            whole &= pc.match_substring_regex(values, r"^-?\d+$").true_count == len(values)
        return pa.int64() if whole else pa.float64()

    def _is_true_or_false(self) -> bool:
        seen = 0
        for text in self.texts():
            values = without_missing(text).drop_null()
            if pc.match_substring_regex(values, r"(?i)^\s*(true|false)\s*$").false_count:
                return False
            seen += len(values)
        return seen > 0

    def _from_siblings(self, survey: "Survey") -> Iterator[Counter[str]]:
        for part in siblings(self.scan.part):
            with suppress(InputError, OSError, EOFError, pa.ArrowException):
                yield _surveyed(part, self.name, survey)


Survey = Callable[[Column], Counter[str]]


@lru_cache(maxsize=4096)
def _surveyed(part: Part, name: str, survey: Survey) -> Counter[str]:
    scan = open_scan(part, [name])
    index = Names(scan.names, part.name).find(name)
    return Counter() if index is None else survey(Column(scan, index))


def _mark_evidence(column: Column) -> Counter[str]:
    return sum((Spelled(text).evidence() for text in column.texts()), Counter())


def _mark_of_other_columns(column: Column) -> Mark | None:
    """The mark of the file's other numbers, where its first rows agree on one."""
    marks: set[Mark] = set()
    for block in islice(column.scan.blocks(dict.fromkeys(range(len(column.scan.names)), False)), 1):
        for values in block.slice(0, 1000).columns:
            if is_text(values.type):
                spelled = Spelled(as_text(contiguous(values)))
                numeric = (spelled.fits["."] | spelled.fits[","]).sum()
                if numeric >= 0.9 * len(spelled.text.drop_null()):
                    marks |= {mark for mark in spelled.fits if spelled.evidence()[mark]}
    return marks.pop() if len(marks) == 1 else None


def _order_evidence(column: Column) -> Counter[str]:
    """From the values, or else from which reading puts them all at the date in the file's name."""
    evidence: Counter[str] = Counter()
    period = _named_period(column.scan.part.name)
    near = set(ORDERS) if period else set()
    for text in column.texts():
        dated = Dated(text.unique())
        evidence += dated.evidence()
        for order, readings in dated.either.items():
            days = readings.micros[readings.valid] // DAY
            if period and not ((days >= period[0]) & (days <= period[1])).all():
                near.discard(order)
    if set(evidence) == {"either"} and len(near) == 1:
        evidence[near.pop()] = 1
    return evidence


def _named_period(name: str) -> tuple[int, int] | None:
    """The days since 1970 that a name such as `2026-03-04.csv` points at, with a week's slack."""
    if not (dates := _DATE_IN_NAME.findall(name)):
        return None
    year, month, day = dates[-1]
    first = int(np.datetime64(f"{year}-{month}-01").astype(np.int64))
    return (first + int(day) - 8, first + int(day) + 6) if day else (first - 1, first + 31)
