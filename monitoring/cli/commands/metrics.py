"""`fairwatch metrics`"""

import sys

import typer

from monitoring.cli.options import Format, FormatOption, Panel, WorkspaceOption, open_workspace


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel=Panel.MONITOR)(metrics)


def metrics(workspace: WorkspaceOption = None, format: FormatOption = Format.TEXT) -> None:
    """Print once what Prometheus would scrape."""
    from prometheus_client.parser import text_string_to_metric_families

    from monitoring.cli.output import print_json
    from monitoring.export.collector import Collector
    from monitoring.store.database import open_store

    opened = open_workspace(workspace)
    text = Collector(opened, open_store(opened, create=False)).scrape()
    if format is Format.TEXT:
        # The format is UTF-8, whatever the terminal's encoding.
        sys.stdout.buffer.write(text)
        return
    print_json(
        [
            {"name": sample.name, "labels": sample.labels, "value": sample.value}
            for family in text_string_to_metric_families(text.decode())
            for sample in family.samples
        ]
    )
