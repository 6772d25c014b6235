"""Records as labelled text, so that a new check or policy field needs no template."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic import BaseModel

from app.dashboard.wording import NOT_APPLICABLE, number
from app.reports.blocks import shortened
from app.schemas.tasks import PolicyVersion
from gate import Policy

# Characters of one fit's metadata; the API has the rest.
_METADATA_SHOWN = 6000
_MARKUP_OF_AN_ENTRY = 20
_MAIN_SETTINGS = ("objective", "alpha", "min_effect")


def numbers_of(evidence: BaseModel) -> list[tuple[str, str]]:
    return [(name, _text(v)) for name, v in _flattened(evidence.model_dump()) if not _is_table(v)]


def tables_of(evidence: BaseModel) -> Iterator[tuple[str, list[str], list[list[str]]]]:
    """The name, header and rows of each list of records; a list within a record is left out."""
    for name, records in _flattened(evidence.model_dump()):
        if _is_table(records):
            header = [field for field, value in records[0].items() if not _is_table(value)]
            yield name, header, [[_text(record[field]) for field in header] for record in records]


def metadata_of(metadata: Mapping[str, Any]) -> list[tuple[str, str]]:
    shown: list[tuple[str, str]] = []
    room = _METADATA_SHOWN
    for name, value in metadata.items():
        if room < 0:
            return [*shown, ("\N{HORIZONTAL ELLIPSIS}", f"and {len(metadata) - len(shown):,} more")]
        shown.append((shortened(name, 100), shortened(_as_written(value), 2000)))
        room -= _MARKUP_OF_AN_ENTRY + sum(map(len, shown[-1]))
    return shown


def settings_of(policy: Policy, prominent: bool) -> Iterator[tuple[str, str, str]]:
    """Name, value and description. The main settings are prominent, and any off their default."""
    values, defaults = _fields(policy), _fields(Policy())
    for name, field in Policy.model_fields.items():
        if prominent == (name in _MAIN_SETTINGS or values[name] != defaults[name]):
            yield name, _setting(values[name]), field.description or ""


def policy_changes(
    versions: Sequence[PolicyVersion],
) -> list[tuple[PolicyVersion, list[tuple[str, str, str]]]]:
    """Newest first: each field that a version changed, from what and to what."""
    dumps = [_fields(Policy()), *(_fields(each.policy) for each in versions)]
    return [
        (version, [(n, _setting(old[n]), _setting(new[n])) for n in new if new[n] != old[n]])
        for version, old, new in zip(versions, dumps, dumps[1:], strict=False)
    ][::-1]


def _fields(policy: Policy) -> dict[str, Any]:
    """Within a field, such as `alerts`, what is not set is left out."""
    return dict.fromkeys(Policy.model_fields) | policy.model_dump(exclude_none=True)


def _setting(value: Any) -> str:
    return "none" if value in (None, (), {}) else shortened(_as_written(value), 2000)


def _as_written(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _flattened(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in fields.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _is_table(value: Any) -> bool:
    return isinstance(value, tuple | list) and bool(value) and isinstance(value[0], Mapping)


def _text(value: Any) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float():
            return number(value, 5)
        case tuple() | list() if value:
            return "; ".join(map(_text, value))
        case dict():
            return _text(list(value.values()))
        case str():
            return shortened(value, 120)
    return NOT_APPLICABLE
