import pytest

pytest.register_assert_rewrite("tests.navigator.cluster.rig")

from tests.harness.model import FakeModel  # noqa: E402
from tests.navigator.cluster.rig import Cluster, Temporal, require_temporal  # noqa: E402


@pytest.fixture(scope="session")
def temporal(tmp_path_factory):
    require_temporal()
    server = Temporal(tmp_path_factory.mktemp("temporal"))
    yield server
    server.kill()


@pytest.fixture(scope="session")
def _shared_cluster(tmp_path_factory, temporal):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"), temporal, FakeModel())
    prices = '{"openai/fake": {"input": 1000, "output": 1000}}'
    for worker in [cluster.worker("--jobs=2", "--commands=allow", ROOROO_PRICES=prices) for _ in range(2)]:
        worker.ready()
    yield cluster
    cluster.close()
    cluster.model.stop()


@pytest.fixture
def cluster(_shared_cluster):
    """Two workers that many tests share, with their model. Each test must leave the remote as it found it."""
    _shared_cluster.model.reset()
    before = _shared_cluster.refs()
    yield _shared_cluster
    assert _shared_cluster.refs() == before


@pytest.fixture
def empty_cluster(tmp_path, temporal, model):
    """For a test that starts its own workers."""
    cluster = Cluster(tmp_path, temporal, model)
    yield cluster
    cluster.close()
