"""How to reach the model, and the reasons that it gives."""

from pydantic import Field

from monitoring.config.base import Name, Section, Text, Texts


class Model(Section):
    callable: Name | None = None
    """`module:function`, from a DataFrame of features to scores."""
    threshold: float = 0.5


class Reason(Section):
    text: Text
    features: Texts = ()


class Reasons(Section):
    column: Name | None = None
    principal: int = Field(4, ge=1)
    catalog: dict[str, Reason] = Field(default_factory=dict)
