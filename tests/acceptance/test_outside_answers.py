"""Through HTTP, the service gives the answers that R and the published sources give."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.support.shared import DATA, needs_data
from tests.support.tasks import Task, answered

pytestmark = needs_data
HUB = DATA / "flusight_2024_25"
ADMISSIONS = {"target": "wk inc flu hosp", "horizons": [0, 1, 2, 3]}


def close(expected, rel=1e-9):
    return pytest.approx(expected, rel=rel, abs=1e-12)


def scores(**vectors):
    return {"kind": "scores", **{name: list(values) for name, values in vectors.items()}}


def from_hub(api, path, champion, challenger, read=ADMISSIONS, **more):
    folders = ["target-data", *(f"model-output/{name}" for name in (champion, challenger) if name)]
    files = [
        ("files", (f"hub/{file.relative_to(HUB)}", file.read_bytes()))
        for folder in folders
        for file in (HUB / folder).iterdir()
    ]
    fits = {"champion": champion and {"name": champion}, "challengers": [{"name": challenger}]}
    body = {"hub": "hub", "read": read, **fits, **more}
    return api.post(path, data={"round": json.dumps(body)}, files=files)


@pytest.mark.parametrize("pair", range(4))
def test_flusight_wis(api, pair):
    expected = pd.read_csv(HUB / "expected/pairs.csv").iloc[pair]
    policy = {"common_rows": True, "test": "paired_t"}
    response = from_hub(api, "/v1/compare", expected.champion, expected.challenger, policy=policy)
    answer = answered(response, 200)
    assert [row["score"] for row in answer["table"]] == close(
        [expected.champion_wis, expected.challenger_wis]
    )
    assert answer["table"][1]["t_score"] == expected.n_pairs
    assert answer["verdicts"][0]["evidence"]["paired"]["statistic"] == close(expected.naive_iid_t)


def test_flusight_fair_crps(api):
    read = {**ADMISSIONS, "output_type": "sample"}
    response = from_hub(api, "/v1/compare", "FluSight-baseline", "UMass-trends_ensemble", read)
    means = [row["crps"] for row in answered(response, 200)["table"]]
    assert means == pytest.approx([313.348423, 263.387169], abs=5e-7)


def test_the_flusight_ensemble_dethrones_the_baseline_and_flusion_then_ties(api):
    task = Task(api, scale="log")
    rounds = f"{task.path}/rounds"
    won = answered(from_hub(api, rounds, "FluSight-baseline", "FluSight-ensemble"), 201)
    (verdict,) = won["verdicts"]
    assert verdict["p_value"] == pytest.approx(0.0003, abs=0.0001)
    assert verdict["calibration_status"] == "passed"
    answered(task.promote(verdict), 201)

    refusal = answered(from_hub(api, rounds, "FluSight-ensemble", "UMass-flusion"), 422)
    assert "common_rows" in refusal["detail"]
    task.patch(common_rows=True)
    tied = answered(from_hub(api, rounds, "FluSight-ensemble", "UMass-flusion"), 201)
    assert (tied["verdicts"][0]["favored"], tied["winner"]) == ("tie", None)
    assert task.champion == "FluSight-ensemble"


def test_the_nord_pool_dnn_ensemble_dethrones_lear(api):
    task = Task(api)
    table = DATA / "epf_np/Forecasts_NP_DNN_LEAR_ensembles.csv.gz"
    body = {
        "table": table.name,
        "read": {"y_column": "Real price"},
        "champion": "LEAR Ensemble",
        "challengers": ["DNN Ensemble"],
    }
    files = {"files": (table.name, table.read_bytes())}
    response = api.post(f"{task.path}/rounds", data={"round": json.dumps(body)}, files=files)
    answer = answered(response, 201)
    assert [row["score"] for row in answer["table"]] == pytest.approx(
        [1.737814, 1.683380], abs=5e-7
    )
    assert answer["verdicts"][0]["p_value"] == pytest.approx(0.029, abs=0.001)
    answered(task.promote(answer["verdicts"][0]), 201)
    assert task.champion == "DNN Ensemble"


def test_wells_elpd(compare):
    wells = pd.read_csv(DATA / "loo/wells_pointwise_elpd.csv")
    fits = [
        {"predictions": scores(log_score=elpd), "elpd_pointwise": list(elpd)}
        for elpd in (wells.elpd_loo_arsenic, wells.elpd_loo_log_arsenic)
    ]
    elpd = compare(*fits)["verdicts"][0]["evidence"]["elpd"]
    assert (elpd["elpd_diff"], elpd["se"]) == pytest.approx((16.363775, 4.422479), abs=5e-7)


@pytest.mark.parametrize("pair", range(10))
def test_biochemists_vuong(compare, pair):
    log_scores = pd.read_csv(DATA / "biochemists/pointwise_loglik.csv")
    expected = pd.read_csv(DATA / "biochemists/expected_vuong.csv").iloc[pair]
    champion, challenger = (
        {"predictions": scores(log_score=log_scores[model]), "n_params": int(count)}
        for model, count in ((expected.model2, expected.k2), (expected.model1, expected.k1))
    )
    evidence = compare(champion, challenger, nonnested=True)["verdicts"][0]["evidence"]
    statistics = [
        evidence["vuong"][name] for name in ("raw_statistic", "aic_statistic", "statistic")
    ]
    assert statistics == close([expected.z_raw, expected.z_aic, expected.z_bic])
    assert evidence["clarke"]["raw_wins"] == expected.clarke_wins1


def test_biochemists_closed_forms(compare):
    fitted = pd.read_csv(DATA / "biochemists/parametric_forecasts.csv")
    log_scores = pd.read_csv(DATA / "biochemists/pointwise_loglik.csv")
    families = {
        "poisson": {"mean": list(fitted.poisson_mu)},
        "negative_binomial": {"mean": list(fitted.negbin_mu), "size": list(fitted.negbin_size)},
    }
    fits = [{"kind": "distribution", "family": name, "params": p} for name, p in families.items()]
    table = compare(*fits, dataset={"y": list(fitted.y)})["table"]
    assert [row["crps"] for row in table] == close(
        list(fitted[["poisson_crps", "negbin_crps"]].mean())
    )
    assert [row["elpd"] for row in table] == close(list(log_scores[["poisson", "negbin"]].sum()))


def test_the_boarding_school_table(compare):
    folder = DATA / "camdl/boarding_school"
    names = ["procnoise", "poisson", "negbin"]
    traces = [pd.read_csv(folder / f"{name}.tsv", sep="\t") for name in names]
    fits = [scores(log_score=t.log_score, crps=t.crps, pit=t.pit) for t in traces]
    dataset = {"y": list(traces[0].y_obs), "time": list(traces[0].t)}
    table = compare(*fits, dataset=dataset, test="newey_west")["table"]
    expected = pd.read_csv(folder / "expected.csv", index_col="model").loc[names]
    for column, source in (("elpd", "elpd"), ("crps", "mean_crps"), ("pit_cov90", "pit_cov90")):
        assert [row[column] for row in table] == close(list(expected[source]))
    for column, source in (("delta_elpd", "delta_elpd"), ("se_delta_elpd", "se_newey_west_hln")):
        assert [row[column] for row in table[1:]] == close(list(expected[source])[1:])
    assert [row["evidence"] for row in table[1:]] == ["within_noise"] * 2


def fixture_rows(name):
    return list(pd.read_csv(DATA / "camdl" / name, sep="\t", comment="#").itertuples())


def test_camdl_newey_west(compare):
    cases = fixture_rows("newey_west_ref.tsv")
    assert len(cases) == 5
    for case in cases:
        gains = [float(text) for text in case.d.split(",")]
        dataset = {"y": [0] * case.t, "time": list(range(case.t))}
        fits = scores(log_score=[0] * case.t), scores(log_score=gains)
        answer = compare(*fits, dataset=dataset, test="newey_west")
        row, paired = answer["table"][1], answer["verdicts"][0]["evidence"]["paired"]
        assert paired["se"] == close(case.se_mean / case.hln)
        assert row["se_delta_elpd"] == close(case.t * case.se_mean / case.hln)
        assert row["lag1_autocorr"] == close(case.lag1)


def test_camdl_scores(api):
    cases = fixture_rows("prequential_scores_ref.tsv")
    assert {case.axis for case in cases} == {
        "crps_exact",
        "pit_exact",
        "logscore",
        "crps_closed_form_hist",
    }
    for case in cases:
        if case.axis == "crps_closed_form_hist":
            values, counts = np.array([pair.split(":") for pair in case.samples.split(",")], int).T
            draws = np.repeat(values, counts).tolist()
        else:
            draws = [float(text) for text in case.samples.split(",")]
        predictions = {"kind": "samples", "draws": [draws]}
        if case.axis == "logscore":
            predictions["log_density"] = [draws]
        fits = [{"name": name, "predictions": predictions} for name in "ab"]
        y = 0 if case.axis == "logscore" else case.y
        played = Task(api).play(
            {"dataset": {"y": [y]}, "champion": fits[0], "challengers": fits[1:]}
        )
        row = played["table"][0]
        if case.axis == "pit_exact":
            path = f"/v1/verdicts/{played['verdicts'][0]['id']}/pointwise"
            (pit,) = api.get(path).json()["champion_pit"]
            assert case.oracle_a - case.tol <= pit <= case.oracle_c + case.tol
        else:
            found = row["elpd" if case.axis == "logscore" else "crps"]
            expected = case.oracle_b if case.axis == "crps_exact" else case.oracle_a
            assert found == pytest.approx(expected, abs=case.tol)
