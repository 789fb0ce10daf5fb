"""Where alerts go: the `channels` and `routes` of fairwatch.yaml."""

from pydantic import SecretStr

from monitoring.config.base import Section, Texts


class Channel(Section):
    url: SecretStr


class Route(Section):
    channels: Texts
