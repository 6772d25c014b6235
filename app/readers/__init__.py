"""Users' files as scoring's types. Nothing here knows of storage, so uploads are read the same."""

from app.readers.formats.files import fit_name
from app.readers.layouts.camdl import is_camdl_trace
from app.readers.reading import read_sources

__all__ = ["fit_name", "is_camdl_trace", "read_sources"]
