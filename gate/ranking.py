"""Every fit's place in a round, and whether it could still be the best.

A fit is ruled out when the leader beats it at alpha / (fits - 1). The truly best fit has at most
fits - 1 rivals that could lead, so it stays in the set with a chance of 1 - alpha or more. This is
Hsu's multiple comparison with the best, with Bonferroni's bound.
"""

from collections.abc import Sequence
from dataclasses import replace

from gate.pairing.alignment import AlignedChallenger
from gate.pairing.pair import Pair


def ranking(pairs: Sequence[Pair]) -> list[tuple[int, bool]]:
    """The rank, and whether it is in the best set: the champion's, then each challenger's."""
    gains = [0.0, *(pair.superiority.test.delta for pair in pairs)]
    ranks = [1 + sum(other > gain for other in gains) for gain in gains]
    leader = ranks.index(1)
    return [
        (rank, rank == 1 or not _is_beaten(pairs, place, leader))
        for place, rank in enumerate(ranks)
    ]


def _is_beaten(pairs: Sequence[Pair], place: int, leader: int) -> bool:
    pair = pairs[max(place, leader) - 1].superiority
    if place and leader:
        first, second = pairs[leader - 1].challenger, pairs[place - 1].challenger
        alignment = replace(pair.alignment, champion=first)
        pair = Pair(alignment, AlignedChallenger(second), pair.policy).superiority
    return pair.test.p_value < pair.policy.alpha / len(pairs) * pair.test.level_share
