"""Short ways to build traces and verdicts for the gate's tests."""

from dataclasses import replace

import numpy as np

from gate import Policy, judge
from scoring.candidate import Candidate
from scoring.dataset import Dataset
from scoring.kinds import Distribution, GivenScores, Scalar
from scoring.labels import Labels
from scoring.options import ScoringOptions
from scoring.outcomes import outcomes_of
from scoring.rows import Rows
from scoring.tracing import score

_OF_SCORES = {"score", *GivenScores.model_fields}


def traced(name, predictions, *, y=None, time=None, keys=None, options=None, **stamps):
    """A fit that brings its own rows and observations."""
    rows = None
    if time is not None or keys:
        labels = {column: Labels.of(list(values)) for column, values in (keys or {}).items()}
        size = len(time if time is not None else next(iter(labels.values())))
        rows = Rows.build(size, None if time is None else np.asarray(time, float), labels)
    y = None if y is None else np.asarray(y, float)
    return score(Candidate(name, predictions, rows, y, **stamps), None, options or ScoringOptions())


def observed_on(name, predictions, y, weights=None, **options):
    """A fit on a dataset of numbers or classes."""
    rows = replace(Rows.build(len(y)), weights=weights)
    dataset = Dataset(outcomes_of(np.asarray(y).tolist()), rows)
    return score(Candidate(name, predictions), dataset, ScoringOptions(**options))


def given(name, log_score=None, **fields):
    own = {key: fields.pop(key) for key in list(fields) if key in _OF_SCORES}
    return traced(name, GivenScores(log_score=log_score, **own), **fields)


def normal(name, mean, sd, **fields):
    return traced(name, Distribution(family="normal", params={"mean": mean, "sd": sd}), **fields)


def scalar(name, value):
    return traced(name, Scalar(value=value))


def verdict(champion, challenger, **policy):
    return judge(champion, [challenger], Policy(**policy)).verdicts[0]


def on_gains(gains, *, time=None, keys=None, **policy):
    """The verdict on a challenger with these gains in log score."""
    rows = {"time": time, "keys": keys}
    return verdict(
        given("old", np.zeros(len(gains)), **rows), given("new", gains, **rows), **policy
    )


def gains_with_p(p_value, size=40, seed=0):
    """Positive gains on which `paired_t` gives exactly this p-value."""
    from scipy import stats

    noise = stats.zscore(np.random.default_rng(seed).normal(size=size), ddof=1)
    return noise + stats.t.isf(p_value / 2, size - 1) / np.sqrt(size)


def codes(remarks):
    return [remark.code for remark in remarks]


def check(verdict, name):
    return next(each for each in verdict.checks if each.name == name)
