from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from app.schemas.tokens import Role, TokenIn
from app.services.auth import tokens
from app.services.auth.access import OPERATOR
from app.services.opening import open_database
from app.settings import Settings


class _CreateByDefault(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if args and args[0] not in (*self.commands, "--help"):
            args = ["create", *args]
        return super().parse_args(ctx, args)


cli = typer.Typer(
    cls=_CreateByDefault,
    help="Make, list and revoke tokens, straight in the database. `token NAME --role ROLE` "
    "makes one.",
    no_args_is_help=True,
)


@cli.command()
def create(
    name: Annotated[str, typer.Argument(help="What the ledger will call its holder.")],
    role: Annotated[Role, typer.Option(help="Each may do all that those before it may.")],
    task: Annotated[
        list[str] | None, typer.Option(help="Limit it to this task; repeatable.")
    ] = None,
) -> None:
    """Print a new token. Only its hash is kept, so it cannot be shown again."""
    request = TokenIn(name=name, role=role, tasks=task or None)
    with open_database(Settings()) as database:
        typer.echo(tokens.create_token(database, OPERATOR, request).token)


@cli.command("list")
def list_tokens() -> None:
    """Show each token's name, role and tasks."""
    with open_database(Settings(), create=False) as database:
        for token in tokens.list_tokens(database, OPERATOR):
            state = f"revoked {token.revoked_at:%Y-%m-%d}" if token.revoked_at else "active"
            typer.echo(f"{token.name}\t{token.role}\t{','.join(token.tasks or ['*'])}\t{state}")


@cli.command()
def revoke(name: str) -> None:
    """End a token, and every sign-in made with it."""
    with open_database(Settings(), create=False) as database:
        typer.echo(f"Revoked {tokens.revoke_token(database, OPERATOR, name).name}.")
