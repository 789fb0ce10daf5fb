"""`fairwatch status`."""

import typer

from monitoring.cli import options
from monitoring.cli.options import Format, Panel


def status(
    monitor: options.MonitorOption = None,
    workspace: options.WorkspaceOption = None,
    form: options.FormatOption = Format.TEXT,
) -> None:
    """Show every monitor at a glance."""
    from monitoring.cli.output import print_json
    from monitoring.cli.status_text import print_status
    from monitoring.status import fleet_status

    monitors = fleet_status(options.open_workspace(workspace), monitor)
    (print_json if form is Format.JSON else print_status)(monitors)


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel=Panel.MONITOR)(status)
