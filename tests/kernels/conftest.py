import pytest
from exact_target import STUDY, VALUES

from helpers import DEFAULT, study_from
from ridgewalk.posterior.target import Target


@pytest.fixture(scope="session")
def target(tmp_path_factory):
    data = "\n".join(["y", *map(str, VALUES)])
    return Target(study_from(tmp_path_factory.mktemp("target"), STUDY, data=data).problem, DEFAULT)
