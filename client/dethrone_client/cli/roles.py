"""Which of the fits on a command line is the champion."""

from collections.abc import Sequence

from dethrone_client.cli.fit_arguments import Roles, TypedFit
from dethrone_client.client import Answer, Client
from dethrone_client.errors import bad_input


def roles_of(client: Client, task: str, fits: Sequence[TypedFit], *, in_folder: bool) -> Roles:
    reigning = client.task(task)["champion"]
    if reigning is None:
        if len(fits) < 2:
            raise bad_input(f"'{task}' has no champion yet; name it first, then its challengers.")
        return _with_champion(fits[0], fits)
    holder = next((fit for fit in fits if fit.name == reigning["name"]), None)
    if len(fits) == 1:
        # A hub or a wide table may hold the champion's predictions too, and for newer rows.
        crowning = _crowning(client, task, reigning) if holder and in_folder else None
        opponent = crowning["champion"] if crowning else reigning["name"]
        named = in_folder and opponent != fits[0].name
        return Roles(TypedFit(opponent) if named else None, tuple(fits))
    if holder is None or (holder is not fits[0] and _has_reigned(client, task, fits[0])):
        # The first fit is stale. The service knows a re-run by its content, and refuses the rest.
        return _with_champion(fits[0], fits)
    return _with_champion(holder, fits)


def roles_when_crowned(client: Client, task: str, fits: Sequence[TypedFit]) -> Roles | None:
    """The roles in the round that made the champion, if it had these very fits."""
    reigning = client.task(task)["champion"]
    crowning = reigning and _crowning(client, task, reigning)
    by_name = {fit.name: fit for fit in fits}
    if not crowning or by_name.keys() != {fit["name"] for fit in crowning["fits"]}:
        return None
    stale = fits[0].name != reigning["name"] and _has_reigned(client, task, fits[0])
    return None if stale else _with_champion(by_name[crowning["champion"]], fits)


def _with_champion(champion: TypedFit, fits: Sequence[TypedFit]) -> Roles:
    return Roles(champion, tuple(fit for fit in fits if fit is not champion))


def _has_reigned(client: Client, task: str, fit: TypedFit) -> bool:
    return any(entry["champion"] == fit.name for entry in client.history(task))


def _crowning(client: Client, task: str, reigning: Answer) -> Answer | None:
    """The round that made the champion, if one did."""
    if reigning["verdict_id"] is None:
        return None
    return client.round(task, client.verdict(reigning["verdict_id"])["round_id"])
