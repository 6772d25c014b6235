"""A column of text, such as a key or the observed class, as codes into its distinct names."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from scoring.arrays import BoolArray, HashArray, IntArray
from scoring.hashing import hash_texts
from scoring.ordering import natural_order

Label = str | bool | int | float
_DIGITS = r"-?(0|[1-9]\d{0,29})"
_WHOLE = r"^(-?\d+)\.0+$"
_EXPONENT = rf"^{_DIGITS}(\.\d{{1,30}}[eE][-+]?|[eE][-+])\d\d?$"
# Among words, `12e3` and `1.10` are more likely a hash and a version.
_AMONG_NUMBERS = rf"^{_DIGITS}([eE]\d\d?|\.\d{{0,30}}0)$"
_NUMBER = r"^(-?\d+(\.\d+)?([eE][-+]?\d+)?)?$"


def by_value(texts: pa.Array) -> pa.Array:
    """Each number spelled one way, with all its digits: 1e+05 and 100000.0 as 100000. 06 stays."""
    if not pc.any(pc.match_substring_regex(texts, r"^-?\d+[.eE]")).as_py():
        return texts
    texts = _written_out(pc.replace_substring_regex(texts, _WHOLE, r"\1"), _EXPONENT)
    if not pc.all(pc.match_substring_regex(texts, _NUMBER)).as_py():
        return texts
    plain = _written_out(texts, _AMONG_NUMBERS)
    return plain if len(plain.unique()) == len(texts.unique()) else texts


def _written_out(texts: pa.Array, pattern: str) -> pa.Array:
    chosen = pc.match_substring_regex(texts, pattern).fill_null(False)
    digits = (f"{Decimal(text):f}" for text in texts.filter(chosen).to_pylist())
    plain = [text.rstrip("0").rstrip(".") if "." in text else text for text in digits]
    return pc.replace_with_mask(texts, chosen, pa.array(plain, texts.type))


def label_text(value: Label) -> str:
    """The text that a JSON value stands for, so that 3, 3.0 and "3" are one label."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


@dataclass(frozen=True, eq=False)
class Labels:
    """`names` are in natural order (2 before 10), so codes sort as people sort. -1 is missing."""

    codes: NDArray[np.int32]
    names: pa.LargeStringArray

    @classmethod
    def of(cls, values: Sequence[Label | None]) -> Self:
        texts = [v if v is None or type(v) is str else label_text(v) for v in values]
        return cls.from_arrow(pa.array(texts, pa.large_string()))

    @classmethod
    def from_arrow(cls, column: pa.Array | pa.ChunkedArray) -> Self:
        """From an Arrow column, dictionary-encoded or not, of text or of what casts to text."""
        if isinstance(column, pa.ChunkedArray):
            column = column.combine_chunks()
        encoded = column.dictionary_encode()
        names = encoded.dictionary.cast(pa.large_string())
        order = natural_order(names)
        rank = np.full(len(names) + 1, -1, dtype=np.int32)
        rank[order] = np.arange(len(names))
        indices = encoded.indices.cast(pa.int32()).fill_null(-1).to_numpy()
        return cls(rank[indices], names.take(order))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, index: IntArray | BoolArray | slice) -> "Labels":
        return Labels(self.codes[index], self.names)

    @property
    def missing(self) -> BoolArray:
        return self.codes < 0

    @cached_property
    def counts(self) -> IntArray:
        """The missing values, and then the rows of each code."""
        return np.bincount(np.add(self.codes, 1, dtype=np.intp))

    def by_value(self) -> "Labels":
        names = by_value(self.names)
        if names.equals(self.names):
            return self
        # A missing value has code -1, which picks the null at the end.
        return Labels.from_arrow(pa.concat_arrays([names, pa.nulls(1, names.type)]))[
            self.codes.astype(np.intp)
        ]

    def hashes(self) -> HashArray:
        return np.append(hash_texts(self.names), np.uint64(0)).take(self.codes)

    def to_arrow(self) -> pa.DictionaryArray:
        return pa.DictionaryArray.from_arrays(pa.array(self.codes, mask=self.missing), self.names)

    def tolist(self) -> list[str | None]:
        texts: list[str | None] = self.to_arrow().dictionary_decode().to_pylist()
        return texts
