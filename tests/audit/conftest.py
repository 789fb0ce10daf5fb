import shutil

import pytest

from tests.audit.history import build, run


@pytest.fixture(scope="session")
def _monitored(tmp_path_factory):
    return run(build(tmp_path_factory.mktemp("monitored")))


@pytest.fixture
def root(_monitored, tmp_path):
    """A copy of a workspace that has been run, which also shows that one can be moved."""
    return shutil.copytree(_monitored, tmp_path / "workspace")
