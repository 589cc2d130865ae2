"""The `lasthop` command. One module for each subcommand."""

import io
import logging
import sys
from typing import Annotated

import typer

from lasthop._cli.commands import (
    alerts,
    check,
    cost,
    dead_letters,
    demo,
    doctor,
    effects,
    execute,
    gateway,
    importing,
    prune,
    replay,
    report,
    retire,
    runs,
    serve,
    tokens,
    why,
    worker,
)
from lasthop._cli.output import fail
from lasthop._facts.errors import LasthopError
from lasthop._facts.version import __version__

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command("why")(why.why)
app.command("runs")(runs.runs)
app.command("report")(report.report)
app.add_typer(effects.app, name="effects")
app.command("replay")(replay.replay)
app.command("exec", context_settings={"allow_interspersed_args": False})(execute.execute)
app.command("import")(importing.import_files)
app.command("check")(check.check)
app.command("cost")(cost.cost)
app.command("serve")(serve.serve)
app.command("gateway")(gateway.gateway)
app.command("worker")(worker.worker)
app.add_typer(dead_letters.app, name="dead-letters")
app.command("retire")(retire.retire)
app.add_typer(alerts.app, name="alerts")
app.add_typer(tokens.app, name="tokens")
app.command("demo")(demo.demo)
app.command("doctor")(doctor.doctor)
app.command("prune")(prune.prune)


def _print_version(is_wanted: bool) -> None:
    if is_wanted:
        print(f"lasthop {__version__}")
        raise typer.Exit


@app.callback()
def _lasthop(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Says where an LLM agent's run stopped and what it had already done."""


def main() -> None:
    for output in (sys.stdout, sys.stderr):
        if isinstance(output, io.TextIOWrapper):
            output.reconfigure(errors="replace")
    logging.basicConfig(format="lasthop: %(message)s")
    try:
        app(prog_name="lasthop")
    except LasthopError as error:
        fail(str(error))
