"""Every check's numbers, under the check's name. This is also the register of checks.

A field whose annotation holds a `Check` runs that check, in the order written here. The field is
null where the check does not apply.
"""

from typing import Annotated

from gate.checks.base import Check
from gate.checks.calibration import CalibrationEvidence, check_calibration
from gate.checks.class_calibration import ClassCalibrationEvidence
from gate.checks.companion import CompanionEvidence, check_companion
from gate.checks.drivers import DriversEvidence, check_drivers
from gate.checks.effect import EffectEvidence, check_effect
from gate.checks.elpd import ElpdEvidence, check_elpd
from gate.checks.family_swap import ClarkeEvidence, VuongEvidence, check_clarke, check_vuong
from gate.checks.filter_noise import FilterNoiseEvidence, check_filter_noise
from gate.checks.guard_objectives import GuardObjectivesEvidence, check_guard_objectives
from gate.checks.limits import LimitsEvidence, check_limits
from gate.checks.min_steps import MinStepsEvidence, check_min_steps
from gate.checks.multiplicity import MultiplicityEvidence, check_multiplicity
from gate.checks.paired import PairedEvidence, check_paired
from gate.checks.power import PowerEvidence, check_power
from gate.checks.reuse import ReuseEvidence, check_reuse
from gate.checks.rollback import RollbackEvidence, check_rollback
from gate.checks.rows import RowsEvidence, check_rows
from gate.checks.slices import SlicesEvidence, check_slices
from gate.checks.stamps import StampsEvidence, check_stamps
from gate.checks.trust import TrustEvidence, check_trust
from gate.codes import CheckName
from scoring.wire import Record


class Evidence(Record):
    scalar_only: bool = False
    paired: Annotated[PairedEvidence | None, check_paired] = None
    min_steps: Annotated[MinStepsEvidence | None, check_min_steps] = None
    effect: Annotated[EffectEvidence | None, check_effect] = None
    vuong: Annotated[VuongEvidence | None, check_vuong] = None
    clarke: Annotated[ClarkeEvidence | None, check_clarke] = None
    elpd: Annotated[ElpdEvidence | None, check_elpd] = None
    filter_noise: Annotated[FilterNoiseEvidence | None, check_filter_noise] = None
    calibration: Annotated[
        CalibrationEvidence | ClassCalibrationEvidence | None, check_calibration
    ] = None
    slices: Annotated[SlicesEvidence | None, check_slices] = None
    guard_objectives: Annotated[GuardObjectivesEvidence | None, check_guard_objectives] = None
    companion: Annotated[CompanionEvidence | None, check_companion] = None
    trust: Annotated[TrustEvidence | None, check_trust] = None
    limits: Annotated[LimitsEvidence | None, check_limits] = None
    multiplicity: Annotated[MultiplicityEvidence | None, check_multiplicity] = None
    reuse: Annotated[ReuseEvidence | None, check_reuse] = None
    rollback: Annotated[RollbackEvidence | None, check_rollback] = None
    stamps: Annotated[StampsEvidence | None, check_stamps] = None
    rows: Annotated[RowsEvidence | None, check_rows] = None
    power: Annotated[PowerEvidence | None, check_power] = None
    drivers: Annotated[DriversEvidence | None, check_drivers] = None


CHECKS: dict[CheckName, Check] = {
    CheckName(name): marker
    for name, field in Evidence.model_fields.items()
    for marker in field.metadata
    if isinstance(marker, Check)
}
