import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", deadline=None, derandomize=True, max_examples=25, database=None)
settings.load_profile("quick")

os.environ["HF_HUB_ETAG_TIMEOUT"] = "300"  # The caller's may be longer than a socket can count.

# A shell starts background jobs with Ctrl-C ignored, and the tests that press it would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real data sets, which is not part of the repository."""
    folder = Path(os.environ.get("GLASSNET_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"no test data in {folder}; set GLASSNET_TEST_DATA")
    return folder
