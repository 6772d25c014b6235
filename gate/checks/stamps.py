"""Were the scores held out? Also records what each fit says of itself."""

from gate.checks.base import Finding, Objection, check
from gate.codes import ReasonCode
from gate.pairing.pair import Pair
from gate.pairing.refusals import may_be_held_out
from gate.reuse.accounting import Adjustment
from scoring.times import moment_value
from scoring.trace import Conditioning, Provenance, Trace
from scoring.wire import Record

_WEAKEST_FIRST: tuple[Conditioning, ...] = (
    "in_sample",
    "hold_out_declared",
    "hold_out_tail",
    "prospective",
)


class FitStamps(Record):
    kind: str
    conditioning: Conditioning
    provenance: Provenance
    train_end: str | float | None
    n_params: int | None


class StampsEvidence(Record):
    champion: FitStamps
    challenger: FitStamps


def weaker_conditioning(pair: Pair) -> Conditioning:
    return min(pair.champion.conditioning, pair.challenger.conditioning, key=_WEAKEST_FIRST.index)


def weaker_provenance(pair: Pair) -> Provenance:
    same = pair.champion.provenance == pair.challenger.provenance
    return pair.champion.provenance if same else "plug_in"


@check("Held out")
def check_stamps(pair: Pair, _: Adjustment) -> Finding:
    evidence = StampsEvidence(champion=_stamps(pair.champion), challenger=_stamps(pair.challenger))
    match weaker_conditioning(pair):
        case "prospective":
            return Finding("passed", "Every prediction was stored before its outcome", evidence)
        case "hold_out_tail":
            return Finding("passed", "Both fits were scored after a sealed window", evidence)
        case "hold_out_declared":
            return Finding("passed", "The rows were held out, on the submitter's word", evidence)
        case "in_sample":
            objection = Objection(
                ReasonCode.IN_SAMPLE,
                "the scores are in sample",
                "score both on held-out rows",
            )
            message = "Both fits are scored on rows that they were fitted to"
            if unknown := [fit.name for fit in pair.fits if may_be_held_out(fit)]:
                message = f"It is not known whether '{unknown[0]}' was fitted to the scored rows"
                remedy = "if it was not, name it in `--held-out`"
                objection = Objection(ReasonCode.IN_SAMPLE, "the scores may be in sample", remedy)
            return Finding("failed", message, evidence, objection)


def _stamps(fit: Trace) -> FitStamps:
    return FitStamps(
        kind=fit.kind,
        conditioning=fit.conditioning,
        provenance=fit.provenance,
        train_end=None if fit.train_end is None else moment_value(fit.train_end),
        n_params=fit.n_params,
    )
