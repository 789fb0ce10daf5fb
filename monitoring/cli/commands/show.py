"""`fairwatch show`."""

from typing import Annotated

import typer

from monitoring.cli import options
from monitoring.cli.options import Format, Panel


def show(
    monitor: options.MonitorOption = None,
    batch: Annotated[str | None, typer.Option(help="A batch key. Default: the newest.")] = None,
    revision: Annotated[int | None, typer.Option(help="An earlier revision's number.")] = None,
    everything: options.AllOption = False,
    workspace: options.WorkspaceOption = None,
    form: options.FormatOption = Format.TEXT,
) -> None:
    """Print one stored report."""
    from monitoring.cli.report_text import print_report
    from monitoring.status import stored_report

    place = options.open_workspace(workspace)
    print_report(stored_report(place, monitor, batch, revision), form, everything)


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel=Panel.MONITOR)(show)
