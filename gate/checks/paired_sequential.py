"""What the paired check adds under `test: sequential`."""

import math

import numpy as np

from gate.checks.base import Objection, Remark
from gate.checks.multiplicity import unadjusted_level
from gate.codes import CaveatCode, ReasonCode
from gate.pairing.pair import Pair
from gate.pairing.significance import FEWEST_RARE_ROWS
from gate.reuse.accounting import Adjustment
from gate.wording import amount, counted, gain_text


def e_threshold(pair: Pair, adjustment: Adjustment) -> float:
    """The e-value at which the adjusted p-value reaches the level."""
    return 2 / unadjusted_level(pair, adjustment) if pair.policy.test == "sequential" else math.nan


def e_value_text(pair: Pair, threshold: float, first_won: int | None) -> str:
    """A clause to follow the p-value."""
    if pair.policy.test != "sequential":
        return ""
    e_value = pair.test.e_value
    # This check passes then, and the one on the rivals or the earlier tries does not.
    alone = 2 / pair.policy.alpha <= e_value < threshold
    but = "enough alone, but among several tries" if alone else "where"
    text = f"; e-value {e_value:.3g}, {but} a win needs {amount(threshold)}"
    if first_won is None:
        return text
    last = pair.plain_steps.labels(np.array([first_won - 1]))[0]
    return f"{text}, first reached at step {first_won:,}, {last}"


def awaiting_rare_rows(pair: Pair) -> tuple[str, Objection] | None:
    if pair.rare_rows_seen is None or not pair.test.ran:
        return None
    gist = f"the rarer classes have only {counted(pair.rare_rows_seen, 'row')} so far"
    message = (
        f"The gain in `{pair.objective}` is {gain_text(pair.test.delta, pair.objective)}, "
        f"but {gist}, and a sequential test needs {FEWEST_RARE_ROWS}"
    )
    return message, Objection(ReasonCode.NOT_SIGNIFICANT, gist, "score more rows")


def past_caveats(pair: Pair) -> list[Remark]:
    if not pair.timeline:
        return []
    message = (
        f"The gain and its test on time steps cover all {pair.timeline.rows:,} rows of the trial; "
        f"other groupings, the other checks and the table use the latest {len(pair.champion):,}."
    )
    return [Remark(code=CaveatCode.RECENT_ROWS, message=message)]
