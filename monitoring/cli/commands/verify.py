"""`fairwatch verify`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from monitoring.cli import options
from monitoring.cli.options import Exit, Format, Panel
from monitoring.errors import InputError

_EXITS = {"verified": Exit.DONE, "differs": Exit.FAILED, "incomplete": Exit.NOT_RULED}
_STYLES = {"verified": "bold green", "differs": "bold red", "incomplete": "bold yellow"}
_MOST_LINES = 40


def verify(
    package: Annotated[
        Path | None,
        typer.Argument(help="An audit package, zipped or unpacked. Default: the store."),
    ] = None,
    monitor: options.MonitorOption = None,
    batch: Annotated[str | None, typer.Option(help="Re-derive only this batch.")] = None,
    first: options.FromOption = None,
    last: options.ToOption = None,
    expect: Annotated[
        list[str] | None,
        typer.Option(metavar="HASH", help="A chain head or manifest hash that you kept elsewhere."),
    ] = None,
    workspace: options.WorkspaceOption = None,
    form: options.FormatOption = Format.TEXT,
) -> None:
    """Re-derive stored reports from their inputs, or check an audit package."""
    from monitoring.cli.output import print_json, progress

    if package:
        from monitoring.audit.package.check import check_package

        if batch or first or last:
            raise InputError("a package is checked whole", fix="Leave out the batch or range.")
        result = check_package(package, expect or ())
    else:
        from monitoring.audit.verify.workspace import verify_workspace

        place, ends = options.open_workspace(workspace), (batch or first, batch or last)
        with progress() as step:
            result = verify_workspace(place, monitor, *ends, expect or (), step)
    if form is Format.JSON:
        print_json(result)
    else:
        _print(result)
    raise typer.Exit(_EXITS[result["status"]])


def _print(result: dict[str, Any]) -> None:
    from monitoring.audit.verify.wording import headline, issue_table
    from monitoring.cli.output import print_table, say

    # A package that is intact may still record a verification that did not pass.
    shown = result.get("verification") if result["status"] == "verified" else None
    say(headline(result), _STYLES.get(str(shown), _STYLES[result["status"]]))
    table = issue_table(result["issues"])
    print_table("", table.headers, table.rows[:_MOST_LINES])
    if table.rows[_MOST_LINES:]:
        say(f"And {len(table.rows) - _MOST_LINES:,} more, which `--format json` lists.")
    monitors = result.get("monitors", ())
    for note in (f"{entry['monitor']}: {note}" for entry in monitors for note in entry["notes"]):
        say(f"Note on {note}")
    if heads := [entry for entry in monitors if entry["chain"]["head"]]:
        say(
            "\nChain heads. Keep them elsewhere, and pass them to a later run with `--expect`.",
            "bold",
        )
        for entry in heads:
            say(f"{entry['chain']['head']}  {entry['monitor']}, link {entry['chain']['links']:,}")
    if result.get("manifest_sha256"):
        say(f"\nThe manifest's SHA-256 is {result['manifest_sha256']}")
    say()
    for limit in result["limits"]:
        say(limit, "dim")


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel=Panel.AUDIT)(verify)
