"""camdl's prequential traces: `prequential.json`, and the TSV beside it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import AliasChoices, BaseModel, Field, FiniteFloat, ValidationError

from app.readers.cells.column import listed
from app.readers.cells.table import Table
from app.readers.formats.files import check_shape, format_of
from app.readers.formats.text import read_json_bytes
from app.readers.layouts.fits import FitTable
from app.readers.layouts.lines import RowLines
from app.readers.options import ReadOptions
from scoring.arrays import FloatArray
from scoring.candidate import Candidate
from scoring.errors import RefusalError
from scoring.kinds import GivenScores, StreamScores
from scoring.kinds.given_scores import Derivation
from scoring.rows import SHOWN_ROWS
from scoring.trace import Note

NEWEST_SCHEMA = 7
_JOINT = "joint"
_SCORES = ("log_score", "crps", "pit")
_INTERVAL = ("q05", "q50", "q95")
_OF_A_FIT = rb'"predictions"\s*:'
_MARKS = (rb'"schema_version"\s*:', rb'"steps"\s*:\s*\[')


class _Coverage(BaseModel, frozen=True):
    kind: str = "unrecorded"
    start: float | None = None
    stop: float | None = None


class _Scored(BaseModel):
    y_obs: float | None = None
    log_score: float | None
    crps: float | None = None
    pit: float | None = None
    interval: dict[str, float | None] = {}


class _Stream(_Scored):
    stream: str
    coverage: _Coverage = _Coverage()


class _Step(_Scored):
    t: FiniteFloat
    ess: float | None = None
    per_stream: list[_Stream] = []


class _Window(BaseModel):
    train_end: FiniteFloat = Field(validation_alias=AliasChoices("train_end", "trained_through"))


class _FilterRun(BaseModel):
    # 0 where no filter ran.
    particles: int = Field(ge=0)
    replicates: int = Field(ge=1)
    # Absent for a single pass, and null where it is not finite.
    mc_se_elpd: float | None = Field(None, ge=0)
    overrides: list[str | dict[str, Any]] = Field([], fail_fast=True)


class _Warning(BaseModel):
    kind: str
    step_count: int = 0
    threshold: float = 0


class _Trace(BaseModel):
    # camdl raises it when a field changes its meaning.
    schema_version: int = Field(le=NEWEST_SCHEMA)
    provenance: Literal["plug_in"] | dict[Literal["posterior"], Any]
    conditioning: (
        Literal["in_sample", "unknown"]
        | dict[Literal["hold_out_tail", "hold_out_declared"], _Window]
    ) = "in_sample"
    basis: (
        Literal["filtered", "simulated_free_forward"] | dict[Literal["ode_free_forward"], Any]
    ) = "filtered"
    derivation: _FilterRun | None = None
    steps: list[_Step] = Field(min_length=1, fail_fast=True)
    warnings: list[_Warning] = Field([], fail_fast=True)


@dataclass(frozen=True, eq=False)
class CamdlFit(FitTable):
    # (time, stream) -> the period that its observation covers, where the trace recorded one.
    coverage: dict[tuple[float, str], _Coverage] | None = None


def is_camdl_trace(path: Path) -> bool:
    if format_of(path, path.name) != "json":
        return False
    data = read_json_bytes(path, path.name)
    return all(re.search(mark, data) for mark in _MARKS) and not re.search(_OF_A_FIT, data)


def json_fit(name: str, path: Path, options: ReadOptions) -> FitTable:
    try:
        trace = _Trace.model_validate_json(read_json_bytes(path, path.name))
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        where = listed([".".join(map(str, first["loc"][:3])) or "the top"])
        message = f"{path.name} is not a camdl trace that can be read: at {where}, {first['msg']}."
        raise RefusalError("bad_file", message) from None
    steps = trace.steps
    if lost := [f"time={step.t:g}" for step in steps if step.log_score is None]:
        raise RefusalError(
            "not_finite",
            f"{path.name} has a null `log_score`, which camdl writes both for an impossible "
            'observation and for a failed score; if it is the first, write "-inf" there, or use '
            "the TSV, which tells them apart.",
            lost[:SHOWN_ROWS],
        )
    streams = sorted({part.stream for step in steps for part in step.per_stream})
    check_shape(len(steps), 4 * len(streams), path.name)
    by_name = [{part.stream: part for part in step.per_stream} for step in steps]
    parts = {stream: _vectors([step.get(stream) for step in by_name]) for stream in streams}
    joint = _vectors(steps) | {"time": _floats([step.t for step in steps])}
    joint["ess"] = _floats([step.ess for step in steps])

    for warning in trace.warnings:
        if warning.kind == "ess_collapse" and (collapsed := joint["ess"] < warning.threshold).any():
            joint["ess_collapse"] = collapsed.astype(np.float64)

    fit = _fit(name, path.name, options, joint, parts, **_how_scored(trace))
    stated = trace.conditioning
    window = None if isinstance(stated, str) else next(iter(stated.values()), None)
    stamp = "in-sample" if window is None else f"trained through {window.train_end:g}"
    notes = [_note(name, warning) for warning in trace.warnings]
    if trace.derivation and any("changed_data" in each for each in trace.derivation.overrides):
        notes.append(_note(name, _Warning(kind="changed_data")))
    vouched = stated == "unknown" and bool({name, path.name} & set(options.held_out))
    if vouched:
        stamp = "held out on your word"
    elif stated == "unknown":
        stamp = "taken as in-sample since its training rows are unknown"
        notes.append(_note(name, _Warning(kind="unknown_conditioning")))

    def build(row_lines: RowLines) -> Candidate:
        return replace(
            fit.build(row_lines),
            in_sample=window is None and not vouched,
            train_end=None if window is None else window.train_end,
            provenance="plug_in" if trace.provenance == "plug_in" else "posterior",
            notes=tuple(notes),
        )

    coverage = {
        (step.t, part.stream): part.coverage
        for step in steps
        for part in step.per_stream
        if part.coverage.kind != "unrecorded"
    }
    kind = f"{fit.kind}, {stamp}"
    return CamdlFit(name, fit.table, kind, fit.used, build, needs_y=False, coverage=coverage)


def _how_scored(trace: _Trace) -> dict[str, Any]:
    basis = trace.basis if isinstance(trace.basis, str) else "ode_free_forward"
    if (run := trace.derivation) is None:
        return {"derivation": Derivation(basis=basis)}
    infinite = run.mc_se_elpd is None and "mc_se_elpd" in run.model_fields_set
    derivation = Derivation(basis=basis, particles=run.particles or None, replicates=run.replicates)
    return {"derivation": derivation, "mc_se": np.inf if infinite else run.mc_se_elpd}


def tsv_fit(name: str, table: Table) -> FitTable | None:
    """None unless the table has camdl's columns."""
    names = table.columns.keys()
    if not (names >= {"t", "log_score"} and names & {"y_obs", "ess"}):
        return None
    if table.time_columns not in ((), ("t",)):
        return None
    columns = {"time": "t", "y": "y_obs", "ess": "ess", **{score: score for score in _SCORES}}
    columns |= {level: f"y_pred_{level}" for level in _INTERVAL}
    lines = {field: table.numbers(column) for field, column in columns.items() if column in names}
    lines["time"] = table.times("t")
    joint, parts = _split_streams(table, lines) if "stream" in names else (lines, {})
    fit = _fit(name, table.name, table.options, joint, parts)
    if {name, table.name} & set(table.options.held_out):
        return replace(fit, kind=f"{fit.kind}, held out on your word")
    note = Note(
        "unstamped_trace",
        f"The TSV of fit '{name}' does not say what its parameters saw, so it is read as "
        "in-sample, as camdl reads a trace with no stamp; send `prequential.json`, which does say, "
        "or, if its rows were held out, name the fit in `--held-out`.",
    )
    return replace(
        fit,
        kind=f"{fit.kind}, taken as in-sample since a TSV has no stamp",
        build=lambda row_lines: replace(fit.build(row_lines), in_sample=True, notes=(note,)),
    )


