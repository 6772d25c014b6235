"""A trial's evidence, derived from the two feeds as they stood at one moment.

Only the champion's latest batches are scored row by row. Each older one enters as its sums by
step, which are kept, so a look costs about the same however long the trial has run.
"""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, fields, replace
from datetime import timedelta
from functools import cached_property
from typing import Self

import numpy as np

from app.services.rounds.score import ScoredRound
from app.services.trials.matching import StoredOutcomes, first_and_last
from app.storage import feeds
from app.storage.database import Transaction
from app.storage.feeds import MatchedBatch
from app.storage.manifests import Unpacker
from app.storage.rounds import LookMoment, StoredRound
from app.storage.tables import live_batches, outcome_batches
from gate import Judgement, Look, PastSteps, Policy, Rollback, judge, past_steps
from gate.wording import counted
from scoring import score
from scoring.arrays import IntArray
from scoring.candidate import Candidate
from scoring.dataset import Dataset
from scoring.errors import RefusalError
from scoring.hashing import digest
from scoring.kinds import GivenScores
from scoring.naive_errors import has_scale
from scoring.objectives import default_objective
from scoring.stacking import stack_predictions, stack_rows
from scoring.times import is_calendar
from scoring.trace import Note, Trace

_FEWEST_RECENT_BATCHES = 12
SCORES_MISSING = "scores_missing"


@dataclass(frozen=True, eq=False)
class ChampionRows:
    """Some of the champion's batches, on the rows that count. All is in the trace's order."""

    dataset: Dataset
    trace: Trace
    # Each row's batch of predictions, and the batch of outcomes that first observed it.
    batches: IntArray
    arrivals: IntArray


