"""The reuse guard: what earlier rounds on the same rows leave of the significance level."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np

from gate.pairing.pair import Pair
from gate.pairing.significance import PairedTest
from gate.policy import Policy
from gate.reuse.footprint import EarlierFootprint, Footprint
from gate.reuse.outline import Outline
from gate.reuse.screening import Screen, TimeSpan
from gate.reuse.views import HashedRows, KeptRows, footprint_of
from gate.stats.multiplicity import adjusted_p_values
from scoring.hashing import digest

# The fields of a policy that a p-value depends on.
_TEST_FIELDS = ("test", "independent", "cluster", "scale", "multiplicity", "seed")
# Prefixes of digests in `Attempt.levels`: a sequential try that grew into it, and out of it.
_GROWN, _OUTGROWN = "grown/", "outgrown/"


@dataclass(frozen=True, eq=False)
class Attempt:
    """What the guard remembers of one round against a champion. The caller only stores it."""

    # Hashes of the rows that the round was judged on; none if it spent no try.
    rows: KeptRows
    # Each new challenger's level over alpha, under the digests of its predictions on those rows.
    levels: Mapping[str, float]
    # The adjusted p-value of each, under that digest and the test that gave it.
    p_adjusted: Mapping[str, float] = field(default_factory=dict)
    # What a later round's `Screen` is held against.
    extent: TimeSpan | Outline | None = None

    @cached_property
    def rows_key(self) -> Hashable:
        return self.rows.digest() if isinstance(self.rows, HashedRows) else id(self.rows)

    def may_meet(self, screen: Screen) -> bool:
        """False if their times show that the rows are others."""
        own = self.extent
        if not (isinstance(own, TimeSpan) and isinstance(screen, TimeSpan)):
            return True
        return own.first <= screen.last and own.last >= screen.first


class EarlierAttempt(EarlierFootprint, Protocol):
    """An `Attempt`, or a stored one that has not been read whole."""

    @property
    def levels(self) -> Mapping[str, float]: ...

    @property
    def p_adjusted(self) -> Mapping[str, float]: ...


# Oldest first: all of a champion's attempts, or a way to get those that pass a screen.
Reign = Sequence[Attempt] | Callable[[Screen], Sequence[EarlierAttempt]]


@dataclass(frozen=True)
class Rollback:
    # The name that the fit had then.
    fit: str
    reason: str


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
    # Whether this round counts as a try for it, now or when it was first judged.
    is_try: bool = False
    # Why the task took this fit off the title, if it did.
    rollback: Rollback | None = None
    # Under `sequential`: these predictions add rows to an earlier try, and keep its level.
    continued: bool = False


@dataclass(frozen=True)
class Accounting:
    try_number: int
    adjustments: tuple[Adjustment, ...]
    attempt: Attempt | None


def level_share(try_number: int, new_share: float) -> float:
    """The spending schedule: the level over alpha. Its sum grows only with the log of the tries."""
    return 1.0 if try_number == 1 else max(1 / (3 * try_number), new_share)


def account(
    pairs: Sequence[Pair],
    policy: Policy,
    reign: Reign,
    rollbacks: Mapping[str, Rollback],
) -> Accounting:
    if look := pairs[0].look:
        return _pooled_look(pairs[0], look.rivals, rollbacks)
    method = policy.multiplicity
    pool = np.array([_pooled_p_value(pair.test) for pair in pairs])
    pooled, pool_size = adjusted_p_values(pool, method), int(np.count_nonzero(~np.isnan(pool)))
    champion = pairs[0].champion
    if not len(champion):
        untested = Adjustment(np.nan, pool_size, policy.alpha, 1, 1.0, False, False)
        return Accounting(1, (untested,) * len(pairs), None)

    footprint = Footprint(champion)
    screen = footprint.screen
    earlier = reign(screen) if callable(reign) else [a for a in reign if a.may_meet(screen)]
    sharing, new_share = footprint.overlap(earlier)
    met = sum(on and not _only_grew(each) for on, each in zip(sharing, earlier, strict=True))
    share = level_share(met + 1, new_share)
    past_shares = {name: kept for each in earlier for name, kept in each.levels.items()}
    past_p = {name: kept for each in earlier for name, kept in each.p_adjusted.items()}
    digests = [footprint.digests(pair.challenger) if _could_promote(pair) else () for pair in pairs]
    kept = [next((past_shares[d] for d in own if d in past_shares), None) for own in digests]
    grown: dict[str, float] = {}
    continued = [False] * len(pairs)
    for at, (pair, own) in enumerate(zip(pairs, digests, strict=True)):
        if policy.test == "sequential" and own and kept[at] is None:
            kept[at], marks = _continuation(pair, own, footprint, earlier, past_shares | grown)
            continued[at], grown = kept[at] is not None, grown | marks
    repeated = [each is not None for each in kept]
    if policy.reuse_guard and any(repeated):
        # Known winners must not ease the step-up thresholds for the newcomers beside them.
        pooled = np.fmax(pooled, adjusted_p_values(np.where(repeated, np.nan, pool), method))

    free = [old or p.challenger.name in rollbacks for p, old in zip(pairs, repeated, strict=True)]
    levels = {d: share for own, old in zip(digests, free, strict=True) for d in own if not old}
    try_number = met + 1 if levels else max(met, 1)
    terms = [getattr(policy, f) for f in _TEST_FIELDS] + ([policy.margin] if policy.margin else [])
    test_name = digest(pairs[0].objective, *map(repr, terms))[:16]
    adjustments, new_p = [], {}
    for at, (pair, own, kept_share) in enumerate(zip(pairs, digests, kept, strict=True)):
        p_value = float(pooled[at])
        key = f"{own[0]}/{test_name}" if own else ""
        if key and key not in past_p:
            new_p[key] = p_value
        # Sent alone or in another order, the same predictions get no better p-value than before.
        p_kept = policy.reuse_guard and past_p.get(key, 0.0) > p_value * (1 + 1e-9)
        adjustments.append(
            Adjustment(
                p_adjusted=past_p[key] if p_kept else p_value,
                pool_size=pool_size,
                level=policy.alpha * ((kept_share or share) if policy.reuse_guard else 1.0),
                try_number=try_number,
                new_share=new_share,
                repeated=kept_share is not None,
                p_kept=p_kept,
                is_try=bool(own) and pair.challenger.name not in rollbacks,
                rollback=rollbacks.get(pair.challenger.name),
                continued=continued[at],
            )
        )
    levels |= grown
    rows = footprint.hashed.to_keep() if levels else np.empty(0, dtype=np.uint64)
    extent = screen if isinstance(screen, TimeSpan) else screen.outline()
    attempt = Attempt(rows, levels, new_p, extent) if levels or new_p else None
    return Accounting(try_number, tuple(adjustments), attempt)


def _pooled_look(pair: Pair, rivals: int, rollbacks: Mapping[str, Rollback]) -> Accounting:
    """A look spends nothing. Its rivals' p-values are unknown, so Bonferroni pools them."""
    adjustment = Adjustment(
        p_adjusted=float(np.minimum(_pooled_p_value(pair.test) * rivals, 1)),
        pool_size=rivals,
        level=pair.policy.alpha,
        try_number=1,
        new_share=1.0,
        repeated=False,
        p_kept=False,
        rollback=rollbacks.get(pair.challenger.name),
    )
    return Accounting(1, (adjustment,), None)


