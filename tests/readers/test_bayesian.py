"""Log-likelihood matrices and ArviZ files."""

import io
import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from arviz_stats.base import array_stats
from scipy import signal, stats

from scoring.rules.convergence import largest_rhat, rhat_limit
from tests.support.judged import codes, verdict
from tests.support.reading import read, refusal, traces, write
from tests.support.shared import DATA, needs_data

Y = np.array([0.3, -1.1, 0.8, 0.1, -0.4, 1.2])
# The mean of a normal with sd 1 under a flat prior, for which leave-one-out has a closed form.
MEANS = np.random.default_rng(0).normal(Y.mean(), len(Y) ** -0.5, (4, 1000, 1))
LOG_LIKELIHOOD = stats.norm.logpdf(Y, MEANS)
EXACT = stats.norm.logpdf(Y, (Y.sum() - Y) / 5, np.sqrt(1 + 1 / 5))
MATRIX = LOG_LIKELIHOOD.reshape(-1, len(Y))


def save(path, dimension="y_dim_0", coordinate=range(6), names=("y",)):
    coords = {dimension: list(coordinate)}
    draws = dict.fromkeys(names, (("chain", "draw", dimension), LOG_LIKELIHOOD))
    groups = {
        "log_likelihood": xr.Dataset(draws, coords | {"chain": range(4), "draw": range(1000)}),
        "observed_data": xr.Dataset({"y": (dimension, Y)}, coords),
    }
    xr.DataTree.from_dict(groups).to_netcdf(path, engine="h5netcdf")
    return path


@needs_data
@pytest.mark.parametrize(("method", "total"), [("loo", -83.589226), ("waic", -83.530326)])
def test_the_example_matrix_gives_the_values_of_rs_loo(method, total):
    (trace,) = traces(DATA / "loo" / "example_loglik_matrix.csv.gz", elpd=method)
    expected = pd.read_csv(DATA / "loo" / "example_expected_pointwise.csv")
    assert trace.elpd_pointwise == pytest.approx(expected[f"elpd_{method}"].tolist(), rel=1e-9)
    assert trace.scores.objectives["log_score"].sum() == pytest.approx(total, abs=1e-6)
    assert trace.provenance == "posterior"
    if method == "loo":
        assert trace.scores.details["pareto_k"] == pytest.approx(expected["pareto_k"].tolist())


def test_an_arviz_file_gives_the_exact_leave_one_out_density(tmp_path):
    (trace,) = traces(save(tmp_path / "fit.nc"))
    assert trace.elpd_pointwise == pytest.approx(EXACT, abs=0.03)
    assert trace.y.tolist() == Y.tolist()
    assert not trace.rows.identified


def test_coordinates_are_keys_or_times(tmp_path):
    (keyed,) = traces(save(tmp_path / "a.nc", "Site", "fedcba"))
    assert keyed.rows.keys["site"].tolist() == list("abcdef")
    assert keyed.y.tolist() == Y[::-1].tolist()
    dates = pd.date_range("2025-01-04", periods=6, freq="7D")
    (timed,) = traces(save(tmp_path / "b.nc", "date", dates))
    assert (timed.rows.time == dates).all()


def test_one_of_several_variables_must_be_named(tmp_path):
    path = save(tmp_path / "fit.nc", names=("y", "z"))
    assert "--variable" in refusal(path).message
    assert read(path, variable="z").dataset is None


def test_stans_output_is_read_by_its_log_lik_columns(tmp_path):
    frame = pd.DataFrame(MATRIX, columns=[f"log_lik.{n}" for n in range(1, 7)]).iloc[:, ::-1]
    header, lines = frame.assign(lp__=0, **{"mu.1": 1}).to_csv(index=False).split("\n", 1)
    text = f"# model = m\n#   num_samples = 1000\n{header}\n# Step size = 0.9, fixed\n{lines}# \n"
    (trace,) = traces(write(tmp_path / "m.csv", text))
    assert trace.elpd_pointwise == pytest.approx(EXACT, abs=0.03)


def test_a_bare_matrix_is_a_log_likelihood_only_when_the_user_says_so(tmp_path):
    np.savetxt(text := io.StringIO(), MATRIX)
    path = write(tmp_path / "m.txt", text.getvalue())
    assert "--elpd" in refusal(path).message
    (trace,) = traces(path, elpd="loo")
    assert trace.elpd_pointwise == pytest.approx(EXACT, abs=0.03)


def test_high_pareto_k_is_noted_with_its_row_and_a_constant_row_is_exact(tmp_path):
    outlier = stats.norm.logpdf(9, 3 * MEANS.ravel())
    columns = {"log_lik[1]": MATRIX[:, 0], "log_lik[2]": outlier, "log_lik[3]": -2.5}
    (trace,) = traces(write(tmp_path / "m.parquet", columns))
    (note,) = trace.notes
    assert note.code == "high_pareto_k"
    assert "1 of 3 rows (row 2)" in note.message
    assert trace.scores.details["high_pareto_k"].tolist() == [0, 1, 0]
    assert trace.elpd_pointwise[2] == pytest.approx(-2.5)


def test_too_few_or_infinite_draws_are_refused(tmp_path):
    frame = pd.DataFrame(MATRIX[:50].copy(), columns=[f"log_lik[{n}]" for n in range(6)])
    assert refusal(write(tmp_path / "m.csv", frame[:24])).code == "too_few_draws"
    frame.iloc[3, 4] = -np.inf
    assert refusal(write(tmp_path / "m.csv", frame)).rows == ("row 5",)


