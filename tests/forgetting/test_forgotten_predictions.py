"""A name stands for its predictions after they are gone, so forgetting lets no loser win."""

import numpy as np
import pytest

from tests.support.remains import blobs_of, pruned
from tests.support.tasks import answered, observations, point_fit, problem

A, B = observations(60), observations(60, start=100)


def keyed(rows):
    return {"y": rows["y"], "keys": {"id": [f"p{time}" for time in rows["time"]]}}


def part(body, rows):
    """The same round on only these rows."""

    def cut(value):
        if isinstance(value, dict):
            return {name: cut(each) for name, each in value.items()}
        if isinstance(value, list):
            return list(map(cut, value)) if isinstance(value[0], dict) else value[rows]
        return value

    return cut(body)


def round_on(rows, champion=1, name="a", error=3, **claims):
    return {
        "dataset": rows,
        "champion": point_fit("v1", champion, rows, **claims),
        "challengers": [point_fit(name, error, rows, **claims)],
    }


def forget(server, task, rows=A, later=B, datasets=1, **claims):
    task.play(round_on(rows, **claims))
    task.play(round_on(later, name="b", in_sample=claims.get("in_sample", False)))
    assert len(pruned(server, task).datasets) == datasets


def refusal(task, body):
    return problem(task.post("/rounds", body), 409, "fit_conflict")["detail"]


@pytest.mark.parametrize("form", [dict, keyed])
def test_a_weakened_champion_is_refused_on_some_of_its_rows(server, task, form):
    rows, fewer = form(A), slice(1, None)
    forget(server, task, rows, form(B))
    said = refusal(task, part(round_on(rows, champion=5, name="c"), fewer))
    assert "'v1' for 59 of these rows were deleted or pruned" in said
    assert "new name" not in said
    single = rows | {"y": np.float32(rows["y"]).tolist()}
    refusal(task, round_on(rows, champion=5, name="c") | {"dataset": single})
    for name, error, winner in (("c", 3, None), ("d", 0.5, "d")):
        played = task.play(part(round_on(rows, name=name, error=error), fewer))
        assert played["winner"] == winner


@pytest.mark.parametrize("outcome", [None, 7.0])
def test_a_round_with_missing_or_other_outcomes_launders_no_predictions(server, task, outcome):
    forget(server, task)
    body = part(round_on(A, name="c"), slice(59))
    body["champion"]["predictions"]["values"][:25] = [100] * 25
    task.play(body | {"dataset": body["dataset"] | {"y": [outcome] * 25 + A["y"][25:59]}})
    assert "for 25 of these rows" in refusal(task, body)


def with_rows(fit, rows):
    return fit | {"rows": {name: cells for name, cells in rows.items() if name != "y"}}


@pytest.mark.parametrize("form", [dict, keyed])
@pytest.mark.parametrize("waiting", ["null outcomes", "more rows"])
def test_so_is_one_on_rows_that_awaited_their_outcomes(server, task, form, waiting):
    rows, early, late = form(A), slice(30), slice(30, None)
    first = round_on(rows) | {"dataset": rows | {"y": A["y"][:30] + [None] * 30}}
    if waiting == "more rows":
        first = part(round_on(rows), early) | {"champion": with_rows(first["champion"], rows)}
    task.play(first)
    task.play(round_on(form(B), name="b"))
    assert len(pruned(server, task).datasets) == 1
    said = refusal(task, part(round_on(rows, champion=5, name="c"), late))
    assert "'v1' for 30 of these rows were deleted or pruned" in said
    assert task.play(part(round_on(rows, name="d", error=0.5), late))["winner"] == "d"


def test_and_one_that_was_stored_ahead(task):
    answered(task.post("/fits", with_rows(point_fit("v1", 1, A), A)), 201)
    first = task.play(part(round_on(A), slice(30)) | {"champion": {"name": "v1"}})
    answered(task.api.delete(f"{task.path}/datasets/{first['dataset']}"), 200)
    refusal(task, part(round_on(A, champion=5, name="c"), slice(30, None)))
    task.play(part(round_on(A, name="d"), slice(30, None)))


