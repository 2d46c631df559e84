import pytest

from support.cluster import Cluster


@pytest.fixture
def own_cluster(tmp_path, sealed_path):
    """For a test that chooses its workers, or ends them."""
    cluster = Cluster(tmp_path / "cluster", sealed_path)
    yield cluster
    cluster.stop()
