"""Numbers, times and names as a page shows them."""

import re
from datetime import UTC, date, datetime

import numpy as np
from markupsafe import Markup, escape

from app.reports import numbers
from app.reports.blocks import shortened
from gate import Policy
from gate.breakdown import Group
from gate.wording import scale_text
from scoring.metrics import METRICS
from scoring.options import Objective
from scoring.times import TimeArray, is_calendar

NOT_APPLICABLE = "\N{EN DASH}"
_QUOTED_NAME = re.compile(r"`([\w :.-]+)`")
_LONG_WHOLE = re.compile(r"(?<![.\d])(?<!e[-+])\d{4,}")
# In a name, one of these would reverse the rest of the sentence, with its numbers.
_DIRECTION_MARKS = re.compile("[\u202a-\u202e\u2066-\u2069]")
_PERIODS = {"day": "{0.day} {0:%b} {0.year}", "month": "{0:%b} {0.year}", "year": "{0.year}"}


def typeset(text: str) -> str:
    """A number from `app.reports.numbers`, with the signs that a page has and a terminal lacks."""
    text = _LONG_WHOLE.sub(lambda whole: f"{int(whole[0]):,}", text)
    return text.replace("inf", "\N{INFINITY}").replace("-", "\N{MINUS SIGN}") or NOT_APPLICABLE


def number(value: float, digits: int = 3) -> str:
    return typeset(numbers.number(value, digits))


def signed(value: float) -> str:
    return typeset(numbers.signed(value))


def percent(share: float) -> str:
    return typeset(numbers.percent(share))


def signed_percent(share: float) -> str:
    return f"{'+' if share > 0 else ''}{percent(share)}"


def confidence(alpha: float) -> str:
    """With all its digits: 99.99% is not 100%."""
    return f"{100 * (1 - alpha):.12g}%"


def score_name(objective: Objective, policy: Policy) -> str:
    return METRICS[objective].title + scale_text(policy.scale)


def prose(message: str) -> Markup:
    """The gate's sentences, with the names that they quote in backticks set as code."""
    text = _DIRECTION_MARKS.sub("\N{REPLACEMENT CHARACTER}", shortened(message, 1500))
    return Markup(_QUOTED_NAME.sub(r"<code>\1</code>", str(escape(text))))


def moment(when: datetime, seconds: bool = False) -> str:
    when = when.astimezone(UTC)
    return f"{when.day} {when:%b %Y, %H:%M{':%S' * seconds}} UTC"


def step_names(time: TimeArray) -> list[str]:
    if not is_calendar(time):
        return [f"time {each:.12g}" for each in time.tolist()]
    form = _PERIODS["day"] + (", {0:%H:%M}" if (time != time.astype("datetime64[D]")).any() else "")
    return [form.format(each) for each in time.tolist()]


def period(time: TimeArray) -> str:
    """From the first of these times to the last."""
    if not is_calendar(time):
        return f"time {time[0]:.12g} to {time[-1]:.12g}"
    first, last = (each.item() for each in time[[0, -1]])
    form = _PERIODS["day"]
    if time[-1] - time[0] < np.timedelta64(2, "D") and (first.time() != last.time()):
        form += ", {0:%H:%M}"
    return f"{form.format(first)} to {form.format(last)}"


def time_title(time: TimeArray) -> str:
    return f"Date, {period(time)}" if is_calendar(time) else period(time)


def group_name(group: Group, unit: str) -> str:
    if isinstance(group, date):
        return _PERIODS[unit].format(group)
    if isinstance(group, str):
        return f"“{shortened(group, 30)}”"
    return f"“{' to '.join(dict.fromkeys(number(end, 4) for end in group))}”"


def web_address(text: str | None) -> bool:
    """Whether a user's text may become a link: other schemes can run scripts."""
    return text is not None and text.lower().startswith(("https://", "http://"))
