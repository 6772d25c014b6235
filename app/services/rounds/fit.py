"""The one form that a fit has from being resolved until it is stored."""

from dataclasses import dataclass

from app.schemas.results import FitOut
from scoring.candidate import Candidate
from scoring.dataset import Dataset
from scoring.hashing import digest
from scoring.trace import Trace


@dataclass(frozen=True)
class ResolvedFit:
    summary: FitOut
    candidate: Candidate
    # The round's observations, or those that its stored predictions came with.
    dataset: Dataset | None
    # Tells those rows from others; None for scores with neither observations nor times.
    rows_digest: str | None = None
    # The id of a seal that this round has checked.
    seal: str | None = None
    # The id of the stored batch that is this very candidate on this dataset.
    batch: str | None = None
    # That batch's trace under the policy's scoring options, which spares scoring it again.
    stored_trace: Trace | None = None
    # What a model is known by. Its forecasts may differ in the last bit between machines.
    model_digest: str | None = None

    @property
    def name(self) -> str:
        return self.summary.name

    def digest(self, trace: Trace) -> str:
        """Of its predictions on the rows of its trace."""
        return self.model_digest or digest(trace.rows.ids, trace.fingerprints)
