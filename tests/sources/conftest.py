import pytest

from monitoring.sources.formats import text


@pytest.fixture(params=["one block", "many blocks"])
def any_blocks(request, monkeypatch):
    """Runs a test twice, since where a file's blocks end must never matter."""
    if request.param == "many blocks":
        monkeypatch.setattr(text, "BLOCK_BYTES", 16)
