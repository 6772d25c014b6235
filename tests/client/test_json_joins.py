"""JSON is held to the rules of a join as files are."""

import pandas as pd
import pytest

from dethrone_client import DethroneError

HOURS = pd.date_range("2025-01-06", periods=30, freq="h")


def compare(client, observed, rows, **fields):
    fits = [
        {"name": name, "predictions": [error + y for y in range(30)], "rows": rows}
        for name, error in (("old", 3), ("new", 1))
    ]
    dataset = {"y": list(range(30)), **observed}
    answer = client.compare(dataset=dataset, champion=fits[0], challengers=fits[1:], **fields)
    return answer["verdicts"][0]["evidence"]


def test_times_with_and_without_a_zone_need_the_zone_named(client):
    times = {"time": HOURS.tz_localize("Europe/Berlin")}, {"time": HOURS}
    with pytest.raises(DethroneError) as caught:
        compare(client, *times)
    assert caught.value.code == "mixed_zones"
    evidence = compare(client, *times, read={"time_zone": "Europe/Berlin"})
    assert evidence["paired"]["champion_score"] == 3


def test_rows_left_over_on_both_sides_are_refused(client):
    observed, ids = {"keys": {"id": [*range(29), 100000]}}, list(range(29))
    with pytest.raises(DethroneError) as caught:
        compare(client, observed, {"keys": {"id": [*ids, "100k"]}})
    assert caught.value.rows == ("id=100k in the fit", "id=100000 in the observations")
    evidence = compare(client, observed, {"keys": {"id": [*ids, "1e+05"]}})
    assert evidence["rows"]["champion_unobserved"] == 0
