import os
import signal

import pytest

pytest.register_assert_rewrite("tests.harness")

from tests.harness.model import FakeModel  # noqa: E402
from tests.harness.project import Project  # noqa: E402


def pytest_configure():
    # Under nohup or `&` these are ignored, which the commands that tests interrupt would inherit. A handler is not.
    for number in (signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and os.environ.get("ROOROO_TEST_SLOW") != "1":
        pytest.skip("slow: set ROOROO_TEST_SLOW=1, as .ci/run does")


@pytest.fixture
def model():
    server = FakeModel()
    yield server
    server.stop()


@pytest.fixture
def project(tmp_path, model):
    scratch = Project(tmp_path, model.url)
    yield scratch
    scratch.close()
