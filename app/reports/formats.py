"""A round's answer in each format."""

from typing import Literal

from app.errors import NotFoundError
from app.reports.junit import as_junit
from app.reports.markdown import as_markdown
from app.reports.outcomes import FailOn
from app.reports.outline import outline
from app.reports.text import as_text
from app.reports.view import as_shown
from app.schemas.results import RoundOut

Format = Literal["text", "markdown", "junit", "json"]


def render(
    answer: RoundOut,
    format: Format,
    *,
    verdict_id: str | None = None,
    base_url: str | None = None,
    fail_on: FailOn = "stay",
) -> str:
    """The whole round, or one of its verdicts. With `base_url`, stored verdicts get a link."""
    verdicts = [each for each in answer.verdicts if verdict_id in (None, each.id)]
    if not verdicts:
        raise NotFoundError("verdict_not_found", "The round has no such verdict.")
    shown = list(map(as_shown, verdicts))
    match format:
        case "json":
            return f"{(answer if verdict_id is None else verdicts[0]).model_dump_json()}\n"
        case "junit":
            return as_junit(answer, shown, base_url, fail_on)
        case "markdown":
            return as_markdown(outline(answer, shown, base_url))
        case "text":
            return as_text(outline(answer, shown, base_url))