def check_coverage(fits: Sequence[FitTable]) -> None:
    """One time can close a day's count in one trace and a week's in another."""
    traces = [(fit.table.name, fit.coverage) for fit in fits if isinstance(fit, CamdlFit)]
    seen: dict[tuple[float, str], _Coverage] = {}
    for name, coverage in traces:
        differ = [
            f"time={time:g}, stream={stream}"
            for (time, stream), period in (coverage or {}).items()
            if seen.setdefault((time, stream), period) != period
        ]
        if differ:
            raise RefusalError(
                "stream_mismatch",
                f"The observations of {name} cover other periods than those of an earlier trace; "
                "score every fit on the same observation windows.",
                differ[:SHOWN_ROWS],
            )


Vectors = dict[str, FloatArray]


def _fit(
    name: str,
    file: str,
    options: ReadOptions,
    joint: Vectors,
    parts: dict[str, Vectors],
    **fields: Any,
) -> FitTable:
    joint = _present(joint)
    if len(parts) == 1:
        # A lone stream is the whole observation, and later traces give its CRPS only once.
        joint = _present(next(iter(parts.values()))) | joint
    streams = {
        stream: StreamScores(**{key: part[key] for key in ("y", *_SCORES) if key in _present(part)})
        for stream, part in parts.items()
    }
    fields |= {score: joint[score] for score in _SCORES if score in joint}
    if all(level in joint for level in _INTERVAL):
        fields["interval"] = np.column_stack([joint[level] for level in _INTERVAL])
    details: Vectors = {
        detail: joint[detail] for detail in ("ess", "ess_collapse") if detail in joint
    }

    def build(_: RowLines) -> Candidate:
        return Candidate(name, GivenScores(**fields, streams=streams), details=details)

    columns = {"t": joint["time"]} | ({"y_obs": joint["y"]} if "y" in joint else {})
    roles = {"time_column": "t", "y_column": "y_obs"}
    table = Table.of(file, columns, options.model_copy(update=roles))
    kind = "camdl scores" + (f" with the streams {listed(streams)}" if streams else "")
    return FitTable(name, table, kind, frozenset(), build, needs_y=False)


