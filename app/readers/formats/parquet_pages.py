"""What a Parquet column's pages unpack to. Arrow goes by their headers, not by the footer's sums.

A header is a struct in Thrift's compact protocol, and no library that we use exposes it.
A cap on memory would not do instead: pyarrow exposes none, and a capped process for each file costs
hundreds of times the reading of a small one, of which a hub has thousands.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

# Fields of `PageHeader` in parquet.thrift. Each kind of page has its count of values in field 1.
_UNPACKED, _PACKED, _DATA, _DICTIONARY, _DATA_V2 = 2, 3, 5, 7, 8
_BOOLEANS, _INTEGERS, _BINARY, _STRUCT = (1, 2), (4, 5, 6), 8, 12
# The nesting and the fields of a struct that a header can have.
_DEEPEST, _MOST_FIELDS = 3, 32


@dataclass(frozen=True)
class PageHeader:
    size: int
    values: int
    is_dictionary: bool


def pages(file: pa.Buffer, chunk: pq.ColumnChunkMetaData) -> Iterator[PageHeader]:
    """Raises ValueError if the headers are damaged."""
    start = min(chunk.data_page_offset, chunk.dictionary_page_offset or chunk.data_page_offset)
    reader = _Thrift(memoryview(file).cast("B"), start)
    while chunk.num_values and reader.at < start + chunk.total_compressed_size:
        try:
            header = reader.struct()
            counts = [header[kind][1] for kind in (_DATA, _DICTIONARY, _DATA_V2) if kind in header]
            if min(start, header[_UNPACKED], header[_PACKED], *counts) < 0:
                raise ValueError("a negative size")
        except (LookupError, TypeError) as error:
            raise ValueError("no page header") from error
        reader.at += header[_PACKED]
        is_dictionary = not header.keys() & {_DATA, _DATA_V2}
        yield PageHeader(max(header[_UNPACKED], header[_PACKED]), sum(counts), is_dictionary)


@dataclass
class _Thrift:
    data: memoryview
    at: int

    def struct(self, depth: int = 1) -> dict[int, Any]:
        """Its integers and structs, by field number."""
        fields: dict[int, Any] = {}
        number = 0
        for _ in range(_MOST_FIELDS):
            step, kind = divmod(self._byte(), 16)
            if not kind:
                return fields
            number = number + step if step else self._signed()
            if kind in _INTEGERS:
                fields[number] = self._signed()
            elif kind == _STRUCT and depth < _DEEPEST:
                fields[number] = self.struct(depth + 1)
            elif kind == _BINARY:
                length = self._unsigned()
                self.at += length
            elif kind not in _BOOLEANS:
                break
        raise ValueError("no page header")

    def _byte(self) -> int:
        self.at += 1
        return self.data[self.at - 1]

    def _unsigned(self) -> int:
        value = 0
        for shift in range(0, 70, 7):
            byte = self._byte()
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
        raise ValueError("an endless number")

    def _signed(self) -> int:
        value = self._unsigned()
        return (value >> 1) ^ -(value & 1)
