"""The 2024-25 season as a live trial, with a look for each week's outcomes."""

import numpy as np
import pandas as pd
import pytest

from gate import Look, Policy, judge
from scoring.kinds import Quantiles
from tests.support.judged import traced
from tests.support.shared import DATA, needs_data

pytestmark = needs_data
HUB = DATA / "flusight_2024_25"
POLICY = Policy(test="sequential", common_rows=True, scale="log")


def season(model, key):
    files = (HUB / "model-output" / model).glob("*.csv")
    long = pd.concat(pd.read_csv(file, dtype=str) for file in files)
    long = long.query("target == 'wk inc flu hosp' and output_type == 'quantile'")
    wide = long.astype({"output_type_id": float, "value": float}).pivot_table(
        "value", ["target_end_date", "location", key], "output_type_id"
    )
    rows = wide.index.to_frame(index=False)
    truth = pd.read_csv(HUB / "target-data/target-hospital-admissions.csv", dtype={"location": str})
    y = truth.set_index(["date", "location"]).value[wide.index.droplevel(key)]
    weeks = (pd.to_datetime(rows.target_end_date) - pd.Timestamp("2024-11-16")).dt.days // 7
    return traced(
        model,
        Quantiles(levels=wide.columns.tolist(), values=wide.to_numpy()),
        y=y,
        time=weeks,
        keys={"location": rows.location, key: rows[key]},
        options=POLICY.scoring_options(),
    )


def looks(old, new, weeks):
    for week in range(1, weeks + 1):
        champion, challenger = (fit[fit.rows.time <= week] for fit in (old, new))
        yield judge(champion, [challenger], POLICY, look=Look()).verdicts[0]


@pytest.mark.parametrize("key", ["horizon", "reference_date"])
def test_the_ensemble_wins_within_the_season_and_the_baseline_never(key):
    baseline, ensemble = (season(f"FluSight-{name}", key) for name in ("baseline", "ensemble"))
    verdicts = list(looks(baseline, ensemble, 27))
    assert verdicts[-1].promote
    # No other check holds back a look that the test has passed.
    assert all(each.promote == (each.p_value < 0.05) for each in verdicts)
    swapped = list(looks(ensemble, baseline, int(np.max(baseline.rows.time))))
    assert not any(each.promote for each in swapped)
    assert swapped[-1].status == "worse"
