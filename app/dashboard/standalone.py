"""A round as one HTML file that needs no server, no script and no other file."""

import base64
import hashlib

from markupsafe import Markup

from app.dashboard.templating import environment, stylesheet
from app.dashboard.verdict_page import verdict_pages
from app.reports.view import ranked
from app.schemas.results import RoundOut
from app.services.rounds.score import ScoredRound


def render_standalone(answer: RoundOut, scored: ScoredRound) -> str:
    style = stylesheet()
    return (
        environment()
        .get_template("standalone.html")
        .render(
            answer=answer,
            pages=verdict_pages(answer, ranked(answer.verdicts), scored),
            style=Markup(style),
            style_hash=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
        )
    )
