"""camdl's traces."""

import json

import numpy as np
import pytest

from app.readers import is_camdl_trace
from scoring.errors import RefusalError
from tests.support.judged import codes, given, verdict
from tests.support.reading import refusal, traces, write
from tests.support.shared import DATA, needs_data
from tests.support.tasks import answered, problem

HELD_OUT = {"hold_out_tail": {"train_end": 21.0, "theta_source": "fit"}}


def scored(y, log_score):
    interval = {"q05": 1, "q25": 2, "q50": 3, "q75": 4, "q95": 9}
    rest = {"y_pred_samples": [1, 2], "crps": 0.5, "pit": 0.4, "interval": interval}
    return {"y_obs": y, "log_score": log_score, **rest}


def trace_file(path, window=7, first=-2.0, **fields):
    def step(t, log_score, streams):
        period = {"kind": "interval", "start": t - window, "stop": t}
        parts = [{"stream": name, "coverage": period, **scored(2, -0.75)} for name in streams]
        return {"t": t, "ess": 90.0, "per_stream": parts, **scored(2 * len(parts), log_score)}

    steps = [step(28, first, ["north", "south"]), step(35, -1.0, ["south"])]
    whole = {"schema_version": 4, "t0": 3, "provenance": "plug_in", "steps": steps, "warnings": []}
    return write(path, json.dumps(whole | fields))


def test_stamps_streams_and_warnings_are_carried_over(tmp_path):
    warnings = [{"kind": "ess_collapse", "step_count": 2, "threshold": 500.0}, {"kind": "new"}]
    stamps = {"conditioning": HELD_OUT, "provenance": {"posterior": {"n_draws": 64}}}
    (trace,) = traces(trace_file(tmp_path / "sir/prequential.json", warnings=warnings, **stamps))
    assert (trace.name, trace.provenance, trace.train_end) == ("sir", "posterior", 21)
    assert trace.conditioning == "hold_out_declared"
    assert trace.scores.objectives["log_score"].tolist() == [-2, -1]
    assert trace.scores.interval.tolist() == [[1, 3, 9]] * 2
    np.testing.assert_equal(trace.scores.streams["north"].objectives["log_score"], [-0.75, np.nan])
    assert [note.code for note in trace.notes] == ["ess_collapse", "camdl_warning"]
    assert "below 500 on 2 steps" in trace.notes[0].message
    assert trace.scores.details["ess_collapse"].tolist() == [1, 1]


def test_a_trace_with_no_stamp_is_in_sample(tmp_path):
    steps = [{"t": 1, "y_obs": 3, "log_score": -1, "crps": 1, "pit": 1, "ess": 9}]
    (trace,) = traces(trace_file(tmp_path / "a.json", schema_version=1, steps=steps))
    assert (trace.conditioning, trace.provenance) == ("in_sample", "plug_in")


def test_an_unknown_stamp_is_not_guessed_at(tmp_path):
    path = trace_file(tmp_path / "a.json", conditioning={"lfo": {"origin": 3}})
    assert "conditioning" in refusal(path).message


def test_a_null_score_is_refused_until_it_is_spelled_out(tmp_path):
    assert refusal(trace_file(tmp_path / "a.json", first=None)).rows == ("time=28",)
    (trace,) = traces(trace_file(tmp_path / "a.json", first="-inf"))
    assert trace.scores.objectives["log_score"][0] == -np.inf


def test_traces_over_other_periods_are_refused(tmp_path):
    error = refusal(trace_file(tmp_path / "a.json"), trace_file(tmp_path / "b.json", window=1))
    assert (error.code, error.rows[0]) == ("stream_mismatch", "time=28, stream=north")


def test_a_tsv_with_streams_counts_only_its_joint_lines(tmp_path):
    lines = ["t stream y_obs log_score ess", "1 joint 5 -3 9", "1 a 2 -1 9", "1 b 3 -1.5 9"]
    text = "\n".join([*lines, "2 joint 4 -2 8", "2 b 4 -2 8"]).replace(" ", "\t")
    (trace,) = traces(write(tmp_path / "a.tsv", text))
    assert trace.scores.objectives["log_score"].tolist() == [-3, -2]
    assert trace.scores.streams["b"].details["y"].tolist() == [3, 4]
    assert refusal(write(tmp_path / "a.tsv", text.replace("joint", "c"))).code == "stream_mismatch"