def _continuation(
    pair: Pair,
    digests: Sequence[str],
    footprint: Footprint,
    earlier: Sequence[EarlierAttempt],
    shares: Mapping[str, float],
) -> tuple[float | None, dict[str, float]]:
    """The level's share of the try that these predictions add rows to, and what to remember.

    A try grows in one way only. Otherwise challengers that agree on its rows would all be free.
    """
    for own in digests:
        if _GROWN + own in shares:
            return shares[_GROWN + own], {}
    for attempt in {each.rows_key: each for each in reversed(earlier)}.values():
        rows = footprint_of(attempt.rows)
        olds = footprint.digests_within(pair.challenger, rows) if len(rows) else ()
        for old in olds:
            if (share := shares.get(old, shares.get(_GROWN + old))) is None:
                continue
            if any(_OUTGROWN + each in shares for each in olds):
                return None, {}
            marks = [_GROWN + own for own in digests] + [_OUTGROWN + each for each in olds]
            return share, dict.fromkeys(marks, share)
    return None, {}


def _only_grew(attempt: EarlierAttempt) -> bool:
    """Whether its rows were seen, but no try was spent on them."""
    return bool(attempt.levels) and all(d.startswith((_GROWN, _OUTGROWN)) for d in attempt.levels)


def _pooled_p_value(test: PairedTest) -> float:
    """A loser's small p-value says nothing for the others, so it enters the pool as 1."""
    return 1.0 if test.ran and test.delta <= 0 else test.p_value


def _could_promote(pair: Pair) -> bool:
    """Whether any gain on these rows would have promoted it. If not, luck had no chance."""
    tested = pair.gains is not None and pair.test.ran and not pair.gains.identical
    held_out = pair.challenger.conditioning != "in_sample"
    return tested and held_out and pair.fewest_steps.effective_count >= pair.policy.min_steps