@dataclass
class TrialEvidence:
    tx: Transaction
    task: str
    champion: str
    # Of the entry that crowned it.
    ledger_position: int
    policy: Policy
    moment: LookMoment

    def __post_init__(self) -> None:
        self.policy = self.policy.model_copy(update={"test": "sequential", "common_rows": True})

    @classmethod
    def of_look(cls, tx: Transaction, stored: StoredRound, policy: Policy) -> Self:
        assert stored.look is not None
        key = stored.key
        return cls(tx, key.task, stored.answer.champion, key.ledger_position, policy, stored.look)

    def judge(
        self, scored: ScoredRound, past: PastSteps | None, rollbacks: Mapping[str, Rollback]
    ) -> Judgement:
        champion, challenger = scored.traces
        look = Look(self.moment.rivals_of(challenger.name), past)
        return judge(
            champion,
            [challenger],
            scored.policy,
            rollbacks=rollbacks,
            objective_guessed=not scored.objective_named,
            metadata=scored.metadata,
            look=look,
        )

    @cached_property
    def recent(self) -> ChampionRows | None:
        """None while no outcome counts."""
        recent = self._champion_rows(self._split[0])
        if recent is not None:
            objective = self.policy.objective or default_objective(recent.trace)
            self.policy = self.policy.model_copy(update={"objective": objective})
        return recent

    def scored(self, challenger: str) -> ScoredRound | None:
        """The two traces on the recent rows; None if the challenger predicted none of them."""
        champion, trace = self._pair(self.recent, challenger) if self.recent else (None, None)
        return ScoredRound(self.policy, (champion, trace)) if champion and trace else None

    def past(
        self, challenger: str, known: Mapping[str, PastSteps]
    ) -> dict[str, tuple[int, PastSteps]]:
        """Each older batch's position and sums, by the digest of all that those depend on."""
        terms = f"{self.ledger_position} {challenger} {self.policy.model_dump_json()}"
        found = {}
        for batch in self._split[1]:
            state = digest(terms, f"{batch.position} {batch.matches[-1].outcomes}")
            name = f"{len(fields(PastSteps))}:{state}"
            if name in known:
                found[name] = batch.position, known[name]
            elif steps := self._sums(batch, challenger):
                found[name] = batch.position, steps
        return found

    def rows_to_score(self, challenger: str, summed_through: int) -> int:
        """About how many of its rows are recent, or have had outcomes since `summed_through`."""
        recent, older = self._split
        due = recent + [batch for batch in older if batch.matches[-1].outcomes > summed_through]
        met = {match.outcomes for batch in due for match in batch.matches}
        own = (match for batch in self._challenger_batches(challenger) for match in batch.matches)
        return sum(match.added for match in own if match.outcomes in met)

    def _sums(self, batch: MatchedBatch, challenger: str) -> PastSteps | None:
        def among(others: Sequence[MatchedBatch]) -> PastSteps | None:
            if (rows := self._champion_rows([batch, *others])) is None:
                return None
            champion, trace = self._pair(rows, challenger)
            own = rows.trace.rows[rows.batches == batch.position].positions_of(champion.rows) >= 0
            return past_steps(champion[own], trace, self.policy)

        try:
            return among([])
        except RefusalError:
            # A batch alone may lack a class, or any weight.
            return among(self._split[0])

    @cached_property
    def _since(self) -> int:
        """The first outcomes that count. Those before the crowning may have been its evidence."""
        first = feeds.first_outcomes_since(self.tx, self.task, self.ledger_position)
        return first or self.moment.through + 1

    @cached_property
    def _batches(self) -> list[MatchedBatch]:
        found = feeds.matched_batches(self.tx, self.task, self.champion, self.moment.through)
        return [batch for batch in found if self._rows_since(batch)]

    def _rows_since(self, batch: MatchedBatch) -> int:
        return sum(match.added for match in batch.matches if match.outcomes >= self._since)

    @cached_property
    def _split(self) -> tuple[list[MatchedBatch], list[MatchedBatch]]:
        """The recent batches and the older ones, each oldest first."""
        recent: list[MatchedBatch] = []
        older: list[MatchedBatch] = []
        rows = count = 0
        for batch in reversed(self._batches):
            if not self._is_settled(batch, batch.first_time):
                continue
            whole = self._is_settled(batch, batch.last_time)
            enough = rows >= self.moment.recent_rows and count >= _FEWEST_RECENT_BATCHES
            (older if whole and enough else recent).append(batch)
            rows, count = rows + whole * self._rows_since(batch), count + whole
        return recent[::-1], older[::-1]

    def _is_settled(self, batch: MatchedBatch, time: float | None) -> bool:
        if self.policy.settle_after is None:
            return True
        if time is None:
            return self.moment.at - batch.created_at >= self.policy.settling_period
        return time <= self._settled_through

    @cached_property
    def _settled_through(self) -> float:
        """Age is counted from the latest time observed, so that a feed may be caught up."""
        age = self.policy.settle_after
        latest = max(
            m.last_time for b in self._batches for m in b.matches if m.last_time is not None
        )
        (record,) = feeds.at(self.tx, live_batches, self.task, [self._batches[0].position])
        if is_calendar(Unpacker(self.tx, self.task).unpack_field(record.manifest, "rows").time):
            return latest - self.policy.settling_period / timedelta(microseconds=1)
        if isinstance(age, str):
            message = "The times of this task are numbers, so `settle_after` must be a number too."
            raise RefusalError("bad_time", message)
        return latest - (age or 0)

    def _predictions(self, batches: Sequence[MatchedBatch]) -> tuple[Candidate, IntArray]:
        """And each row's batch."""
        unpacker = Unpacker(self.tx, self.task)
        records = feeds.at(self.tx, live_batches, self.task, [batch.position for batch in batches])
        parts = [unpacker.unpack(record.manifest) for record in records]
        sizes = [record.rows for record in records]
        predictions = stack_predictions([part.predictions for part in parts], sizes)
        whole = replace(
            parts[-1], predictions=predictions, rows=stack_rows([p.rows for p in parts])
        )
        return whole, np.repeat([record.position for record in records], sizes)

    def _champion_rows(self, batches: Sequence[MatchedBatch]) -> ChampionRows | None:
        if not batches:
            return None
        candidate, positions = self._predictions(batches)
        met = {match.outcomes for batch in batches for match in batch.matches}
        records = feeds.at(self.tx, outcome_batches, self.task, met)
        outcomes, rows = StoredOutcomes.of(Unpacker(self.tx, self.task), records), candidate.rows
        assert rows is not None
        first, last = first_and_last(rows, outcomes.rows)
        arrivals = outcomes.positions[first]
        counts = (first >= 0) & (arrivals >= self._since)
        if self.policy.settle_after is not None and rows.time is not None:
            counts &= rows.time.astype(np.float64) <= self._settled_through
        history = self._history(max(met))
        if history is not None:
            counts &= has_scale(rows, history, self.policy.scoring_options())
        if not counts.any():
            return None
        if rows.time is None and self._split[1]:
            # Sums need steps, so traffic that has outgrown the recent rows goes by its batches.
            rows = replace(rows, time=positions.astype(np.float64))
        if outcomes.rows.weights is not None:
            rows = replace(rows, weights=None)
        kept = np.flatnonzero(counts)
        kept = kept[rows[kept].canonical_order()]
        observed = last[kept]
        dataset = Dataset(outcomes.at(observed), rows[kept].described_as(outcomes.rows[observed]))
        dataset = replace(dataset, history=history)
        trace = self._trace(candidate, kept, dataset, None)
        return ChampionRows(dataset, trace, positions[kept], arrivals[kept])

    def _history(self, through: int) -> Dataset | None:
        """What scales a scaled objective: all outcomes so far, also those that nobody predicted."""
        if not self.policy.scoring_options().scaled:
            return None
        outcomes = self._all_outcomes
        if outcomes.rows.time is None:
            raise RefusalError("no_scale", "A scaled error needs outcomes that have a `time`.")
        known = outcomes.positions <= through
        return Dataset(outcomes.y[known], replace(outcomes.rows[known], weights=None))

    @cached_property
    def _all_outcomes(self) -> StoredOutcomes:
        records = feeds.at(self.tx, outcome_batches, self.task, range(1, self.moment.through + 1))
        return StoredOutcomes.of(Unpacker(self.tx, self.task), records)

    def _pair(self, champion: ChampionRows, challenger: str) -> tuple[Trace, Trace | None]:
        """The champion's trace leaves out what it predicted before the challenger took part."""
        rows, arrivals = champion.dataset.rows, set(np.unique(champion.arrivals).tolist())
        batches = [
            batch
            for batch in self._challenger_batches(challenger)
            if any(match.added and match.outcomes in arrivals for match in batch.matches)
        ]
        entered = champion.batches > self._live_fits[challenger].first_batch
        if not batches:
            return champion.trace[entered], None
        candidate, _ = self._predictions(batches)
        assert candidate.rows is not None
        places = candidate.rows.positions_of(rows)
        if not (both := places >= 0).any():
            return champion.trace[entered], None
        # It took part in a batch that came before its first one if it predicted some of it.
        begun = champion.arrivals >= self._live_fits[challenger].first_observed
        entered |= both | (begun & np.isin(champion.batches, champion.batches[both]))
        disputed = rows[both].disputed_by(candidate.rows[places[both]])
        own = {name: candidate.rows.attributes[name][places] for name in disputed}
        rows = replace(rows, attributes={**rows.attributes, **own})
        if candidate.predictions.kind == "scores":
            # Where it has none of the rows that came to count together, it was only late.
            left_out = entered & ~both & np.isin(champion.arrivals, champion.arrivals[both])
            if left_out.any():
                candidate = _with_worst_last(candidate, champion.trace, int(left_out.sum()))
                both |= left_out
        dataset = Dataset(champion.dataset.y[both], rows[both], history=champion.dataset.history)
        trace = self._trace(candidate, places[both], dataset, champion.trace.scores.levels)
        return champion.trace[entered], trace

    def _challenger_batches(self, challenger: str) -> list[MatchedBatch]:
        return feeds.matched_batches(self.tx, self.task, challenger, self.moment.through)

    @cached_property
    def _live_fits(self) -> dict[str, feeds.LiveFit]:
        return feeds.live_fits(self.tx, self.task)

    def _trace(
        self,
        candidate: Candidate,
        kept: IntArray,
        dataset: Dataset,
        levels: tuple[float, ...] | None,
    ) -> Trace:
        on_rows = replace(candidate, predictions=candidate.predictions.take(kept), rows=None)  # type: ignore[union-attr]
        trace = score(on_rows, dataset, self.policy.scoring_options(levels))
        # The order of the feeds says nothing of what a fit's own scores have seen.
        return trace if trace.kind == "scores" else replace(trace, conditioning="prospective")


def _with_worst_last(challenger: Candidate, champion: Trace, skipped: int) -> Candidate:
    """For the rows at place -1. Whoever leaves out a score may have seen that it was bad."""
    given = challenger.predictions
    assert isinstance(given, GivenScores)
    name, own = ("score", given.own_score) if given.loss is None else ("loss", given.loss)
    assert own is not None
    seen = np.concatenate([own, champion.scores.objectives.get(name, own)])
    worst = seen.min() if name == "score" else seen.max()
    note = Note(
        SCORES_MISSING,
        f"Fit '{challenger.name}' has no {name} for {counted(skipped, 'row')} of the champion's; "
        "each counts as the worst that either fit has.",
    )
    predictions = GivenScores.model_validate({name: np.append(own, worst)})
    return replace(challenger, predictions=predictions, notes=(*challenger.notes, note))


def joined(parts: Sequence[PastSteps]) -> PastSteps | None:
    vectors = zip(*map(astuple, parts), strict=True)
    return PastSteps(*map(np.concatenate, vectors)) if parts else None
