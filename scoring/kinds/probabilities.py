"""Each row's probability of every class."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from scoring.arrays import FloatArray, HashArray, IntArray
from scoring.errors import RefusalError, refuse_rows
from scoring.kinds import common
from scoring.kinds.base import ObservedRows, ValuesByRow, fingerprint
from scoring.kinds.fields import Matrix
from scoring.labels import Label, Labels, label_text
from scoring.options import Objective, ScoringOptions
from scoring.outcomes import Outcomes
from scoring.rules import classes as rules
from scoring.rules.blocks import in_blocks
from scoring.trace import Scores


class Probabilities(ValuesByRow):
    """A classifier's forecast."""

    kind: Literal["probabilities"] = "probabilities"
    classes: list[Label] = Field(fail_fast=True, description="The label of each column.")
    values: Matrix = Field(description="Rows x classes; each row sums to 1.")

    @model_validator(mode="after")
    def _check_classes(self) -> Self:
        if len(self.classes) < 2 or len(set(map(label_text, self.classes))) < len(self.classes):
            raise RefusalError("bad_classes", "`classes` must name two or more, each only once.")
        if self.values.shape[1] != len(self.classes):
            raise RefusalError(
                "bad_shape",
                f"There are {len(self.classes)} `classes`, but the rows of `values` have "
                f"{self.values.shape[1]} probabilities; `values` is rows x classes.",
            )
        return self

    def fingerprints(self, size: int) -> HashArray:
        names, order = self._by_name()
        tag = f"{self.kind} {[_meaning(name) for name in names]}"
        return fingerprint(tag, {"values": self.values.take(order, axis=1)}, size)

    def score(self, observed: ObservedRows, options: ScoringOptions) -> Scores:
        # One order of the classes makes every sum, and so every score, the same to the last bit.
        names, order = self._by_name()
        actual = _observed_columns(common.outcomes(observed), names)
        common.check_shares(self.values, "values")
        losses = _loss_table(options, names)

        def summarize(block: slice) -> FloatArray:
            values, seen = self.values[block].take(order, axis=1), actual[block]
            values /= values.sum(axis=1, keepdims=True)
            columns = [
                np.log(rules.of_actual(values, seen)),
                rules.brier(values, seen),
                rules.accuracy(values, seen),
                rules.ranked_pit(values, seen, observed.uniforms[block]),
                values.max(axis=1),
            ]
            extra = [] if losses is None else [rules.regret(values, seen, losses)]
            return np.column_stack(columns + extra)

        width = len(names) if losses is None else max(losses.shape)
        log_score, brier, accuracy, pit, *rest = in_blocks(summarize, len(actual), width).T.copy()
        objectives: dict[Objective, FloatArray]
        objectives = {"log_score": log_score, "brier": brier, "accuracy": accuracy}
        details = dict(zip(("confidence", "regret"), rest, strict=False))
        return Scores(objectives, pit, details=details, support="mass")

    def _by_name(self) -> tuple[list[str], list[int]]:
        names = [label_text(label) for label in self.classes]
        order = sorted(range(len(names)), key=lambda column: _meaning(names[column]))
        return [names[column] for column in order], order


def _meaning(name: str) -> str:
    """One spelling for "1", "01", "1.0" and "TRUE", since observations lose theirs as numbers."""
    with suppress(ValueError):
        return label_text(float({"true": "1", "false": "0"}.get(name.lower(), name)))
    return name


def _find(wanted: Sequence[str], names: Sequence[str], by_spelling: bool = True) -> IntArray:
    """Each wanted label's place among `names`, or -1 where it has none or could mean several."""
    exact = {name: place for place, name in enumerate(names)} if by_spelling else {}
    loose: dict[str, int] = {}
    for place, meaning in enumerate(map(_meaning, names)):
        loose[meaning] = -1 if meaning in loose else place
    return np.array([exact.get(name, loose.get(_meaning(name), -1)) for name in wanted], np.intp)


def _observed_columns(y: Outcomes, names: list[str]) -> IntArray:
    if isinstance(y, Labels):
        codes, seen = y.codes, y.names.to_pylist()
    else:
        codes, numbers = pd.factorize(y)
        seen = [label_text(number) for number in numbers.tolist()]
    actual = _find(seen, names, by_spelling=isinstance(y, Labels))[codes]
    if (actual < 0).any():
        first = seen[codes[np.argmax(actual < 0)]][:40]
        problem = f"an observed class, such as '{first}', that is not exactly one of its `classes`"
        refuse_rows(actual < 0, "unknown_class", problem)
    return actual


def _loss_table(options: ScoringOptions, names: list[str]) -> FloatArray | None:
    """Classes x actions."""
    if not options.decision_losses:
        if "decision_regret" in options.objectives:
            message = "`decision_regret` needs `decision_losses` in the policy."
            raise RefusalError("bad_decision_losses", message)
        return None
    actions = options.decision_losses.items()
    return np.column_stack([_action_losses(action, losses, names) for action, losses in actions])


def _action_losses(action: str, losses: Mapping[str, float], names: list[str]) -> FloatArray:
    places = _find(names, list(losses))
    if (places < 0).any():
        raise RefusalError(
            "bad_decision_losses",
            f"`decision_losses` gives the action '{action}' no loss under the class "
            f"'{names[np.argmax(places < 0)]}'; every action needs one for every class.",
        )
    return np.array(list(losses.values()), dtype=np.float64)[places]
