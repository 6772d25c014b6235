"""Every check's numbers, under the check's name. This is also the register of checks.

A field whose annotation holds a `Check` runs that check, in the order written here. The field is
null where the check does not apply.
"""

from typing import Annotated

from gate.checks.base import Check
from gate.checks.calibration import CALIBRATION, CalibrationEvidence
from gate.checks.drivers import DRIVERS, DriversEvidence
from gate.checks.effect import EFFECT, EffectEvidence
from gate.checks.elpd import ELPD, ElpdEvidence
from gate.checks.family_swap import CLARKE, VUONG, ClarkeEvidence, VuongEvidence
from gate.checks.filter_noise import FILTER_NOISE, FilterNoiseEvidence
from gate.checks.guard_objectives import GUARD_OBJECTIVES, GuardObjectivesEvidence
from gate.checks.min_steps import MIN_STEPS, MinStepsEvidence
from gate.checks.multiplicity import MULTIPLICITY, MultiplicityEvidence
from gate.checks.paired import PAIRED, PairedEvidence
from gate.checks.power import POWER, PowerEvidence
from gate.checks.reuse import REUSE, ReuseEvidence
from gate.checks.rows import ROWS, RowsEvidence
from gate.checks.slices import SLICES, SlicesEvidence
from gate.checks.stamps import STAMPS, StampsEvidence
from gate.codes import CheckName
from scoring.wire import Record


class Evidence(Record):
    scalar_only: bool = False
    paired: Annotated[PairedEvidence | None, PAIRED] = None
    min_steps: Annotated[MinStepsEvidence | None, MIN_STEPS] = None
    effect: Annotated[EffectEvidence | None, EFFECT] = None
    vuong: Annotated[VuongEvidence | None, VUONG] = None
    clarke: Annotated[ClarkeEvidence | None, CLARKE] = None
    elpd: Annotated[ElpdEvidence | None, ELPD] = None
    filter_noise: Annotated[FilterNoiseEvidence | None, FILTER_NOISE] = None
    calibration: Annotated[CalibrationEvidence | None, CALIBRATION] = None
    slices: Annotated[SlicesEvidence | None, SLICES] = None
    guard_objectives: Annotated[GuardObjectivesEvidence | None, GUARD_OBJECTIVES] = None
    multiplicity: Annotated[MultiplicityEvidence | None, MULTIPLICITY] = None
    reuse: Annotated[ReuseEvidence | None, REUSE] = None
    stamps: Annotated[StampsEvidence | None, STAMPS] = None
    rows: Annotated[RowsEvidence | None, ROWS] = None
    power: Annotated[PowerEvidence | None, POWER] = None
    drivers: Annotated[DriversEvidence | None, DRIVERS] = None


CHECKS: dict[CheckName, Check] = {
    CheckName(name): marker
    for name, field in Evidence.model_fields.items()
    for marker in field.metadata
    if isinstance(marker, Check)
}
