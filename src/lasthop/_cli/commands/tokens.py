"""`lasthop tokens`"""

import sys
from typing import Annotated

import msgspec
import typer

from lasthop._cli.lookup import existing_store
from lasthop._cli.options import AsJson, Url
from lasthop._cli.output import fail, print_json, print_table, say
from lasthop._facts.operators.people import Role
from lasthop._operations import access, people

app = typer.Typer(invoke_without_command=True)

Name = Annotated[str, typer.Argument(metavar="NAME", help="It is recorded with what the token does.")]


@app.callback()
def tokens(context: typer.Context, as_json: AsJson = False, url: Url = None) -> None:
    """List the API tokens; create or revoke one."""
    context.obj = url
    if context.invoked_subcommand is not None:
        return
    found = people.tokens(existing_store(url))
    if as_json:
        print_json(msgspec.to_builtins(found))
    elif not found:
        print("There are no tokens. Make one with: lasthop tokens create NAME --role reader", file=sys.stderr)
    else:
        rows = [(token.name, token.role, token.created_at[:10], token.created_by) for token in found]
        print_table(("NAME", "ROLE", "CREATED", "BY"), rows, {})


@app.command()
def create(
    context: typer.Context,
    name: Name,
    role: Annotated[Role, typer.Option(help="reader may look, decider may also decide, and admin may do everything.")],
    url: Url = None,
) -> None:
    """Make a token, and print it. It is shown only this once."""
    try:
        people.checked_token_name(name)
    except ValueError as error:
        fail(f"NAME {error}", 2)
    store = existing_store(url or context.obj) or access.open_store()
    print(people.create_token(store, name, role, access.person_named(None).name))


@app.command()
def revoke(context: typer.Context, name: Name, url: Url = None) -> None:
    """End a token, and the sign-ins made with it, on every server at once."""
    people.revoke_token(existing_store(url or context.obj), name)
    say(f"{name} is revoked.")
