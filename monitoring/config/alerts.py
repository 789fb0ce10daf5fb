"""The `alerts` section of a monitor file."""

from pydantic import Field

from monitoring.config.base import Section


class Alerts(Section):
    false_pages_per_year: float = Field(1.0, gt=0)
    """The budget for all of this monitor's groups and metrics together."""
