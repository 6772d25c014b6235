"""The template environment, which escapes all text, and the static files."""

import hashlib
from functools import cache
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from app.dashboard import effects, explaining, records, wording
from app.dashboard.plots.chart import SIDE
from app.dashboard.plots.forest import gains_forest
from app.dashboard.plots.trial import progress, trial_figure
from app.reports import advice, blocks, comparison, numbers, view
from gate import restating
from gate.wording import counted
from scoring.metrics import METRICS

STATIC = Path(__file__).parent / "static"

_FILTERS = (
    counted,
    gains_forest,
    progress,
    trial_figure,
    advice.gaps,
    advice.harmed_slices,
    advice.harms,
    advice.next_step,
    advice.steps_text,
    advice.steps_to_settle,
    blocks.shortened,
    comparison.comparison,
    effects.effect_of,
    effects.floor_origin,
    effects.required_effect,
    explaining.fate_badge,
    explaining.gist_of,
    explaining.headline_of,
    explaining.obstacle_of,
    explaining.round_badge,
    explaining.worst_first,
    numbers.column,
    records.metadata_of,
    records.numbers_of,
    records.policy_changes,
    records.settings_of,
    records.tables_of,
    restating.is_as_good_as_equal,
    restating.is_beyond_settling,
    view.acted_on,
    view.champions_place,
    view.deciding_reasons,
    view.may_do_harm,
    view.merged_caveats,
    view.ranked,
    view.shows_odds,
    wording.confidence,
    wording.group_name,
    wording.moment,
    wording.number,
    wording.percent,
    wording.prose,
    wording.score_name,
    wording.signed,
    wording.typeset,
)


@cache
def environment() -> Environment:
    templates = Environment(
        loader=PackageLoader("app.dashboard"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters |= {function.__name__: function for function in _FILTERS}
    templates.tests |= {"web_address": wording.web_address, "known": lambda value: value == value}
    templates.globals |= {
        "SIDE": SIDE,
        "METRICS": METRICS,
        "words": explaining,
    }
    # Every template may use the macros of these two.
    for part in ("parts/bits.html", "parts/history.html"):
        exported = vars(templates.get_template(part).module)
        templates.globals |= {name: macro for name, macro in exported.items() if name[0] != "_"}
    return templates


@cache
def stylesheet() -> str:
    return "\n".join(path.read_text("utf-8") for path in sorted(STATIC.glob("*.css")))


@cache
def static_version() -> str:
    """Part of each static file's address, so that no browser keeps an earlier release's."""
    contents = b"".join(path.read_bytes() for path in sorted(STATIC.iterdir()))
    return hashlib.sha256(contents).hexdigest()[:12]
