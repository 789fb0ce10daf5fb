"""The release, which every stored report records."""

__version__ = "0.1.0"
