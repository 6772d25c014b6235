"""A trace comes back whole, though only a part of it is stored."""

from dataclasses import fields, is_dataclass, replace

import numpy as np
import pytest

from app.schemas.results import FitOut
from app.schemas.submissions import RoundIn
from app.schemas.tasks import TaskIn
from app.services import tasks
from app.services.auth.access import OPERATOR
from app.services.fits import predictions_digest
from app.services.opening import open_database
from app.services.rounds import submit
from app.services.rounds.fit import ResolvedFit
from app.services.rounds.score import score_round
from app.services.submissions import no_files
from app.services.verdict_rows import scored_verdict
from app.settings import Settings
from app.storage.manifests import Packer, Unpacker, pack
from gate import Policy, judge
from scoring.candidate import Candidate
from scoring.dataset import Dataset
from scoring.families.base import Domain
from scoring.families.continuous import Normal
from scoring.kinds import Distribution, Point
from scoring.labels import Labels
from scoring.options import ScoringOptions
from scoring.rescoring import Rescoring, scored_predictions
from scoring.rows import Rows
from tests.support.scored import traced

SIZE = 3000


@pytest.fixture
def database(database_url):
    with open_database(Settings(database_url=database_url)) as database:
        yield database


def predictions(kind, means):
    if kind in ("point", "classifier"):
        return {"kind": "point", "values": means if kind == "point" else means / means.max()}
    others = {"normal": {"sd": 0.3}, "negative_binomial": {"size": 4}, "poisson": {}}
    return {"kind": "distribution", "family": kind, "params": {"mean": means, **others[kind]}}


