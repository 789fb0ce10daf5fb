import pytest

from tests.reports.lender import Lender, story
from tests.support.browser import Browser


@pytest.fixture(scope="module")
def browser():
    with Browser() as opened:
        yield opened


@pytest.fixture(scope="session")
def stored(tmp_path_factory):
    """For tests that only read."""
    return story(Lender(tmp_path_factory.mktemp("story")))


@pytest.fixture
def lender(tmp_path):
    return Lender(tmp_path)
