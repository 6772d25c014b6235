"""Scores a series' pooled passes, jointly and for each stream."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from scoring.arrays import BoolArray, FloatArray
from scoring.kinds import Samples
from scoring.models.compartmental.passes import PooledPasses
from scoring.models.compartmental.timeline import Timeline
from scoring.models.forecasts import blocks, score_rows, stacked
from scoring.options import ScoringOptions
from scoring.rows import Rows
from scoring.rules.logs import log_mean_exp
from scoring.trace import Scores


def pooled_scores(
    pooled: PooledPasses,
    timeline: Timeline,
    rows: Rows,
    streams: Mapping[str, int],
    options: ScoringOptions,
) -> tuple[FloatArray, Scores]:
    """The joint observation, which is the sum of the observed streams, and its scores.

    `rows` are the scored stops, and `streams` those to report apart.
    """
    at = timeline.slots >= 0
    observed, logs = timeline.y[at], pooled.logs[:, at]
    y = np.nansum(observed, axis=1)
    replicates = logs[:, :, -1].T
    joint = _scores(pooled.samples, replicates, rows, y, options)
    parts = {}
    for name, stream in streams.items():
        own = observed[:, stream]
        samples = pooled.samples[:, stream : stream + 1]
        scores = _scores(samples, logs[:, :, stream].T, rows, np.nan_to_num(own), options)
        parts[name] = replace(_blanked(scores, np.isnan(own)), details={"y": own})
    return y, replace(joint, replicates=replicates, details={"ess": pooled.ess[at]}, streams=parts)


def _scores(
    samples: NDArray[np.float32],
    logs: FloatArray,
    rows: Rows,
    y: FloatArray,
    options: ScoringOptions,
) -> Scores:
    parts = []
    for block in blocks(len(rows), samples.shape[2]):
        ensemble = Samples(draws=samples[block].sum(axis=1, dtype=np.float64))
        parts.append(score_rows(ensemble, rows[block], y[block], options))
    scores = stacked(parts)
    objectives = {**scores.objectives}
    objectives["log_score"] = log_mean_exp(logs)
    return replace(scores, objectives=objectives, support="mass")


def _blanked(scores: Scores, unobserved: BoolArray) -> Scores:
    for values in (*scores.objectives.values(), scores.pit, scores.interval):
        if values is not None:
            values[unobserved] = np.nan
    return scores
