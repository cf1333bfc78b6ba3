import pytest

import pm4py_ext as px


@pytest.fixture(scope="session")
def demo_report(tmp_path_factory):
    """The demo's findings, and the directory that holds its page and its tables."""
    directory = tmp_path_factory.mktemp("demo")
    return px.write_report(
        px.simulate_demo_log(), directory / "report.html", tables=directory
    ), directory
