import pytest

pytest.register_assert_rewrite("tests.harness")

from tests.harness.model import FakeModel  # noqa: E402
from tests.harness.project import Project  # noqa: E402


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
