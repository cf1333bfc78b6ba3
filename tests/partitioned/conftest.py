import dask
import pytest
from distributed import Client, LocalCluster


@pytest.fixture(scope="package")
def _client():
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=2,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def cluster(_client):
    """A client of two worker processes, which does this test's Dask work."""
    with dask.config.set(scheduler=_client), _client.as_current():
        yield _client
