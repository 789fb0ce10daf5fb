"""`fairwatch demo`."""

import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from monitoring.cli.options import Format, FormatOption, Panel


def demo(
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="Where to build it. Default: demo.")
    ] = None,
    workspace: Annotated[Path | None, typer.Option("--workspace", "-w", hidden=True)] = None,
    form: FormatOption = Format.TEXT,
) -> None:
    """Build a sample workspace with planted problems, and run it through Dagster."""
    from monitoring.cli.launch.runs import run_in_dagster
    from monitoring.cli.output import console, print_json, progress
    from monitoring.demo import story
    from monitoring.demo.outcome import outcome
    from monitoring.demo.workspace import build_demo
    from monitoring.pipeline import Pipeline
    from monitoring.reports.site import write_site
    from monitoring.store.database import open_store

    folder = folder or workspace or Path("demo")
    built = build_demo(folder.expanduser())
    console(stderr=True).print(
        f"A synthetic lender's decisions are in {folder}. Each day of them now gets a Dagster run, "
        f"which takes about two minutes for {story.DAYS} days.",
        soft_wrap=True,
    )
    place, monitor = built.workspace, built.workspace.monitor(story.MONITOR)
    with open_store(place) as store, progress() as step:
        Pipeline(place, store, progress=step).scan(monitor)
        run_in_dagster(place, [monitor], step)
        step("Writing the report", 0, None)
        result = outcome(built, store)
        result["report"] = str(write_site(place, place.root / "reports"))
    if form is Format.JSON:
        print_json(result)
    else:
        _print(result, shlex.quote(str(folder)))


def _print(result: dict[str, Any], folder: str) -> None:
    from monitoring.cli.output import say

    planted, others = result["planted"], result["other_incidents"]
    found = [problem for problem in planted if problem["incidents"]]
    say(
        f"\nFairwatch found {len(found)} of the {len(planted)} problems planted in "
        f"{result['batches']} days and {result['rows']:,} decisions, and opened "
        f"{len(others) or 'no'} other incident{'s' * (len(others) > 1)}.",
        "bold",
    )
    for problem in planted:
        say(f"\n{problem['batch']}  {problem['what']}.", "bold")
        for incident in problem["incidents"]:
            _print_incident(incident)
        if not problem["incidents"]:
            say("  Not found.", "red")
    if others:
        say("\nNot planted", "bold")
    for incident in others:
        _print_incident(incident)
    say(f"\nThe report: {Path(result['report']).as_uri()}", "bold")
    harm = next((p["incidents"][0] for p in found if p["kind"] == "fairness"), None)
    steps = {f"incidents show {harm['id']}": "who is harmed, since when, and why"} if harm else {}
    steps["up"] = "Dagster's UI, the reports and /metrics"
    say("\nNext:", "bold")
    for command, gives in steps.items():
        say(f"  {_program()} {command} -w {folder}  # {gives}")


def _print_incident(incident: dict[str, Any]) -> None:
    from monitoring.cli.output import say

    resolved = incident["resolved_batch"] and f", resolved in {incident['resolved_batch']}"
    say(
        f"  {incident['kind'].capitalize()} {incident['severity']} {incident['id']}, "
        f"opened in {incident['opened_batch'] or incident['opened_at'][:10]}{resolved or ''}:",
        "red" if incident["severity"] == "page" else "yellow",
    )
    say(f"  {incident['summary']}")


def _program() -> str:
    """As the user has to type it, since `make demo` puts nothing on the PATH."""
    script = Path(sys.executable).with_name("fairwatch")
    if shutil.which("fairwatch") == str(script) or not script.exists():
        return "fairwatch"
    nearby = script.is_relative_to(Path.cwd()) and script.parent != Path.cwd()
    return shlex.quote(os.path.relpath(script) if nearby else str(script))


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel=Panel.START)(demo)