OUTCOMES = np.random.default_rng(1).normal(size=60)


def arviz_file(path, sd=1.0, observed=None, name="log_lik", drift=0.0, posterior=(), **layout):
    """What ArviZ itself writes for a normal model, with Stan's names."""
    with warnings.catch_warnings(action="ignore"):
        import arviz

        mu = np.random.default_rng(round(sd)).normal(OUTCOMES.mean(), 0.13, (4, 200))
        mu[0] += drift
        arviz.from_dict(
            posterior={"mu": mu, **dict(posterior)},
            log_likelihood={name: stats.norm.logpdf(OUTCOMES, mu[..., None], sd)},
            observed_data=observed or {"y": OUTCOMES},
            **layout,
        ).to_netcdf(str(path))
    return path


@pytest.mark.parametrize(
    ("name", "outcome", "others"),
    [
        ("log_lik", "y", {}),
        ("log_lik", "Y", {"N": 60, "x": np.arange(60)}),
        ("log_lik", "height", {"N": 60}),
        ("log_lik_height", "height", {"y": np.arange(60)}),
        ("log_lik", "height", {"age": np.arange(60)}),
    ],
)
def test_the_outcome_is_checked_across_fits_whatever_its_name(tmp_path, name, outcome, others):
    old, new, shifted = (
        arviz_file(tmp_path / f"{file}.nc", sd, {outcome: OUTCOMES + shift, **others}, name)
        for file, sd, shift in (("old", 9, 0), ("new", 1, 0), ("shifted", 1, 5))
    )
    assert verdict(*traces(old, new)).promote
    assert refusal(old, shifted).code == "observations_differ"


def test_covariates_may_differ_once_the_outcome_is_named(tmp_path):
    paths = [
        arviz_file(tmp_path / f"{sd}.nc", sd, {"height": OUTCOMES, "age": sd * np.arange(60)})
        for sd in (3, 1)
    ]
    assert "--y-column" in refusal(*paths).message
    assert traces(*paths, y_column="height")[1].y.tolist() == OUTCOMES.tolist()


def test_observations_in_another_order_follow_their_labels(tmp_path):
    labels = [f"s{number:02}" for number in range(60)]
    layout = {"coords": {"site": labels, "place": labels[::-1]}}
    layout["dims"] = {"log_lik": ["site"], "y": ["place"]}
    (trace,) = traces(arviz_file(tmp_path / "a.nc", observed={"y": OUTCOMES[::-1]}, **layout))
    assert trace.y.tolist() == OUTCOMES.tolist()


@pytest.mark.parametrize(
    "labels",
    [list("abc") * 20, [1, 2] * 30, [0.5, 1.5] * 30, pd.date_range("2025", periods=30).repeat(2)],
)
def test_a_coordinate_may_repeat_its_labels(tmp_path, labels):
    dimension = "date" if isinstance(labels, pd.Index) else "county"
    layout = {"coords": {dimension: labels}, "dims": {"log_lik": [dimension], "y": [dimension]}}
    old, new = traces(*(arviz_file(tmp_path / f"{sd}.nc", sd, **layout) for sd in (9, 1)))
    assert sorted(new.y) == sorted(OUTCOMES)
    assert verdict(old, new).promote


@pytest.mark.parametrize(
    ("fault", "named"),
    [
        ({"drift": 0.6}, "`log_lik`"),
        ({"posterior": {"tau": np.arange(4)[:, None] + MEANS[:, :200, 0]}}, "`tau`"),
    ],
)
def test_chains_that_did_not_mix_are_noted(tmp_path, fault, named):
    old, trace = traces(arviz_file(tmp_path / "old.nc", 9), arviz_file(tmp_path / "a.nc", **fault))
    assert verdict(old, trace).status == "review"
    assert codes(trace.notes)[0] == "unconverged"
    assert named in trace.notes[0].message


@pytest.mark.parametrize("labelled", [True, False])
def test_a_table_of_chains_that_did_not_mix_is_noted(tmp_path, labelled):
    draws = stats.norm.logpdf(Y, MEANS + np.arange(4)[:, None, None]).reshape(-1, len(Y))
    frame = pd.DataFrame(draws).add_prefix("log_lik.")
    if labelled:
        frame = frame.assign(chain=np.arange(4).repeat(1000)).sample(frac=1, random_state=0)
    assert "unconverged" in codes(traces(write(tmp_path / "a.parquet", frame))[0].notes)


def test_thousands_of_mixed_parameters_raise_no_note(tmp_path):
    noise = np.random.default_rng(2).normal(size=(4, 250, 5000))
    sticky = signal.lfilter([1], [1, -0.5], noise, axis=1)[:, 50:]
    posterior = {"effect": sticky, "fixed": np.ones((4, 200)), "lost": np.full((4, 200), np.nan)}
    assert not traces(arviz_file(tmp_path / "a.nc", posterior=posterior))[0].notes


@pytest.mark.parametrize(("shift", "scale"), [(1, 1), (0, 4)])
def test_the_largest_rhat_is_that_of_arviz_over_every_quantity(shift, scale):
    draws = np.random.default_rng(3).normal(size=(300, 4, 200))
    draws[123, 0] = shift + scale * draws[123, 0]
    assert largest_rhat(draws) == array_stats.rhat(draws).max() > rhat_limit(*draws.shape)
