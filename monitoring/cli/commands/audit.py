"""`fairwatch audit`."""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from monitoring.cli import options
from monitoring.cli.options import Exit, Format, Panel

if TYPE_CHECKING:
    from monitoring.audit.auditor import Auditor
    from monitoring.audit.document import Document

DataArgument = Annotated[
    str | None, typer.Argument(help="A file, folder or glob. Default: the monitor's source.")
]
OutputOption = Annotated[
    Path | None, typer.Option("--output", "-o", help="A folder for the page, the CSV and the JSON.")
]


class Basis(StrEnum):
    SELECTION = "selection"
    SCORE = "score"


def ll144(
    data: DataArgument = None,
    monitor: options.MonitorOption = None,
    basis: Annotated[
        Basis, typer.Option(help="Count those selected, or those who score above the median.")
    ] = Basis.SELECTION,
    exclude_small: Annotated[
        str | None,
        typer.Option(
            metavar="WHY", help="Leave categories under 2% out of the ratios, and say why."
        ),
    ] = None,
    first: options.FromOption = None,
    last: options.ToOption = None,
    output: OutputOption = None,
    workspace: options.WorkspaceOption = None,
    form: options.FormatOption = Format.TEXT,
) -> None:
    """Make the tables of New York City's Local Law 144."""
    from monitoring.audit.ll144_document import ll144_csv, ll144_document

    result = _auditor(workspace, monitor, first, last).ll144(data, basis.value, exclude_small)
    _show("ll144", result, ll144_document(result), ll144_csv, output, form)


def data(
    data: DataArgument = None,
    monitor: options.MonitorOption = None,
    training: Annotated[bool, typer.Option("--training", help="Audit the baseline.")] = False,
    first: options.FromOption = None,
    last: options.ToOption = None,
    output: OutputOption = None,
    workspace: options.WorkspaceOption = None,
    form: options.FormatOption = Format.TEXT,
) -> None:
    """Audit data for representation, labels, missing values, change and proxies."""
    from monitoring.audit.data_document import data_csv, data_document

    result = _auditor(workspace, monitor, first, last).data(data, training)
    _show("data", result, data_document(result), data_csv, output, form)


def risk(
    data: Annotated[
        str | None,
        typer.Argument(help="A file, folder or glob. Default: stored batches, else the source."),
    ] = None,
    monitor: options.MonitorOption = None,
    first: options.FromOption = None,
    last: options.ToOption = None,
    output: OutputOption = None,
    workspace: options.WorkspaceOption = None,
    form: options.FormatOption = Format.TEXT,
) -> None:
    """Give the bias risk score, with its drivers ranked."""
    from monitoring.audit.risk_document import risk_csv, risk_document

    result = _auditor(workspace, monitor, first, last).risk(data)
    _show("risk", result, risk_document(result), risk_csv, output, form)


def package(
    monitor: options.MonitorOption = None,
    first: options.FromOption = None,
    last: options.ToOption = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="The ZIP file, or its folder. Default: this folder."),
    ] = None,
    workspace: options.WorkspaceOption = None,
    form: options.FormatOption = Format.TEXT,
) -> None:
    """Put a period's evidence in one archive, which `fairwatch verify` can check anywhere."""
    from monitoring.audit.package.build import build_package
    from monitoring.cli.output import print_json, print_table, progress, say

    place, loaded = options.open_monitor(workspace, monitor)
    with progress() as step:
        result = build_package(
            place, loaded, loaded.calendar.span(first, last), output, progress=step
        )
    if form is Format.JSON:
        print_json(result)
    else:
        say(f"Wrote {result['path']}", "bold")
        say(result["summary"])
        rows = [
            [s["title"], f"missing: {s['missing']}" if s["missing"] else "present"]
            for s in result["sections"]
        ]
        print_table("", ["Section", "Evidence"], rows)
        say(f"\nThe manifest's SHA-256 is {result['manifest_sha256']}")
        say("Send it apart from the archive. `fairwatch verify ARCHIVE --expect HASH` checks both.")
    if result["verification"] == "differs":
        raise typer.Exit(Exit.FAILED)


def _auditor(
    folder: Path | None, name: str | None, first: str | None, last: str | None
) -> "Auditor":
    from monitoring.audit.auditor import Auditor

    workspace, monitor = options.open_monitor(folder, name)
    return Auditor(workspace, monitor, monitor.calendar.span(first, last))


def _show(
    name: str,
    result: dict[str, Any],
    document: "Document",
    csv: Callable[[dict[str, Any]], str],
    output: Path | None,
    form: Format,
) -> None:
    from monitoring.audit.document import write_files
    from monitoring.cli.audit_text import print_document
    from monitoring.cli.output import print_json, say

    stem = f"{result['monitor']}-{name}"
    written = write_files(output, stem, result, document, csv(result)) if output else []
    if form is Format.JSON:
        print_json(result)
    else:
        print_document(document)
        hint = "Add `-o FOLDER` for a page, a CSV and JSON."
        say(f"\nWrote {', '.join(map(str, written))}" if written else f"\n{hint}")
    if result["status"] in ("blocked", "inconclusive"):
        raise typer.Exit(Exit.NOT_RULED)


def register(app: typer.Typer) -> None:
    group = typer.Typer(no_args_is_help=True, help="Make audit documents.")
    for command in (ll144, data, risk, package):
        group.command()(command)
    app.add_typer(group, name="audit", rich_help_panel=Panel.AUDIT)
