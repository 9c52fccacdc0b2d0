import pytest
from projects import FIGURE, GEOMETRY, POSTERIOR, call, command, write_study


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """A project after a local run. Tests that change it take a copy."""
    folder = write_study(tmp_path_factory.mktemp("finished")).parent
    call(command(POSTERIOR, GEOMETRY, FIGURE), folder)
    return folder
