"""`fairwatch schema`: the JSON Schema of a config file."""

from enum import StrEnum
from typing import Annotated

import typer

from monitoring.cli.options import Format, Panel


class File(StrEnum):
    MONITOR = "monitor"
    WORKSPACE = "workspace"


def schema(
    file: Annotated[File, typer.Argument(help="`workspace` is fairwatch.yaml.")] = File.MONITOR,
    output: Annotated[Format, typer.Option("--format", help="Both print JSON.")] = Format.JSON,
) -> None:
    """Print a config file's JSON Schema, for completion and checks in an editor."""
    from monitoring.cli.output import print_json
    from monitoring.config.schema import json_schema

    print_json(json_schema(file))


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel=Panel.START)(schema)