def test_forecasts_that_are_updated_nightly_outlive_a_pruning(server, task):
    for night in range(3):
        body = part(round_on(A, 1 - night / 100, f"night{night}"), slice(20 * night, None))
        body["dataset"]["y"][20:] = [None] * (40 - 20 * night)
        task.play(body)
        pruned(server, task)
    assert len(task.get("/datasets").json()["items"]) == 1


def half_observed(champion_later):
    body = round_on(A) | {"dataset": A | {"y": A["y"][:30] + [None] * 30}}
    body["champion"]["predictions"]["values"][30:] = champion_later
    return body


def test_an_early_forecast_does_not_stand_for_one_that_was_judged(server, task):
    task.play(half_observed(point_fit("v1", 5, A)["predictions"]["values"][30:]))
    forget(server, task, part(A, slice(30, None)), datasets=2, name="updated")
    refusal(task, part(round_on(A, champion=5, name="c"), slice(31, None)))


def test_the_champion_may_update_forecasts_of_times_that_are_still_to_come(server, task):
    task.play(half_observed(point_fit("v1", 1, A)["predictions"]["values"][30:]))
    task.play(part(round_on(A, name="b"), slice(30, 40)))
    pruned(server, task)
    task.play(part(round_on(A, champion=0.99, name="c"), slice(40, None)))


@pytest.mark.parametrize("prunes", [False, True])
def test_a_null_is_no_prediction(server, task, prunes):
    task.play(half_observed(point_fit("v1", 1, A)["predictions"]["values"][30:40] + [None] * 20))
    task.play(round_on(B, name="b"))
    if prunes:
        assert pruned(server, task).datasets
    refusal(task, part(round_on(A, champion=5, name="c"), slice(30, None)))
    task.play(part(round_on(A, name="c"), slice(30, None)))


def test_a_fresh_holdout_may_use_the_same_ids(server, task):
    forget(server, task, keyed(A), keyed(B))
    task.play(round_on(keyed(A) | {"y": observations(60, start=7)["y"]}, champion=2))


def test_a_champion_may_draw_afresh_where_stored_predictions_vouch_for_it(server, task):
    for size in (40, 50):
        task.play(part(round_on(A, name=f"on{size}"), slice(size)))
    assert len(pruned(server, task).datasets) == 1
    task.play(round_on(A, champion=1.000001))


def test_a_loser_is_known_by_the_digest_of_all_its_rows(server, task):
    task.play(part(round_on(A), slice(50)))
    task.play(round_on(B, name="b"))
    pruned(server, task)
    assert "new name" in refusal(task, round_on(A, error=0.5))
    assert "all the rows of that round" in refusal(task, part(round_on(A), slice(49)))
    task.play(round_on(A))


@pytest.mark.parametrize(
    ("then", "now", "said"),
    [
        ({"in_sample": True}, {}, "`in_sample`"),
        ({"elpd_pointwise": [-1.0] * 60}, {"elpd_pointwise": [-2.0] * 60}, "`elpd_pointwise`"),
    ],
)
def test_what_was_said_of_them_still_holds(server, task, then, now, said):
    forget(server, task, **then)
    assert said in refusal(task, round_on(A, **now))


def test_a_round_without_the_champion_is_told_what_became_of_it(server, task):
    forget(server, task)
    response = task.post("/rounds", round_on(A, name="c") | {"champion": None})
    assert "deleted or pruned" in problem(response, 422, "predictions_needed")["detail"]


def test_a_fit_cannot_be_stored_again_with_other_predictions(server, task):
    forget(server, task)
    problem(task.post("/fits", point_fit("a", 0.5, A)), 409, "fit_conflict")
    answered(task.post("/fits", point_fit("a", 3, A)), 200)


def test_twelve_bytes_a_row_are_kept_however_many_lost(server, task):
    rows = observations(2000, start=1000)
    losers = [point_fit(f"c{error}", error, rows) for error in range(2, 8)]
    task.play(round_on(rows) | {"challengers": losers})
    task.play(round_on(B))
    pruned(server, task)
    kept = blobs_of(server, task, used_by="forgotten_batches").values()
    assert 0 < sum(len(each.data) for each in kept) <= 12 * 2000 + 10 * 60
