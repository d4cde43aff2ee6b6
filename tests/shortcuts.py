"""Fixtures that spare tests of reading the cost of a new warehouse. A module or conftest imports them."""

import pytest

from humaneval_steer import Study


@pytest.fixture(scope="session")
def empty_warehouse(tmp_path_factory):
    """A file to copy, whose views need not be built again until it gets factors."""
    study = Study(tmp_path_factory.mktemp("empty") / "study.duckdb")
    with study._context.transaction():
        pass
    return study.warehouse.path
