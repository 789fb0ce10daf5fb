"""The exact median of any number of values, in flat memory."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

_BLOCK = 1 << 20
_DIGIT_BITS = 16
_SIGN = np.uint64(1 << 63)


class Median:
    """Keeps the values in a file, as integers that sort as they do, and selects digit by digit."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / "scores"
        self._file.touch(0o600)
        self.size = 0

    def add(self, values: NDArray[np.float64]) -> None:
        bits = (values + 0.0).view(np.uint64)  # the sum turns -0 into 0
        with self._file.open("ab") as file:
            np.where(bits >= _SIGN, ~bits, bits | _SIGN).tofile(file)
        self.size += len(values)

    def middle(self) -> tuple[float, float]:
        """The two values whose mean is the median. They are one value when the size is odd."""
        return self._at((self.size - 1) // 2), self._at(self.size // 2)

    def _at(self, rank: int) -> float:
        prefix, digits = 0, 1 << _DIGIT_BITS
        for shift in range(64 - _DIGIT_BITS, -1, -_DIGIT_BITS):
            tally = np.zeros(digits, dtype=np.int64)
            for keys in self._blocks():
                leading = keys >> np.uint64(shift)
                matching = leading[leading >> np.uint64(_DIGIT_BITS) == prefix]
                tally += np.bincount((matching % digits).astype(np.intp), minlength=digits)
            digit = int(np.searchsorted(tally.cumsum(), rank, side="right"))
            rank -= int(tally[:digit].sum())
            prefix = prefix * digits + digit
        key = np.uint64(prefix)
        return float((key ^ _SIGN if key >= _SIGN else ~key).view(np.float64))

    def _blocks(self) -> Iterator[NDArray[np.uint64]]:
        for start in range(0, self.size, _BLOCK):
            yield np.fromfile(self._file, np.uint64, _BLOCK, offset=start * 8)
