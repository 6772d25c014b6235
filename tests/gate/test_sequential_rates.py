import numpy as np
import pytest

from benchmarks import sequential
from benchmarks.simulation import noise
from tests.support.judged import on_gains
from tests.support.shared import DATA, needs_data


@pytest.mark.parametrize("series", [True, False])
def test_the_benchmark_agrees_with_the_gate(series):
    runs = noise.autoregressive(0.3, noise.heavy_tailed)(np.random.default_rng(0), 24, 60) + 0.8
    policy = {"test": "sequential", "independent": not series}
    verdicts = [on_gains(run, time=np.arange(60), **policy) for run in runs]
    first = sequential.first_wins(runs, range(8, 61), series)
    assert [each.evidence.paired.first_won or np.inf for each in verdicts] == first.tolist()
    last = np.isfinite(sequential.first_wins(runs, [60], series))
    assert [each.promote for each in verdicts] == last.tolist()
    assert 0 < last.sum() < 24


def test_skipping_hopeless_looks_changes_no_run(monkeypatch):
    runs = noise.big_losses(np.random.default_rng(0), 40, 4000) + 0.07
    screened = sequential.first_wins(runs, range(1100, 4000, 100), False)
    monkeypatch.setattr(sequential, "_SCREENED", 4000)
    assert (sequential.first_wins(runs, range(1100, 4000, 100), False) == screened).all()
    assert 0 < np.isfinite(screened).sum() < 40


def test_overlapping_forecasts_that_are_no_better_are_rarely_promoted():
    runs = noise.overlapping(np.random.default_rng(0), 1500, 104)
    assert np.isfinite(sequential.first_wins(runs, sequential.WEEKLY)).mean() <= 0.04


@needs_data
def test_three_seasons_of_flusight_meet_their_targets():
    lines = sequential.flusight(DATA / "flusight_weekly/pairs.csv.gz")
    assert [met for *_, met in lines] == [True, True]
