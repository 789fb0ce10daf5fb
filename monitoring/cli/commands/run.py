"""`fairwatch run`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from monitoring.cli import options
from monitoring.cli.options import Format, Panel
from monitoring.errors import InputError

if TYPE_CHECKING:
    from monitoring.config.monitor import Monitor
    from monitoring.config.workspace import Workspace

_MOST_ROWS = 15


def run(
    monitor: options.MonitorOption = None,
    first: Annotated[
        str | None, typer.Option("--from", help="Read batches from here again, changed or not.")
    ] = None,
    last: Annotated[str | None, typer.Option("--to", help="Likewise, up to here.")] = None,
    dagster: Annotated[bool, typer.Option("--dagster", help="Record the runs in Dagster.")] = False,
    scheduler: options.SchedulerOption = None,
    workspace: options.WorkspaceOption = None,
    form: options.FormatOption = Format.TEXT,
) -> None:
    """Process each new or changed batch, update incidents and send alerts."""
    from monitoring.cli.output import print_json, progress
    from monitoring.pipeline import Pipeline
    from monitoring.status import revision_marks, run_result
    from monitoring.store.database import StoreError, open_store

    place = options.open_workspace(workspace)
    monitors, errors = _runnable(place, monitor)
    results = []
    with open_store(place, create=bool(monitors)) as store, progress() as step:
        pipeline = Pipeline(place, store, progress=step, scheduler=scheduler)
        marks = revision_marks(store)
        for loaded in monitors:
            again = loaded.calendar.span(first, last) or None
            try:
                if dagster:
                    pipeline.scan(loaded, again)
                    _in_dagster(place, loaded, step)
                else:
                    pipeline.run(loaded, again)
            except StoreError:
                raise
            except InputError as error:  # one broken monitor does not stop the others
                errors.append(error)
            else:
                results.append(run_result(store, loaded.name, marks.get(loaded.name, 0)))
    if form is Format.TEXT:
        for result in results:
            _print(result)
    elif results:
        print_json(results)
    if errors:
        raise InputError.of(problem for error in errors for problem in error.problems)


def _runnable(place: "Workspace", name: str | None) -> tuple[list["Monitor"], list[InputError]]:
    from monitoring.intake.survey import require_runnable

    loaded, broken = ([place.monitor(name)], {}) if name else place.monitors()
    if not loaded and not broken:
        raise place.no_monitors()
    for monitor in loaded:
        try:
            require_runnable(monitor)
        except InputError as error:
            broken[monitor.name] = error
    return [monitor for monitor in loaded if monitor.name not in broken], list(broken.values())


def _in_dagster(place: "Workspace", monitor: "Monitor", step: Any) -> None:
    raise InputError("not available")


def _print(result: dict[str, Any]) -> None:
    from monitoring.cli.output import print_table, say
    from monitoring.cli.report_text import styled
    from monitoring.findings.wording import verdict

    batches, incidents = result["batches"], result["open_incidents"]
    done = (
        f"{len(batches):,} batch{'es' * (len(batches) != 1)} recorded" if batches else "nothing new"
    )
    still_open = f"{len(incidents) or 'no'} incident{'s' * (len(incidents) != 1)} open"
    say(f"{result['monitor']}: {done}, {still_open}.", "bold")
    for incident in incidents:
        say(f"  {incident['id']} ({incident['severity']}): {incident['summary']}")
    for notice in (*result["problems"], *result["notices"]):
        say(f"  {notice}", "yellow")
    rows = [
        (b["batch"], b["revision"], f"{b['rows']:,}", styled(verdict(b["status"], b["evidence"])))
        for b in batches[-_MOST_ROWS:]
    ]
    title = f"The newest {_MOST_ROWS}" if len(batches) > _MOST_ROWS else ""
    print_table(title, ["Batch", "Revision", "Rows", "Verdict"], rows)


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel=Panel.MONITOR)(run)
