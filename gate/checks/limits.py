"""Is the challenger within the policy's bounds on latency, size and the like?"""

import math
from collections.abc import Mapping

from gate.checks.base import Finding, Objection, check
from gate.codes import ReasonCode
from gate.pairing.pair import Pair
from gate.reuse.accounting import Adjustment
from scoring.wire import Number, Record


class LimitsEvidence(Record):
    # Null where the fit's metadata has no such number.
    values: Mapping[str, Number]
    passed: bool


@check("Limits")
def check_limits(pair: Pair, _: Adjustment) -> Finding:
    if not pair.policy.limits:
        return Finding("unavailable", "Not asked for; `limits` turns it on")
    values, breaches = pair.policy.limited(pair.metadata), pair.policy.breaches(pair.metadata)
    evidence = LimitsEvidence(values=values, passed=not breaches)
    if not breaches:
        listed = ", ".join(f"`{name}` {value:g}" for name, value in values.items())
        return Finding("passed", f"The challenger is within its limits: {listed}", evidence)
    missing = any(map(math.isnan, values.values()))
    remedy = (
        "send each limited number in the fit's `metadata`" if missing else "bring it within them"
    )
    objection = Objection(
        ReasonCode.OVER_LIMIT, f"its {breaches[0]}", f"{remedy}, or change `limits`"
    )
    return Finding("failed", f"The challenger's {'; its '.join(breaches)}", evidence, objection)
