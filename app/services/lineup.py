"""Completes a round from the record: the champion, the seal's window, the pinned rows."""

from dataclasses import dataclass

from app.errors import ConflictError
from app.schemas.submissions import FitIn
from app.services.datasets import stored_dataset, stored_seal
from app.services.fits import completed
from app.services.rounds.parse import Entrant, Intake
from app.services.rounds.score import Contender
from app.services.seating import Seat, Seater
from app.services.state import TaskState
from app.storage.database import Transaction
from scoring import holdout
from scoring.dataset import Dataset
from scoring.errors import RefusalError


@dataclass(frozen=True)
class Lineup:
    dataset: Dataset | None
    # Tells these rows from others; None for scores with neither observations nor times.
    rows_digest: str | None
    # The champion's, then each challenger's.
    seats: tuple[Seat, ...]

    @property
    def contenders(self) -> list[Contender]:
        return [seat.contender for seat in self.seats]


def line_up(tx: Transaction, state: TaskState, intake: Intake) -> Lineup:
    entrants = [_champion(tx, state, intake), *intake.challengers]
    dataset = _dataset(tx, state, intake)
    rows = next((sent.candidate.rows for sent in entrants if sent.candidate), None)
    timed_rows = rows if rows is not None and rows.time is not None else None
    fixed = state.policy.dataset or (dataset and dataset.holdout_after is not None)
    open_rows = intake.rows_may_follow_fits and not fixed
    seater = Seater(tx, state.task, dataset, timed_rows, open_rows)
    if intake.champion is None and seater.rows_digest is None:
        raise RefusalError(
            "predictions_needed",
            f"With no dataset and no times, nothing tells which rows these are; send the champion "
            f"'{entrants[0].name}' with the round.",
        )
    seats = [seater.seat(sent, reigns=sent.name == state.champion) for sent in entrants]
    return Lineup(dataset, seater.rows_digest, tuple(seats))


def _champion(tx: Transaction, state: TaskState, intake: Intake) -> Entrant:
    reigning = state.champion
    if reigning is None:
        if intake.champion is None:
            message = f"Task '{state.task}' has no champion yet; its first round must send one."
            raise ConflictError("no_champion", message)
        champion = intake.champion
    else:
        spec = FitIn(in_sample=True) if intake.in_sample else FitIn()
        champion = intake.champion or completed(tx, state.task, Entrant(reigning, spec, None))
        if champion.name != reigning:
            raise ConflictError(
                "champion_mismatch",
                f"The champion of '{state.task}' is '{reigning}', not '{champion.name}'; "
                "send that fit, or leave the champion out.",
            )
    if any(challenger.name == champion.name for challenger in intake.challengers):
        message = f"'{champion.name}' is the champion; a challenger needs a name of its own."
        raise ConflictError("already_champion", message)
    return champion


def _dataset(tx: Transaction, state: TaskState, intake: Intake) -> Dataset | None:
    dataset, task = intake.dataset, state.task
    sealed = next((c for c in intake.challengers if c.spec.seal and not c.spec.in_sample), None)
    if dataset is not None and dataset.holdout_after is None and sealed is not None:
        seal = stored_seal(tx, task, str(sealed.spec.seal), sealed.name)
        dataset = holdout.split(dataset, seal.train_end)
    pinned = state.policy.dataset
    if pinned and (dataset is None or dataset.digest != stored_dataset(tx, task, pinned).digest):
        raise RefusalError(
            "dataset_pinned",
            f"The policy of '{task}' pins dataset {pinned}, and these are other rows; "
            "leave the dataset out, or have an admin pin another.",
        )
    return dataset