def _split_streams(table: Table, lines: Vectors) -> tuple[Vectors, dict[str, Vectors]]:
    """The `joint` lines are the trace; adding the streams' lines to them would count twice."""
    labels = table.labels("stream")
    names = labels.names.to_pylist()
    if _JOINT not in names and len(names) != 1:
        raise RefusalError(
            "stream_mismatch",
            f"{table.name} has no `{_JOINT}` lines, and the streams' log scores do not add up to "
            "the joint one; send `prequential.json`.",
        )
    whole = labels.codes == (names.index(_JOINT) if _JOINT in names else 0)
    times = pd.Index(lines["time"][whole])
    check_shape(len(times), 4 * len(names), table.name)
    cells = pd.MultiIndex.from_arrays([lines["time"], labels.codes])
    stray = cells.duplicated() | labels.missing | ~pd.Index(lines["time"]).isin(times)
    if stray.any():
        problem = f"needs each stream once at each time, beside a `{_JOINT}` line"
        raise table.column("stream").refusal("duplicate_key", problem, stray)
    places = times.get_indexer(lines["time"]), labels.codes
    matrices = {field: np.full((len(times), len(names)), np.nan) for field in lines}
    for field, matrix in matrices.items():
        matrix[places] = lines[field]
    parts = {
        stream: {field: matrix[:, code] for field, matrix in matrices.items()}
        for code, stream in enumerate(names)
        if stream != _JOINT
    }
    return {field: values[whole] for field, values in lines.items()}, parts


def _vectors(steps: Sequence[_Scored | None]) -> Vectors:
    fields = {"y": "y_obs", **{score: score for score in _SCORES}}
    found = {key: [step and getattr(step, name) for step in steps] for key, name in fields.items()}
    found |= {level: [step and step.interval.get(level) for step in steps] for level in _INTERVAL}
    return {key: _floats(values) for key, values in found.items()}


def _present(vectors: Vectors) -> Vectors:
    return {key: values for key, values in vectors.items() if not np.isnan(values).all()}


def _floats(values: Sequence[Any]) -> FloatArray:
    return np.array(values, dtype=np.float64)


def _note(name: str, warning: _Warning) -> Note:
    texts = {
        "ess_collapse": f"its filter's effective sample size fell below {warning.threshold:g} on "
        f"{warning.step_count} steps, so their scores are noisy; run more particles",
        "starts_at_prior": "its first step was predicted before any data, which scores the "
        "initial state as much as the model; start scoring later",
        "samples_not_saved": "its predictive samples were not saved, so its CRPS and PIT cannot "
        "be worked out again",
        "forcing_held": "a forcing was held at its last value beyond its data, so later steps "
        "score the model with that forcing frozen",
        "changed_data": "its data changed after it was fitted",
        "unknown_conditioning": "nothing says which rows its parameters saw, so it is read as "
        "in-sample; if the scored rows were held out, name the fit in `--held-out`",
    }
    code = warning.kind if warning.kind in texts else "camdl_warning"
    return Note(code, f"camdl warns of fit '{name}': {texts.get(code, listed([warning.kind]))}.")
