"""Answers computed in R, on public data."""

import numpy as np
import pandas as pd
import pytest

from scoring import crps_ensemble
from scoring.kinds import Distribution, GivenScores, Quantiles, Samples
from scoring.kinds.base import ObservedRows
from scoring.options import ScoringOptions
from tests.support.scored import scored
from tests.support.shared import DATA, needs_data

pytestmark = needs_data
HUB = DATA / "flusight_2024_25"
FORECAST = ["reference_date", "location", "horizon"]


def pit_at(predictions, y, v):
    observed = ObservedRows(len(y), np.asarray(y, dtype=float), np.full(len(y), v))
    return predictions.score(observed, ScoringOptions()).pit


@pytest.mark.parametrize("model", ["poisson", "negbin"])
def test_biochemists(model):
    table = pd.read_csv(DATA / "biochemists/parametric_forecasts.csv")
    family, params = "poisson", {"mean": table[f"{model}_mu"].to_numpy()}
    if model == "negbin":
        family, params["size"] = "negative_binomial", table.negbin_size.to_numpy()
    predictions = Distribution(family=family, params=params)
    found = scored(predictions, table.y).objectives
    logs = pd.read_csv(DATA / "biochemists/pointwise_loglik.csv")[model]
    np.testing.assert_allclose(found["log_score"], logs, rtol=1e-9)
    np.testing.assert_allclose(found["crps"], table[f"{model}_crps"], rtol=1e-9)
    for v, side in enumerate(["lower", "upper"]):
        expected = table[f"{model}_pit_{side}"]
        np.testing.assert_allclose(pit_at(predictions, table.y, v), expected, atol=1e-12)


def test_gdp_draws():
    table, expected = (
        pd.read_csv(DATA / f"gdp_draws/{name}.csv") for name in ("draws", "expected")
    )
    draws = table.filter(like="draw").to_numpy()
    np.testing.assert_allclose(crps_ensemble(table.observed, draws), expected.crps_fair, rtol=1e-9)
    np.testing.assert_allclose(scored(Samples(draws=draws), table.observed).pit, expected.pit)


def test_camdl_kernels():
    table = pd.read_csv(DATA / "camdl/prequential_scores_ref.tsv", sep="\t", comment="#")
    cases = {
        axis: [(row, [row.samples.split(",")]) for row in rows.itertuples()]
        for axis, rows in table.groupby("axis")
    }
    for row, cells in cases["crps_exact"]:
        crps = scored(Samples(draws=cells), [row.y]).objectives["crps"][0]
        assert crps == pytest.approx(row.oracle_b, abs=row.tol)
    for row, cells in cases["pit_exact"]:
        pits = [pit_at(Samples(draws=cells), [row.y], v)[0] for v in (0, 0.5, 1)]
        assert pits == pytest.approx([row.oracle_a, row.oracle_b, row.oracle_c], abs=row.tol)
    for row, cells in cases["logscore"]:
        log_score = scored(GivenScores(log_score_replicates=cells)).objectives["log_score"][0]
        assert log_score == pytest.approx(row.oracle_a, abs=row.tol)


def baseline_forecasts(output_type, answers):
    files = sorted((HUB / "model-output/FluSight-baseline").glob("*.csv"))
    lines = pd.concat(
        pd.read_csv(file, dtype={"location": str, "output_type_id": str}) for file in files
    )
    lines = lines[(lines.output_type == output_type) & (lines.target == "wk inc flu hosp")]
    expected = pd.read_csv(HUB / "expected" / answers, dtype={"location": str})
    expected = expected.query("model == 'FluSight-baseline' and target == 'wk inc flu hosp'")
    return lines, expected.set_index(FORECAST).sort_index()


def test_flusight_quantiles():
    lines, expected = baseline_forecasts("quantile", "wis_pointwise.csv.gz")
    wide = lines.pivot(index=FORECAST, columns="output_type_id", values="value").loc[expected.index]
    found = scored(Quantiles(levels=list(wide), values=wide.to_numpy()), expected.observed)
    np.testing.assert_allclose(found.objectives["wis"], expected.wis, rtol=1e-9)
    np.testing.assert_allclose(found.objectives["absolute_error"], expected.ae_median, rtol=1e-9)
    covered = expected.observed.between(found.interval[:, 0], found.interval[:, 2])
    np.testing.assert_array_equal(covered, expected.interval_coverage_90)


def test_flusight_samples():
    lines, expected = baseline_forecasts("sample", "sample_scores_pointwise.csv")
    draws = lines.groupby(FORECAST).value.agg(list).loc[expected.index].tolist()
    found = scored(Samples(draws=draws), expected.observed)
    np.testing.assert_allclose(found.objectives["crps"], expected.crps_fair, rtol=1e-9)
    assert ((expected.pit_lower <= found.pit) & (found.pit <= expected.pit_upper)).all()
