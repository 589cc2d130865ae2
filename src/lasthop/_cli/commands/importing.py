"""`lasthop import`"""

import sys
from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console

from lasthop._cli.options import AsJson, Reads, Url, Writes
from lasthop._cli.output import fail, harmless, print_json, say
from lasthop._diagnosis.reports.survey import Survey
from lasthop._diagnosis.verdicts.phrases import counted, listed
from lasthop._facts.vocabulary import Mode, State
from lasthop._operations import access
from lasthop._operations.runs import of_import
from lasthop._runtime.base.arguments import checked_id
from lasthop._runtime.base.ids import new_id
from lasthop._runtime.base.settings import Settings
from lasthop._runtime.journal import process

if TYPE_CHECKING:
    from lasthop._ingest.importing import Importer, Problem
    from lasthop._store.store import Store

_PROBLEMS_SHOWN = 100


def import_files(
    files: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="Files, also in gzip; folders; or - for standard input.")
    ],
    writes: Writes = None,
    reads: Reads = None,
    agent: Annotated[str | None, typer.Option(help="The agent's name, in place of what the traces say.")] = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Diagnose traces, chat transcripts and coding agents' sessions from their files."""
    from rich.progress import BarColumn, DownloadColumn, Progress, TimeElapsedColumn

    from lasthop._ingest.files import sources_in
    from lasthop._ingest.importing import Importer, Problem, size_of
    from lasthop._ingest.intake import Intake

    settings = Settings.load(url=url, mode=Mode.GUARD, writes=writes, reads=reads)
    try:
        agent = None if agent is None else checked_id("--agent", agent)
    except ValueError as error:
        fail(str(error), 2)
    process.configure(settings).prunes = False
    store, import_id, sources = access.open_store(), new_id(), list(sources_in(files))
    intake, problems = Intake(store, settings, import_id=import_id, agent=agent), _Problems()
    columns = "{task.description}", BarColumn(), DownloadColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as progress:
        bar = progress.add_task("Reading", total=size_of(sources))
        importer = Importer(intake, problems.add, lambda size: progress.advance(bar, size))
        for source in sources:
            importer.take(source)
        intake.flush()
        for reason, spans in intake.rejected.items():
            problems.add(Problem("import", None, f"{counted(spans, 'span')} left out: {reason}"))
        progress.update(bar, description="Diagnosing")
        survey = _survey_of(store, import_id)
    if not (survey.states or problems.count):
        problems.add(Problem(listed(files), None, "no trace and no conversation was found"))
    if as_json:
        print_json(_as_json(survey, intake.new_runs, importer, problems))
    elif survey.states:
        _print_summary(survey, intake.new_runs, importer, knows_tools=bool(settings.writes or settings.reads))
    if problems.count:
        rest = " The rest was imported." if survey.states else ""
        fail(f"{counted(problems.count, 'problem')}; {'see above' if rest else 'nothing was imported'}.{rest}")


class _Problems:
    def __init__(self) -> None:
        self.count = 0
        self.first: list[Problem] = []

    def add(self, problem: "Problem") -> None:
        self.count += 1
        if self.count <= _PROBLEMS_SHOWN:
            self.first.append(problem)
            print(harmless(str(problem)), file=sys.stderr)
        elif self.count == _PROBLEMS_SHOWN + 1:
            print("Further problems are only counted.", file=sys.stderr)


def _survey_of(store: "Store", import_id: str) -> Survey:
    survey = Survey()
    for diagnosis in of_import(store, import_id):
        survey.add(diagnosis)
    return survey


def _as_json(survey: Survey, new_runs: int, importer: "Importer", problems: _Problems) -> dict[str, object]:
    return {
        "runs": survey.states.total(),
        "new_runs": new_runs,
        "files": importer.formats,
        "skipped_files": importer.skipped,
        **{name: getattr(survey, name) for name in ("states", "blockers", "findings", "turns", "tool_calls", "writes")},
        "unread_parts": survey.unread,
        "open_first": [{"run_id": run_id, "reason": reason} for run_id, reason in survey.to_open().items()],
        "problem_count": problems.count,
        "problems": [problem._asdict() for problem in problems.first],
    }


def _print_summary(survey: Survey, new_runs: int, importer: "Importer", *, knows_tools: bool) -> None:
    runs = survey.states.total()
    known = f"; {runs - new_runs:,} already here" if runs > new_runs else ""
    files = f"{counted(importer.formats.total(), 'file')} ({', '.join(importer.formats)})"
    say((f"Imported {counted(new_runs, 'new run' if known else 'run')} from {files}{known}.", "bold"))
    say()
    calls, unread = survey.tool_calls.total(), _tally(survey.unread, "{name} ({count:,})")
    for heading, text in (
        ("Runs", _tally(survey.states)),
        ("Calls", f"{counted(survey.turns, 'model call')}, {counted(calls, 'tool call')}"),
        ("Tools", _tally(survey.tool_calls)),
        ("Writes", _tally(survey.writes)),
        ("Blockers", _tally(survey.blockers, "{name} ({count:,})") or "none seen"),
        ("Findings", ", ".join(f"{code} ({counted(n, 'run')})" for code, n in survey.findings.most_common()) or "none"),
        ("Unread", survey.unread and f"{counted(survey.unread.total(), 'part')} not understood: {unread}"),
        ("Skipped", importer.skipped and f"{listed(importer.skipped)}: no trace or conversation"),
    ):
        if text:
            say((f"{heading:<10}", "bold"), text)
    say()
    if chosen := survey.to_open():
        say(("Open first:", "bold"))
        for run_id, reason in chosen.items():
            say(f"  {reason}")
            say((f"    lasthop why {run_id}", "cyan"))
        say()
    if survey.unread:
        say(("A run with a part that was not understood is never called finished, nor safe to retry.", "dim"))
    elif survey.states[State.UNKNOWN]:
        say(("A run is unknown where nothing shows its end, as in most transcripts. That is no failure.", "dim"))
    if calls and not (knows_tools or survey.writes):
        cure = "To see what a retry would repeat, import again with --writes GLOB,..."
        say((f"A trace does not say which tools write. {cure}", "dim"))
    say(("See them all with `lasthop runs`, or `lasthop serve`.", "dim"))


def _tally(counts: Counter[str], form: str = "{count:,} {words}") -> str:
    return ", ".join(form.format(name=name, words=name.replace("_", " "), count=n) for name, n in counts.most_common())
