"""The column names that mean something, and how names are matched."""

import re
import unicodedata

from app.readers.options import ReadOptions
from scoring.families import FAMILIES

SCORES = ("log_score", "crps", "pit", "loss")
# A `birth_weight` or a `weight_kg` is a measurement.
_WEIGHTS = (
    *("weight", "weights", "wt"),
    *(
        f"{kind}{gap}{word}"
        for kind in ("sample", "sampling", "survey", "case", "instance", "row", "obs")
        for gap in ("_", "")
        for word in ("weight", "weights", "wt")
    ),
)
# Each role has an option `<role>_column`; these are its names when that option is not given.
ROLES: dict[str, tuple[str, ...]] = {
    "y": ("y", "observed", "actual"),
    "time": ("time", "date"),
    "weight": _WEIGHTS,
    **{
        role: (role,)
        for role in (
            *("prediction", "quantile_level", "sample_id", "class", "family", "elpd_pointwise"),
            *SCORES,
        )
    },
    # Only by its option: a column of this name is as often a prediction.
    "score": (),
}
OF_OBSERVATIONS = ("y", "time", "weight")
# As scoringutils, Prophet and scikit-learn have them. They count only where a role has no column.
SYNONYMS: dict[str, tuple[str, ...]] = {
    "y": ("y_true",),
    "prediction": ("predicted", "predictions", "y_pred", "yhat"),
}
# The day on which a forecast was made.
ORIGINS = ("reference_date", "origin_date", "forecast_date", "nowcast_date")
# As the value of `weight_column`: no column holds weights.
NO_COLUMN = "none"
_ABOUT_A_PREDICTION = re.compile(
    r"(predicted|pred)(_.*)?|prediction|y_pred|yhat"
    r"|(yhat_|y_|ci_)?(lower|upper|lo|hi)(_?\d+|_bound|_ci)?"
    r"|(abs(olute)?_|squared_)?(error|residual)|(is_)?correct"
)
_OF_OTHER_TOOLS = (
    *(name for names in SYNONYMS.values() for name in names),
    *("t", "y_obs", "chain", "draw", "lp__"),
    *("output_type", "output_type_id", "value", "observation", "oracle_value"),
    *("reference_date", "origin_date", "target_end_date", "target_date", "as_of"),
)


def fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()


def loose(name: str) -> str:
    """So that `Log Score` and `log.score` are `log_score`."""
    return re.sub(r"[ .\-]", "_", fold(name))


def is_about_a_prediction(name: str) -> bool:
    """A bound, an error or the like, which follows from the model and says nothing of the row."""
    return _ABOUT_A_PREDICTION.fullmatch(loose(name)) is not None


def column_name(heading: str) -> str:
    name = loose(heading)
    return name if name in _OF_OTHER_TOOLS or name in ROLES else fold(heading)


def named_column(role: str, options: ReadOptions) -> str | None:
    name: str | None = getattr(options, f"{role}_column")
    return None if role == "weight" and fold(name or "") == NO_COLUMN else name


def known_names(options: ReadOptions) -> frozenset[str]:
    """Words that mark a line as the header."""
    names = [
        *(name for names in ROLES.values() for name in names),
        *(name for role in ROLES if (name := named_column(role, options))),
        *(name for family in FAMILIES.values() for name in family.parameters),
        *(pair.partition("=")[2] for pair in options.parameter_columns),
        *options.keys,
        *_OF_OTHER_TOOLS,
    ]
    return frozenset(map(loose, names))
