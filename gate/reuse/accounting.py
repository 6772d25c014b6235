"""The reuse guard: what earlier rounds on the same rows leave of the significance level."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from gate.pairing.pair import Pair
from gate.pairing.significance import PairedTest
from gate.policy import Policy
from gate.reuse.footprint import Footprint
from gate.stats.multiplicity import adjusted_p_values
from scoring.arrays import HashArray
from scoring.hashing import digest

# The fields of a policy that a p-value depends on.
_TEST_FIELDS = ("test", "independent", "cluster", "scale", "multiplicity", "seed")


@dataclass(frozen=True, eq=False)
class Attempt:
    """What the guard remembers of one round against a champion. The caller only stores it."""

    # Sorted hashes of the rows that the round was judged on; none if it spent no try.
    rows: HashArray
    # The digest of each new challenger's predictions on those rows, and its level over alpha.
    levels: Mapping[str, float]
    # The adjusted p-value of each, under that digest and the test that gave it.
    p_adjusted: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Adjustment:
    """One challenger's p-value and level, given the rest of the round and the rounds before it."""

    p_adjusted: float
    pool_size: int
    level: float
    try_number: int
    new_share: float
    # These very predictions were judged on these rows before.
    repeated: bool
    # The adjusted p-value is the one from that time, which was larger.
    p_kept: bool


@dataclass(frozen=True)
class Accounting:
    try_number: int
    adjustments: tuple[Adjustment, ...]
    attempt: Attempt | None


def level_share(try_number: int, new_share: float) -> float:
    """The spending schedule: the level over alpha. Tries 2, 3, ... on one holdout add up to 1."""
    return 1.0 if try_number == 1 else max(1 / (try_number * (try_number - 1)), new_share)


def account(pairs: Sequence[Pair], policy: Policy, earlier: Sequence[Attempt]) -> Accounting:
    method = policy.multiplicity
    pool = np.array([_pooled_p_value(pair.test) for pair in pairs])
    pooled, pool_size = adjusted_p_values(pool, method), int(np.count_nonzero(~np.isnan(pool)))
    champion = pairs[0].champion
    if not len(champion):
        untested = Adjustment(np.nan, pool_size, policy.alpha, 1, 1.0, False, False)
        return Accounting(1, (untested,) * len(pairs), None)

    footprint = Footprint(champion)
    met, new_share = footprint.overlap(attempt.rows for attempt in earlier)
    share = level_share(met + 1, new_share)
    past_shares = {name: kept for each in earlier for name, kept in each.levels.items()}
    past_p = {name: kept for each in earlier for name, kept in each.p_adjusted.items()}
    names = [footprint.digest(pair.challenger) if is_a_try(pair) else None for pair in pairs]
    fresh = np.array([name is not None and name not in past_shares for name in names])
    repeated = [name in past_shares for name in names]
    if policy.reuse_guard and any(repeated):
        # Known winners must not ease the step-up thresholds for the newcomers beside them.
        pooled = np.fmax(pooled, adjusted_p_values(np.where(repeated, np.nan, pool), method))

    try_number = met + 1 if fresh.any() else max(met, 1)
    test_name = digest(pairs[0].objective, *(repr(getattr(policy, f)) for f in _TEST_FIELDS))[:16]
    adjustments, new_p = [], {}
    for name, again, p_value in zip(names, repeated, pooled.tolist(), strict=True):
        key = f"{name}/{test_name}"
        if name is not None and key not in past_p:
            new_p[key] = p_value
        # Sent alone or in another order, the same predictions get no better p-value than before.
        p_kept = policy.reuse_guard and past_p.get(key, 0.0) > p_value * (1 + 1e-9)
        own_share = past_shares.get(name or "", share) if policy.reuse_guard else 1.0
        p_adjusted, level = past_p[key] if p_kept else p_value, policy.alpha * own_share
        adjustments.append(
            Adjustment(p_adjusted, pool_size, level, try_number, new_share, again, p_kept)
        )
    levels = {name: share for name, new in zip(names, fresh, strict=True) if name and new}
    rows = footprint.hashes() if levels else np.empty(0, dtype=np.uint64)
    attempt = Attempt(rows, levels, new_p) if levels or new_p else None
    return Accounting(try_number, tuple(adjustments), attempt)


def _pooled_p_value(test: PairedTest) -> float:
    """A loser's small p-value says nothing for the others, so it enters the pool as 1."""
    return 1.0 if test.ran and test.delta <= 0 else test.p_value


def is_a_try(pair: Pair) -> bool:
    """Not if nothing was tested, or if the challenger scores just as the champion does."""
    return pair.gains is not None and pair.test.ran and not pair.gains.identical
