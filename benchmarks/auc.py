"""Scoring and judging two classifiers by AUC, against scikit-learn's two bare values."""

from collections.abc import Callable, Iterator

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.table import Line, best_in_turns, print_table
from gate import Policy, judge
from scoring import score
from scoring.candidate import Candidate
from scoring.dataset import Dataset
from scoring.kinds import Point
from scoring.rows import Rows


def _contenders(size: int) -> tuple[Callable[[], object], Callable[[], object]]:
    rng, policy = np.random.default_rng(0), Policy(objective="auc")
    y = (rng.random(size) < 0.1).astype(np.float64)
    fits = [1 / (1 + np.exp(3 - lead * y - rng.normal(size=size))) for lead in (1, 1.05)]

    def ours() -> object:
        dataset, options = Dataset(y, Rows.build(size)), policy.scoring_options()
        old, new = (
            score(Candidate(f"fit{n}", Point(values=fit)), dataset, options)
            for n, fit in enumerate(fits)
        )
        return judge(old, [new], policy)

    return ours, lambda: [roc_auc_score(y, fit) for fit in fits]


def lines() -> Iterator[Line]:
    ours, theirs, tenth = best_in_turns(*_contenders(10**6), _contenders(10**5)[0], turns=3)
    yield (
        "Scoring and judging AUC on a million rows",
        "at most 2x two calls of `roc_auc_score`",
        f"{ours / theirs:.1f}x ({ours:.2f} s against {theirs:.2f} s)",
        ours <= 2 * theirs,
    )
    growth = ours / tenth
    yield "Ten times the rows, from 100,000", "at most 13x", f"{growth:.1f}x", growth <= 13


if __name__ == "__main__":
    print_table(lines())