def test_a_fit_object_is_no_trace(tmp_path):
    assert is_camdl_trace(trace_file(tmp_path / "a.json"))
    fit = {"predictions": {"kind": "point"}, "metadata": {"schema_version": 1, "steps": [1]}}
    assert not is_camdl_trace(write(tmp_path / "b.json", json.dumps(fit)))


@needs_data
def test_real_tsvs_give_camdls_published_elpd_and_are_in_sample():
    folder = DATA / "camdl" / "boarding_school"
    found = traces(folder / "procnoise.tsv", folder / "poisson.tsv")
    base, other = (trace.scores.objectives["log_score"].sum() for trace in found)
    assert base == pytest.approx(-56.51, abs=0.005)
    assert other - base == pytest.approx(-6.002098, abs=1e-5)
    assert (found[0].conditioning, found[0].notes[0].code) == ("in_sample", "unstamped_trace")


TSV = "t\ty_obs\tlog_score\n1\t5\t-3\n2\t4\t-2\n"


@pytest.mark.parametrize("named", [{}, {"time_column": "t", "y_column": "y_obs"}])
def test_a_tsv_is_held_out_only_where_it_is_declared_so(tmp_path, named):
    paths = write(tmp_path / "a.tsv", TSV), write(tmp_path / "b.tsv", TSV)
    silent, declared = traces(*paths, held_out=("b",), **named)
    assert (silent.conditioning, declared.conditioning) == ("in_sample", "hold_out_declared")
    assert "--held-out" in silent.notes[0].message
    assert not declared.notes


def test_a_stamp_cannot_be_declared_away(tmp_path):
    path = trace_file(tmp_path / "a.json", conditioning="in_sample")
    assert traces(path, held_out=("a",))[0].conditioning == "in_sample"


def current_file(path, gain=0.0, streams=("cases",), pit=None, run=(), **fields):
    """Forty steps as schemas 5 to 7 have them: all but the log score is per stream."""
    rng = np.random.default_rng(round(10 + 10 * gain))

    def step(t):
        parts = [
            {"stream": name, **scored(t % 7, -1.5), "pit": (pit or {}).get(name, t * 0.618 % 1)}
            for name in streams
        ]
        return {"t": t, "log_score": gain + rng.normal(-3, 0.02), "ess": 50, "per_stream": parts}

    derivation = {"particles": 100, "replicates": 5, "mc_se_elpd": 0.1, **dict(run)}
    whole = {"schema_version": 7, "conditioning": HELD_OUT, "derivation": derivation}
    return trace_file(path, **whole | {"steps": list(map(step, range(22, 62)))} | fields)


def challenged(folder, old=(), held_out=(), **new):
    paths = current_file(folder / "a.json", **dict(old)), current_file(folder / "b.json", **new)
    return verdict(*traces(*paths, held_out=held_out))


@pytest.mark.parametrize(
    ("gain", "noise", "status"),
    [(0.1, 0.1, "passes"), (0.1, 6, "tie"), (0.1, None, "tie"), (-0.1, 0.1, "worse")],
)
def test_a_gain_must_clear_the_stated_filter_noise(tmp_path, gain, noise, status):
    found = challenged(tmp_path, gain=gain, run={"mc_se_elpd": noise})
    assert found.status == status
    assert ("filter_noise" in codes(found.reasons)) == (status == "tie")


ODE = {"basis": {"ode_free_forward": {"samples_per_draw": 200}}}


