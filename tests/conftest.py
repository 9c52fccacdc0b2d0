import os
from pathlib import Path

import pytest
from threadpoolctl import threadpool_limits

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session", autouse=True)
def _one_blas_thread():
    """As in the workflow's jobs. More would change the rounding, and so the draws, with the cores."""
    threadpool_limits(1)


@pytest.fixture(scope="session")
def shared():
    """The folder of cases with known answers, which lies beside the clone."""
    if not SHARED.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{SHARED} is missing")
    return SHARED
