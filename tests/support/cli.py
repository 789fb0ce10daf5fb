"""Runs the `fairwatch` command in this process."""

import json
from functools import cache

from typer.testing import CliRunner

from monitoring.cli.app import build

_app = cache(build)


def fairwatch(*arguments, exits=0, input=None):
    """Returns the result, with `.stdout` and `.stderr`. A traceback fails the test."""
    result = CliRunner().invoke(_app(), list(map(str, arguments)), input, catch_exceptions=False)
    assert exits is None or result.exit_code == exits, result.output
    return result


def fairwatch_json(*arguments, exits=0):
    return json.loads(fairwatch(*arguments, "--format", "json", exits=exits).stdout)