@pytest.mark.parametrize(
    ("other", "named"),
    [
        ({"run": {"particles": 10_000}}, "`particles` 100"),
        ({"run": {"replicates": 1}}, "`replicates` 5"),
        ({**ODE, "derivation": None}, "ode_free_forward"),
        ({**ODE, "run": {"particles": 0, "replicates": 1}}, "ode_free_forward"),
        ({"basis": "simulated_free_forward"}, "simulated_free_forward"),
    ],
)
def test_traces_of_other_filters_are_refused(tmp_path, other, named):
    with pytest.raises(RefusalError, match=named) as caught:
        challenged(tmp_path, gain=0.1, **other)
    assert caught.value.code == "filter_mismatch"
    assert challenged(tmp_path, old=other, gain=0.1, **other).promote


def test_current_stamps_are_read(tmp_path):
    declared = {"hold_out_declared": {"trained_through": 21.0}}
    assert challenged(tmp_path, gain=0.1, conditioning=declared).promote
    late = {"hold_out_declared": {"trained_through": 30.0}}
    assert refusal(current_file(tmp_path / "a.json", conditioning=late)).code == "leakage"
    unknown = challenged(tmp_path, gain=0.1, conditioning="unknown")
    assert unknown.status == "review"
    assert "--held-out" in unknown.reasons[0].message
    assert challenged(tmp_path, gain=0.1, conditioning="unknown", held_out=("b",)).promote


def test_waivers_and_held_forcings_are_noted(tmp_path):
    run = {"overrides": ["in_sample_forced", {"changed_data": {"streams": ["cases"]}}]}
    path = current_file(tmp_path / "a.json", run=run, warnings=[{"kind": "forcing_held"}])
    assert codes(traces(path)[0].notes) == ["forcing_held", "changed_data"]


def test_a_later_schema_is_not_guessed_at(tmp_path):
    assert "schema_version" in refusal(current_file(tmp_path / "a.json", schema_version=8)).message


def test_a_stored_champion_keeps_its_filter_settings_and_noise(task, tmp_path):
    def play(name, champion=False, **fields):
        body = {"challengers": [{"name": name, "file": f"{name}.json"}]}
        paths = [current_file(tmp_path / f"{name}.json", gain=0.1, **fields)]
        if champion:
            body["champion"] = {"name": "a", "file": "a.json"}
            paths.append(current_file(tmp_path / "a.json", run={"mc_se_elpd": 6}))
        files = [("files", (path.name, path.read_bytes())) for path in paths]
        url = f"/v1/tasks/{task.name}/rounds"
        return task.api.post(url, data={"round": json.dumps(body)}, files=files)

    answered(play("b", champion=True), 201)
    assert answered(play("c"), 201)["verdicts"][0]["reasons"][0]["code"] == "filter_noise"
    problem(play("d", run={"particles": 10_000}), 422, "filter_mismatch")


@pytest.mark.parametrize(("streams", "faulty"), [("ab", "ab"), ("ab", "b"), ("abcdefghijkl", "k")])
def test_the_pit_of_each_stream_is_checked(tmp_path, streams, faulty):
    old = {"streams": streams}
    assert challenged(tmp_path, old, gain=0.1, streams=streams).calibration_status == "passed"
    found = challenged(tmp_path, old, gain=0.1, streams=streams, pit=dict.fromkeys(faulty, 0.999))
    assert (found.status, codes(found.reasons)) == ("blocked", ["calibration"])


def test_streams_on_their_own_schedules_are_checked_where_they_were_observed():
    rng = np.random.default_rng(0)

    def fit(name, gain, weekly):
        pits = {"daily": np.arange(280) * 0.618 % 1, "weekly": np.full(280, np.nan)}
        pits["weekly"][::7] = weekly
        streams = {stream: {"pit": pit} for stream, pit in pits.items()}
        return given(name, rng.normal(gain, 0.1, 280), streams=streams, time=range(280))

    old = fit("old", 0, rng.random(40))
    assert verdict(old, fit("new", 1, rng.random(40))).promote
    assert codes(verdict(old, fit("new", 1, 0.999)).reasons) == ["calibration"]
    silent = given(
        "new", rng.normal(1, 0.1, 280), streams={"daily": {}, "weekly": {}}, time=range(280)
    )
    assert codes(verdict(old, silent).reasons) == ["calibration_missing"]
