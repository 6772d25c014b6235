"""What is checked in an HDF5 file before any of its data is read."""

import math
from collections.abc import Sequence

import h5py
import numpy as np

from app import limits
from app.readers.formats.files import check_limit, check_size
from scoring.errors import RefusalError

_FEW_TEXTS = 8


def check_self_contained(raw: h5py.File, name: str, groups: Sequence[str]) -> None:
    """HDF5 can point into other files, and can declare far more than it stores.

    The variables of `groups` are measured, since they will be read whole.
    """
    links: list[tuple[str, object]] = []
    raw.visititems_links(lambda path, link: links.append((path, link)))
    outside = RefusalError("bad_file", f"{name} links to other data; save it as one whole file.")
    if not all(isinstance(link, h5py.HardLink) for _, link in links):
        raise outside
    _check_attributes(raw, name)
    for path, _ in links:
        item = raw[path]
        _check_attributes(item, name)
        if not isinstance(item, h5py.Dataset):
            continue
        if item.is_virtual or item.external:
            raise outside
        if path.partition("/")[0] in groups:
            check_limit(item.size or 0, limits.MAX_CELLS, name, "cells")
            check_size(
                max(item.size or 0, math.prod(item.chunks or ())) * item.dtype.itemsize, name
            )
            if item.dtype.hasobject and item.shape:
                _check_texts(item, name)


def _check_attributes(item: h5py.HLObject, name: str) -> None:
    """Each value of no fixed length is a reference, and all may be to the longest in the file."""
    for attribute in map(item.attrs.get_id, item.attrs):
        count = math.prod(attribute.shape or ())
        if count > _FEW_TEXTS and h5py.check_vlen_dtype(attribute.dtype):
            check_size(count * item.file.id.get_filesize(), name)


def _check_texts(item: h5py.Dataset, name: str) -> None:
    """Measures texts of no fixed length, in steps too short to pass the limit unseen."""
    if h5py.check_string_dtype(item.dtype) is None:
        raise RefusalError("bad_file", f"{name} has a variable that is neither numbers nor text.")
    check_limit(item.size, limits.MAX_ROWS, name, "rows")
    size, step = 0, max(1, limits.MAX_UNPACKED_BYTES // item.file.id.get_filesize())
    for line in np.ndindex(item.shape[:-1]):
        for start in range(0, item.shape[-1], step):
            size += sum(map(len, item[(*line, slice(start, start + step))]))
            check_size(size, name)
