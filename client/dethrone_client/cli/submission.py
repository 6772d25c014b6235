"""From `submit`'s arguments to a stored round."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from dethrone_client.bodies import given_only
from dethrone_client.cli.fit_arguments import Roles, described, told_apart, typed_fit
from dethrone_client.cli.jobs import JobDisplay
from dethrone_client.cli.roles import roles_of, roles_when_crowned
from dethrone_client.client import Answer, Client
from dethrone_client.errors import ServiceError, bad_input
from dethrone_client.files import hub_output


@dataclass(frozen=True)
class RowSources:
    observed: Path | None
    training: Path | None
    dataset: str | None
    hub: Path | None
    table: Path | None
    holdout_after: str | None

    def __post_init__(self) -> None:
        if self.observed and self.dataset:
            raise bad_input("Give `--observed` or `--dataset`, not both.")
        if self.training and (not (self.observed or self.table) or self.holdout_after is not None):
            raise bad_input(
                "`--training` needs a holdout (`--observed` or `--table`) and no `--holdout-after`."
            )

    @property
    def in_folder(self) -> bool:
        """Whether a fit's name may stand for a hub's model or a table's column."""
        return self.hub is not None or self.table is not None

    @property
    def fields(self) -> dict[str, Any]:
        dataset = {
            "file": self.observed,
            "training_file": self.training,
            "id": self.dataset,
            "holdout_after": self.holdout_after,
        }
        return {"dataset": given_only(dataset) or None, "hub": self.hub, "table": self.table}


@dataclass(frozen=True)
class Submission:
    task: str
    fits: Sequence[str]
    champion: str | None
    rows: RowSources
    # Each field's options, as typed.
    facts: Mapping[str, Sequence[str] | None]
    promoting: bool

    def send(self, client: Client, read: Mapping[str, Any], **fields: Any) -> Answer:
        rows, task = self.rows, self.task
        typed = self.fits if self.champion is None else [self.champion, *self.fits]
        fits = told_apart(
            [typed_fit(text, hub=bool(rows.hub), table=bool(rows.table)) for text in typed]
        )
        or_stored = []
        if rows.observed and not rows.in_folder and not any(fit.file for fit in fits):
            # They are columns beside the observations, or else stored fits.
            rows = replace(rows, table=rows.observed, observed=rows.training and rows.observed)
            stored = {fit[field] for fit in client.fits(task) for field in ("name", "id")}
            or_stored = [fit.name for fit in fits if fit.name in stored]
        if self.champion is None:
            roles = roles_of(client, task, fits, in_folder=rows.in_folder)
        else:
            roles = Roles(fits[0], tuple(fits[1:]))
        if roles.champion and roles.champion not in fits:
            if not rows.hub:
                or_stored.append(roles.champion.name)
            elif not hub_output(rows.hub, roles.champion.name):
                roles = replace(roles, champion=None)
        given = {option: value for option, value in read.items() if value != ""}
        fields |= rows.fields | {"read": given | given_only({"or_stored": or_stored or None})}

        def submit(roles: Roles) -> Answer:
            sent = described(roles, self.facts, in_folder=rows.in_folder)
            with JobDisplay() as display:
                return client.submit(task, **sent, **fields, on_progress=display)

        may_repeat = self.promoting and self.champion is None
        earlier = roles_when_crowned(client, task, fits) if may_repeat else None
        if earlier:
            # A re-run and a rematch on new rows are typed alike. Only the service can tell them
            # apart, by their content, and it stores nothing when it refuses the first.
            try:
                return submit(earlier)
            except ServiceError as refusal:
                if refusal.code != "already_champion":
                    raise
        return submit(roles)
