"""The benchmark in small. Each bound is the expected rate plus about three standard errors."""

import re

import numpy as np
import pytest

from benchmarks import error_rates
from benchmarks.simulation import groups, noise
from benchmarks.simulation.experiments import Calibration, Crowd, OneRound, Retries, WeeklyLooks
from benchmarks.simulation.gates import Dethrone, judge_gains
from benchmarks.simulation.groups import SharedLuck
from gate import Policy
from scoring.rows import Rows
from tests.support.shared import ROOT

DEFAULT = Dethrone(Policy())
TEXTBOOK = Dethrone(Policy(test="paired_t", reuse_guard=False))


@pytest.mark.parametrize(
    ("experiment", "runs", "bound"),
    [
        (OneRound(noise.autoregressive(0.5), 50), 1000, 0.045),
        (OneRound(noise.overlapping, 50), 1000, 0.045),
        (OneRound(noise.big_losses, 50), 1000, 0.04),
        (OneRound(noise.autoregressive(0.95), 200), 300, 0.11),
        (OneRound(noise.common_shock, 30), 150, 0.065),
        (OneRound(noise.overlapping, 8), 1000, 0.055),
        (SharedLuck(groups.Customers(20), {"customer": 1}), 400, 0.05),
        (SharedLuck(groups.Repeats("seed", 3), {"seed": 1}), 400, 0.05),
        (SharedLuck(groups.Origins(2), {"cutoff": 1}), 400, 0.05),
        (Retries(100), 150, 0.1),
        (WeeklyLooks(), 150, 0.1),
    ],
)
@pytest.mark.simulation
def test_the_default_holds_where_the_textbook_gate_does_not(experiment, runs, bound):
    assert experiment.promoted(DEFAULT, runs, 0) <= bound < experiment.promoted(TEXTBOOK, runs, 0)


@pytest.mark.simulation
def test_clear_losers_do_not_help_the_others():
    assert Crowd(100).promoted(DEFAULT, 150, 0) <= 0.05


def test_a_true_winner_is_found_and_its_gain_covered():
    experiment = OneRound(noise.shifted(2.8), 200)
    assert experiment.promoted(DEFAULT, 400, 0) >= 0.67
    assert OneRound(noise.independent, 200).covered(Policy(), 400, 0) >= 0.92


@pytest.mark.simulation
def test_harmless_columns_cost_little_power():
    assert SharedLuck(groups.harmless_columns, {}, 2.8).promoted(DEFAULT, 200, 0) >= 0.66


@pytest.mark.simulation
def test_calibration_vetoes_the_overconfident_and_few_others():
    assert Calibration(200).vetoed(Policy(), 300, 0) <= 0.085
    assert Calibration(200, spread=0.6).vetoed(Policy(), 100, 0) >= 0.95


@pytest.mark.parametrize("test", ["auto", "paired_t", "newey_west"])
@pytest.mark.parametrize("time", [np.arange(30.0), np.arange(30.0) // 2, None])
def test_the_rounds_that_the_benchmark_skips_could_not_promote(test, time):
    rounds = np.random.default_rng(0).normal(0.35, size=(60, 2, 30))
    rows, policy = Rows.build(30, time), Policy(test=test)
    judged = [judge_gains(gains, rows, policy).winner is not None for gains in rounds]
    assert 0 < sum(judged) < 60
    assert Dethrone(policy).promotes(rounds, rows, ()).tolist() == judged


def layout(markdown):
    """Each table line's first cell and width, apart from the column that needs another package."""
    lines = []
    for table in re.findall(r"(?:^\|.*\n)+", markdown, re.MULTILINE):
        header, *rows = (line.split("|")[1:-1] for line in table.splitlines())
        lines.append([cell for cell in header if cell != " mixle "])
        lines += [[cells[0], len(cells) - (" mixle " in header)] for cells in rows]
    return lines


@pytest.mark.simulation
def test_the_benchmark_prints_the_tables_of_the_docs(capsys):
    error_rates.main(["--runs", "1", "--jobs", "1"])
    page = (ROOT / "docs/error-rates.md").read_text("utf-8")
    # The tables from there on come from the other benchmarks.
    page = page.partition("## Looking at every step")[0]
    assert layout(capsys.readouterr().out) == layout(page)