def played(database, kind, **policy):
    """Shuffled rows, some not observed, and a challenger in an order of its own."""
    random = np.random.default_rng(0)
    place, order, means = (
        random.permutation(SIZE),
        random.permutation(SIZE),
        random.uniform(4, 9, SIZE),
    )
    y = (random.poisson(means) % (2 if kind == "classifier" else 100)).tolist()

    def rows(places):
        return {"time": (places // 3).tolist(), "keys": {"site": (places % 3).tolist()}}

    own = {"predictions": predictions(kind, means[order]), "rows": rows(place[order])}
    request = RoundIn(
        dataset={"y": [None, *y[1:]], **rows(place)},
        champion={"name": "old", "predictions": predictions(kind, means + 1)},
        challengers=[{"name": "new", **own}],
    )
    tasks.create_task(database, OPERATOR, TaskIn(name="task", policy=policy))
    plan = submit.plan_round(database, OPERATOR, "task", request, no_files)
    answer, _ = submit.play_round(database, plan)
    return answer, score_round(plan.resolved.fits, plan.state.policy).traces


def assert_same(found, expected):
    if is_dataclass(expected):
        for each in fields(expected):
            assert_same(getattr(found, each.name), getattr(expected, each.name))
    elif isinstance(expected, dict):
        assert list(found) == list(expected)
        for name, value in expected.items():
            assert_same(found[name], value)
    else:
        np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize(
    ("kind", "policy"),
    [
        ("point", {}),
        ("point", {"objective": "rmse", "scale": "log"}),
        ("classifier", {"objective": "auc"}),
        ("normal", {"objective": "wis", "seed": 3}),
        ("normal", {"objective": "wape"}),
        ("poisson", {"scale": "log"}),
        ("poisson", {"seed": 3}),
        ("negative_binomial", {"guard_objectives": {"interval_score": 0.1}}),
    ],
)
def test_a_trace_comes_back_as_it_was_scored(database, kind, policy):
    answer, traces = played(database, kind, **policy)
    stored = scored_verdict(database, OPERATOR, answer.verdicts[0]).traces
    for found, expected in zip(stored, traces, strict=True):
        assert_same(found, expected)


@pytest.mark.parametrize(
    "policy",
    [{}, {"objective": "crps"}, {"guard_objectives": {"crps": 0.1}}, {"objective": "wape"}],
)
def test_a_verdict_outlives_a_change_of_the_kernels(database, monkeypatch, policy):
    answer, _ = played(database, "normal", **policy)
    for name in ("log_density", "cdf", "crps", "quantile"):
        kernel = getattr(Normal, name)
        monkeypatch.setattr(Normal, name, lambda *given, kernel=kernel: kernel(*given) / 2)
    champion, challenger = scored_verdict(database, OPERATOR, answer.verdicts[0]).traces

    (then,), (now,) = answer.verdicts, judge(champion, [challenger], answer.policy).verdicts
    assert (now.delta, now.p_value, now.status) == (then.delta, then.p_value, then.status)
    assert now.evidence.model_dump_json() == then.evidence.model_dump_json()


@pytest.mark.parametrize("kind", ["normal", "poisson"])
def test_a_pit_that_cannot_be_worked_out_again_keeps_seven_digits(database, monkeypatch, kind):
    answer, traces = played(database, kind)
    other = np.full(len(traces[1]), 0.3)
    score = Distribution.score
    monkeypatch.setattr(Distribution, "score", lambda *given: replace(score(*given), pit=other))
    found = scored_verdict(database, OPERATOR, answer.verdicts[0]).traces[1].scores.pit
    assert found.dtype == np.float64
    assert not np.array_equal(found, traces[1].scores.pit)
    np.testing.assert_allclose(found, traces[1].scores.pit, rtol=1e-7, atol=1e-37)


def test_a_pit_that_was_kept_whole_comes_back_whole():
    """As formats 3 to 5 kept it, with nothing to randomize it again."""
    means = np.random.default_rng(0).uniform(4, 9, SIZE)
    fit, y = Candidate("fit", Distribution(family="poisson", params={"mean": means})), means // 1
    trace = traced(fit.predictions, y)
    scored = scored_predictions(trace, fit, Dataset(y, Rows.build(SIZE)))
    assert_same(Rescoring(trace.scores, scored, y).scores().pit, trace.scores.pit)


def test_a_verdict_outlives_a_stricter_rule_for_its_predictions(database, monkeypatch):
    answer, _ = played(database, "normal")
    monkeypatch.setitem(Normal.domains, "sd", Domain("above 1", lambda values: values > 1))
    champion, challenger = scored_verdict(database, OPERATOR, answer.verdicts[0]).traces

    assert list(challenger.scores.objectives) == ["log_score"]
    (now,) = judge(champion, [challenger], answer.policy).verdicts
    assert now.p_value == answer.verdicts[0].p_value


def test_a_normal_fits_trace_adds_two_numbers_a_row():
    means, y = np.random.default_rng(0).normal(size=(2, SIZE))
    fit = Candidate("fit", Distribution(family="normal", params={"mean": means, "sd": 1}))
    trace, dataset = traced(fit.predictions, y), Dataset(y, Rows.build(SIZE))
    packed = Packer().pack_trace(trace, scored_predictions(trace, fit, dataset), ScoringOptions())
    added = packed.arrays.keys() - pack(fit).arrays.keys() - pack(dataset).arrays.keys()
    assert len(added) == 2
    assert sum(len(packed.arrays[name]) for name in added) <= (8 + 4) * SIZE


@pytest.mark.parametrize(
    ("family", "params"),
    [
        ("negative_binomial", {"mean": 1e5, "size": 2}),
        ("gamma", {"shape": 2, "rate": 1}),
        ("normal", {"mean": [[1, 2], [2, 3]], "sd": 1}),
    ],
)
def test_what_takes_long_to_score_stays_stored(family, params):
    fit, y = Candidate("fit", Distribution(family=family, params=params)), np.array([1.0, 2])
    assert scored_predictions(traced(fit.predictions, y), fit, Dataset(y, Rows.build(2))) is None


def test_ids_that_do_not_follow_from_the_rows_are_stored(database):
    tasks.create_task(database, OPERATOR, TaskIn(name="task"))
    timed = Rows.build(4, np.arange(4.0))
    odd = Rows.build(6)[2:], Rows.build(4, np.array([1.0, 1, 2, 2])), replace(timed, ids=~timed.ids)
    for number, rows in enumerate((timed, *odd)):
        with database.write() as tx:
            manifest = pack(Dataset(np.ones(4), rows)).store(tx, "task", "datasets", str(number))
            assert_same(Unpacker(tx, "task").unpack(manifest).rows, rows)


def test_the_digest_of_predictions_is_that_of_the_second_format():
    rows = Rows.build(5000, np.arange(5000.0) // 2, {"site": Labels.of(["a", "b"] * 2500)})
    digest = predictions_digest(Candidate("fit", Point(values=np.zeros(5000)), rows))
    assert digest == "ffa9b9386ad92b5f4085634856fc5014dc13d04444fc324fb6caae899f775fd7"


def test_a_trace_that_shared_its_ties_is_scored_again_for_accuracy():
    """Formats 1 to 4 gave each tied class a part of the credit."""
    chance, y = np.tile([0.1, 0.5, 0.5, 0.9], 10), np.tile([0.0, 0, 0, 1], 10)
    predictions = Distribution(family="bernoulli", params={"probability": chance})
    now = traced(predictions, y)
    shared = {**now.scores.objectives, "accuracy": np.where(chance == 0.5, 0.5, 1)}
    then = replace(now, scores=replace(now.scores, objectives=shared))
    fit = ResolvedFit(
        FitOut(name="fit"),
        Candidate("fit", predictions),
        Dataset(y, Rows.build(40)),
        stored_trace=then,
    )
    (trace,) = score_round([fit], Policy(objective="accuracy")).traces
    assert trace.scores.objectives["accuracy"].tolist() == [1] * 40
