"""Periods, runs and origins are known by their values and layout, under any name."""

import numpy as np
import pandas as pd
import pytest

from scoring.errors import RefusalError
from tests.support.grouped import (
    THREE_WAYS,
    crossed,
    decided_by,
    from_losses,
    from_table,
    lucky,
    with_attributes,
)
from tests.support.judged import codes, verdict
from tests.support.reading import refusal, traces, write

MONTHS = pd.date_range("2024-01-13", periods=12, freq="31D")
DAYS = pd.date_range("2025-01-01", periods=36)


@THREE_WAYS
@pytest.mark.parametrize(
    "spelling", ["%Y-%m-%d", "%d/%m/%Y", "%b %d, %Y", "%Y-%m", "%Y%m", "%G W%V", "%B"]
)
def test_a_few_periods_group_rows_that_have_an_id(tmp_path, spelling, shift, status):
    placed = np.random.default_rng(0).permutation(np.repeat(MONTHS.strftime(spelling), 40))
    frame = pd.DataFrame({"id": range(480), "placed": placed})
    result = from_table(tmp_path, frame, lucky(placed, shift))
    assert (result.status, decided_by(result)) == (status, ("placed", 12))


def test_harmless_dates_and_the_calendar_of_a_series_hold_back_no_winner(tmp_path):
    rng, time = np.random.default_rng(0), pd.date_range("2024-07-01", periods=400)
    gains = rng.normal(0.5, 1, 400)
    dates = {f"joined{n}": rng.choice(MONTHS.strftime("%Y-%m-%d")[:n], 400) for n in (2, 3, 12)}
    assert with_attributes(gains, dates).promote
    half = np.where(time.year > 2024, "2025-01-01", "2024-07-01").tolist()
    calendar = pd.DataFrame({"date": time, "year": time.year, "half": half})
    result = from_table(tmp_path, calendar, gains + 0.5 * (time.year > 2024))
    assert (result.promote, result.evidence.paired.other_groupings) == (True, ())


@THREE_WAYS
@pytest.mark.parametrize("name", ["run", "run_id", "trial", "fold", "k"])
def test_the_same_rows_under_each_value_are_runs(tmp_path, name, shift, status):
    frame = crossed(**{name: range(5), "id": range(80)})
    result = from_losses(tmp_path, frame, lucky(frame[name], shift))
    assert (result.status, decided_by(result)) == (status, (name, 5))


def test_runs_need_no_keys_beside_observations(tmp_path):
    frame, y = crossed(run=range(5), id=range(80)), {"id": range(80), "y": np.arange(80) + 0.5}
    old = write(tmp_path / "old.csv", frame.assign(prediction=200.5))
    new = write(tmp_path / "new.csv", frame.assign(prediction=200.5 - lucky(frame.run, 0.3)))
    result = verdict(*traces(old, new, observed=write(tmp_path / "observed.csv", y)))
    assert (result.status, decided_by(result)) == ("tie", ("run", 5))


@pytest.mark.parametrize(
    ("name", "same_y", "steps"), [("arm", True, 5), ("arm", False, 400), ("horizon", True, 400)]
)
def test_regions_and_horizons_are_no_runs(tmp_path, name, same_y, steps):
    frame = crossed(**{"id": range(80), name: list("abcde")})
    y = 100.5 + (frame.id if same_y else frame.index)
    gains = np.where(frame[name] == "a", 5, 0.1) + lucky(range(400), 0) / 10
    files = [
        write(tmp_path / f"{fit}.csv", frame.assign(y=y, prediction=y + 30 - gain))
        for fit, gain in (("old", 0), ("new", gains))
    ]
    result = verdict(*traces(*files))
    assert (result.promote, result.evidence.paired.steps == 5) == (steps > 5, steps == 5)


@pytest.mark.parametrize(
    ("columns", "one_draw"),
    [
        ({"store": range(36), "day": "2025-01-04"}, True),
        ({"id": range(36), "taken": "Jan 14, 2025"}, True),
        ({"id": range(36), "week": "2025 W02"}, True),
        ({"id": range(36), "exported": "2025-01-04 09:30:12"}, False),
        ({"id": range(36), "run_date": "2025-01-04"}, False),
        ({"ds": DAYS, "as_of": "2024-12-31"}, True),
        ({"ds": DAYS, "init_time": "2024-12-31 12:00:00"}, True),
        ({"ds": DAYS, "horizon": range(1, 37)}, True),
        ({"ds": DAYS, "horizon": 1}, False),
        ({"ds": DAYS, "as_of": "2025-03-01"}, False),
        ({"ds": DAYS, "birth_date": "1980-03-01"}, False),
    ],
)
def test_a_constant_date_is_one_draw_unless_it_is_of_something_else(tmp_path, columns, one_draw):
    result = from_table(tmp_path, pd.DataFrame(columns), lucky(range(36), 6))
    assert codes(result.reasons) == (["one_draw"] if one_draw else ["better"])


def test_a_few_origins_count_alike_under_any_name(tmp_path):
    time = pd.date_range("2025-01-01", periods=112)
    origin = np.repeat(time[::28] - pd.Timedelta("1D"), 28)
    named, unnamed = (
        from_table(tmp_path, pd.DataFrame({"ds": time, name: origin}), lucky(origin, 9))
        for name in ("cutoff", "issued")
    )
    assert (unnamed.evidence.paired.step_unit, unnamed.p_value) == ("origin", named.p_value)


@pytest.mark.parametrize("count", [8, 19])
def test_a_lead_that_fails_over_a_few_groups_needs_review(count):
    hospital = np.random.default_rng(0).permutation(np.arange(30 * count) % count)
    columns, gains = {"hospital": hospital.tolist()}, lucky(hospital, 0.3)
    result = with_attributes(gains, columns)
    assert (result.status, codes(result.reasons)) == ("review", ["few_groups"])
    assert with_attributes(gains, columns, independent=True).promote
    assert with_attributes(gains, columns, cluster="hospital").status == "tie"
    assert with_attributes(gains + 1.2, columns).promote


def test_whole_numbers_that_come_once_each_week_are_a_key(tmp_path):
    frame = crossed(week=[f"2019 W{week:02}" for week in range(2, 26)], region=range(15))
    assert from_table(tmp_path, frame, lucky(frame.week, 6)).evidence.paired.steps == 24


def test_runs_that_are_numbered_apart_are_not_sent_to_common_rows(tmp_path):
    frame = crossed(seed=range(5), id=range(80)).assign(loss=1.5)
    old = write(tmp_path / "old.csv", frame)
    new = write(tmp_path / "new.csv", frame.assign(seed=frame.seed + 10))
    with pytest.raises(RefusalError, match="number training runs alike") as caught:
        verdict(*traces(old, new))
    assert "common_rows" not in str(caught.value)


@pytest.mark.parametrize("name", ["weights", "sampleWeight", "wt", "Case Weight", "birth_weight"])
def test_weights_go_by_their_usual_names(tmp_path, name):
    frame = pd.DataFrame({"id": range(3), "y": 1.5, "old": 2.5})
    (trace,) = traces("old", table=write(tmp_path / "t.csv", frame.assign(**{name: [1, 2, 3.5]})))
    assert (trace.rows.weights is None) == (name == "birth_weight")


def test_a_weight_with_gaps_names_the_way_out(tmp_path):
    columns = {"id": range(3), "y": 1.5, "old": 2.5, "weight": [71.5, None, 80]}
    refused = refusal("old", table=write(tmp_path / "t.csv", columns))
    assert "`--weight-column none`" in refused.message
