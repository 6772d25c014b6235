"""Each row's probability of every class."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from scoring.arrays import FloatArray, HashArray, IntArray
from scoring.classes import ObservedClasses, find, likeliest, meaning
from scoring.errors import RefusalError, refuse_rows
from scoring.kinds import common
from scoring.kinds.base import ObservedRows, ValuesByRow, fingerprint
from scoring.kinds.fields import Matrix
from scoring.labels import Label, Labels, label_text
from scoring.options import ScoringOptions
from scoring.outcomes import Outcomes
from scoring.rules import classes as rules
from scoring.rules.blocks import in_blocks
from scoring.rules.logs import rescaled
from scoring.trace import Scores

# With more, a trace keeps only the likeliest class's probability, so that it stays small.
MOST_KEPT_CLASSES = 32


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
        tag = f"{self.kind} {[meaning(name) for name in names]}"
        return fingerprint(tag, {"values": self.values.take(order, axis=1)}, size)

    def score(self, observed: ObservedRows, options: ScoringOptions) -> Scores:
        # One order of the classes makes every sum, and so every score, the same to the last bit.
        names, order = self._by_name()
        actual = _observed_columns(common.outcomes(observed), names)
        common.check_shares(self.values, "values")
        sent = self.values.take(order, axis=1)
        values = sent / sent.sum(axis=1, keepdims=True)
        seen = ObservedClasses(tuple(names), actual)
        scores = class_forecast(values, seen, observed.uniforms, options)
        if scores.class_scores is not None:
            # Rows' sums differ by rounding, so dividing by them would split a ranking's ties.
            scores = replace(scores, class_scores=sent)
        if len(names) > 2:
            return scores
        # So that it can meet one column of probabilities.
        said, coded = values[:, 1], actual.astype(np.float64)
        error = np.subtract(rescaled(said, options.scale), rescaled(coded, options.scale))
        return replace(scores, objectives={**scores.objectives, "squared_error": error**2})

    def _by_name(self) -> tuple[list[str], list[int]]:
        names = [label_text(label) for label in self.classes]
        order = sorted(range(len(names)), key=lambda column: meaning(names[column]))
        return [names[column] for column in order], order


def class_forecast(
    values: FloatArray, seen: ObservedClasses, uniforms: FloatArray, options: ScoringOptions
) -> Scores:
    """The scores of probabilities, rows x classes, that sum to 1."""
    losses = _loss_table(options, seen.names)

    def summarize(block: slice) -> FloatArray:
        part, actual = values[block], seen.actual[block]
        extra = [] if losses is None else [rules.regret(part, actual, losses)]
        if part.shape[1] == 2:
            return np.column_stack([*rules.of_two(part, actual, uniforms[block]), *extra])
        columns = [
            np.log(rules.of_actual(part, actual)),
            rules.brier(part, actual),
            rules.ranked_pit(part, actual, uniforms[block]),
            part.max(axis=1),
        ]
        return np.column_stack(columns + extra)

    width = len(seen.names) if losses is None else max(losses.shape)
    log_score, brier, pit, *rest = in_blocks(summarize, len(values), width).T.copy()
    chosen = likeliest(values, seen.names)
    accuracy = (chosen == seen.actual).astype(np.float64)
    kept = len(seen.names) <= MOST_KEPT_CLASSES
    return Scores(
        {"log_score": log_score, "brier": brier, "accuracy": accuracy},
        pit,
        details=dict(zip(("confidence", "regret"), rest, strict=False)),
        support="mass",
        classes=seen.names,
        actual=seen.actual,
        class_scores=values if kept else None,
        chosen=None if kept else chosen,
    )


def _observed_columns(y: Outcomes, names: list[str]) -> IntArray:
    seen = ObservedClasses.of(y)
    actual = find(seen.names, names, by_spelling=isinstance(y, Labels))[seen.actual]
    if (actual < 0).any():
        first = seen.names[seen.actual[np.argmax(actual < 0)]][:40]
        problem = f"an observed class, such as '{first}', that is not exactly one of its `classes`"
        refuse_rows(actual < 0, "unknown_class", problem)
    return actual


def _loss_table(options: ScoringOptions, names: Sequence[str]) -> FloatArray | None:
    """Classes x actions."""
    if not options.decision_losses:
        if "decision_regret" in options.objectives:
            message = "`decision_regret` needs `decision_losses` in the policy."
            raise RefusalError("bad_decision_losses", message)
        return None
    actions = options.decision_losses.items()
    return np.column_stack([_action_losses(action, losses, names) for action, losses in actions])


def _action_losses(action: str, losses: Mapping[str, float], names: Sequence[str]) -> FloatArray:
    places = find(names, list(losses))
    if (places < 0).any():
        raise RefusalError(
            "bad_decision_losses",
            f"`decision_losses` gives the action '{action}' no loss under the class "
            f"'{names[int(np.argmax(places < 0))]}'; every action needs one for every class.",
        )
    return np.array(list(losses.values()), dtype=np.float64)[places]
