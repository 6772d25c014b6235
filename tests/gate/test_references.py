"""Against R's answers, as recorded with the reference data."""

import numpy as np
import pandas as pd
import pytest

from gate import Policy, judge
from scoring.kinds import Point, Quantiles
from tests.support.judged import codes, given, on_gains, traced, verdict
from tests.support.shared import DATA, needs_data

pytestmark = needs_data
HUB = DATA / "flusight_2024_25"


def test_newey_west_matches_sandwich():
    for case in pd.read_csv(DATA / "camdl/newey_west_ref.tsv", sep="\t", comment="#").itertuples():
        gains = np.array(case.d.split(","), dtype=float)
        old = given("old", np.zeros(case.t))
        judgement = judge(old, [given("new", gains)], Policy(test="newey_west"))
        paired, row = judgement.verdicts[0].evidence.paired, judgement.table[1]
        assert (paired.lag, paired.se) == (case.lag, pytest.approx(case.se_mean / case.hln))
        assert (row.se_delta_elpd, row.lag1_autocorr) == pytest.approx(
            (paired.se * case.t, case.lag1)
        )


def test_paired_t_matches_dm_test_one_step_ahead():
    errors = pd.read_csv(DATA / "wwwusage/errors.csv")
    result = on_gains((errors.e_ets**2 - errors.e_arima**2).to_numpy(), test="paired_t")
    assert result.p_value == pytest.approx(0.0593178558822261)


def test_vuong_and_clarke_match_pscl():
    scores = pd.read_csv(DATA / "biochemists/pointwise_loglik.csv")
    for pair in pd.read_csv(DATA / "biochemists/expected_vuong.csv").itertuples():
        new = given("new", scores[pair.model1].to_numpy(), n_params=pair.k1)
        old = given("old", scores[pair.model2].to_numpy(), n_params=pair.k2)
        evidence = verdict(old, new, nonnested=True).evidence
        found = (
            evidence.vuong.raw_statistic,
            evidence.vuong.aic_statistic,
            evidence.vuong.statistic,
        )
        assert found == pytest.approx((pair.z_raw, pair.z_aic, pair.z_bic))
        assert evidence.vuong.p_value == pytest.approx(2 * pair.p_bic)
        assert evidence.clarke.raw_wins == pair.clarke_wins1
        if pair.k1 == pair.k2:
            assert evidence.clarke.p_value == pytest.approx(pair.clarke_p_two_sided)


def test_the_elpd_band_matches_loo():
    wells = pd.read_csv(DATA / "loo/wells_pointwise_elpd.csv")
    old, new = (
        given(name, wells[name].to_numpy(), elpd_pointwise=wells[name].to_numpy())
        for name in ("elpd_loo_arsenic", "elpd_loo_log_arsenic")
    )
    elpd = verdict(old, new).evidence.elpd
    assert (elpd.elpd_diff, elpd.se) == pytest.approx((16.363775, 4.422479))


def test_the_boarding_school_table():
    folder = DATA / "camdl/boarding_school"

    def fit(name):
        table = pd.read_csv(folder / f"{name}.tsv", sep="\t")
        scores = {column: table[column].to_numpy() for column in ("log_score", "crps", "pit")}
        return given(name, time=table.t, y=table.y_obs, **scores)

    table = judge(
        fit("procnoise"), [fit("poisson"), fit("negbin")], Policy(test="newey_west")
    ).table
    expected = pd.read_csv(folder / "expected.csv", index_col="model")
    for row in table:
        known = expected.loc[row.model]
        assert (row.elpd, row.crps, row.pit_cov90) == pytest.approx(tuple(known.iloc[:3]))
    for row in table[1:]:
        known = expected.loc[row.model]
        assert row.delta_elpd == pytest.approx(known.delta_elpd)
        assert row.se_delta_elpd == pytest.approx(known.se_newey_west_hln)
        assert row.evidence == "within_noise"


def test_nord_pool():
    prices = pd.read_csv(DATA / "epf_np/Forecasts_NP_DNN_LEAR_ensembles.csv.gz")
    hours = np.arange(len(prices))

    def judged(time, **policy):
        old, new = (
            traced(name, Point(values=prices[name].to_numpy()), y=prices["Real price"], time=time)
            for name in ("LEAR Ensemble", "DNN Ensemble")
        )
        return verdict(old, new, **policy)

    hourly = judged(hours)
    assert (hourly.promote, hourly.p_value) == (True, pytest.approx(0.029, abs=0.0005))
    errors = [judged(time, test="newey_west").evidence.paired.se for time in (hours // 24, hours)]
    expected = pd.read_csv(DATA / "epf_np/expected_newey_west.csv").se_mean_adjust
    assert errors == pytest.approx(expected.tolist())


def hub_fit(model, scale):
    files = sorted((HUB / "model-output" / model).glob("*.csv"))
    table = pd.concat(pd.read_csv(file, dtype=str) for file in files)
    wanted = (table.target == "wk inc flu hosp") & (table.output_type == "quantile")
    table = table[wanted & table.horizon.isin(list("0123"))]
    wide = table.astype({"output_type_id": float, "value": float}).pivot(
        index=["reference_date", "location", "horizon", "target_end_date"],
        columns="output_type_id",
        values="value",
    )
    rows = wide.index.to_frame(index=False)
    truth = pd.read_csv(HUB / "target-data/target-hospital-admissions.csv", dtype={"location": str})
    y = rows.merge(
        truth, "left", left_on=["target_end_date", "location"], right_on=["date", "location"]
    )
    return traced(
        model,
        Quantiles(levels=wide.columns.to_numpy(), values=wide.to_numpy()),
        y=y.value,
        time=rows.reference_date.to_numpy("datetime64[D]").astype(float),
        keys={"location": rows.location, "horizon": rows.horizon},
        options=Policy(scale=scale).scoring_options(),
    )


def test_flusight_on_the_log_scale():
    models = ("FluSight-baseline", "FluSight-ensemble", "UMass-flusion")
    baseline, ensemble, flusion = (hub_fit(model, "log") for model in models)
    won = verdict(baseline, ensemble, scale="log")
    assert (won.promote, won.calibration_status) == (True, "passed")
    assert won.p_value == pytest.approx(0.0003, abs=0.00005)
    tied = verdict(ensemble, flusion, scale="log", common_rows=True)
    assert (tied.favored, tied.evidence.rows.judged) == ("tie", 816)


def test_flusight_on_the_natural_scale():
    fits = [hub_fit(model, "natural") for model in ("FluSight-baseline", "FluSight-ensemble")]
    assert verdict(*fits, test="paired_t").evidence.paired.statistic == pytest.approx(6.586056409)
    result = verdict(*fits, test="newey_west")
    assert result.evidence.paired.se == pytest.approx(126.490878274543)
    assert "concentrated" in codes(result.caveats)
    assert result.evidence.drivers.slices[0].label == "location=US"
