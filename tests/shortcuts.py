"""Fixtures that spare tests of reading the cost of a new warehouse. A module or conftest imports them."""

import pytest

from humaneval_steer import Study
from humaneval_steer.warehouse import catalog


@pytest.fixture(autouse=True)
def uncommented(monkeypatch):
    """Commenting every column is a fifth of a first ingest, and tests/warehouse checks it."""
    monkeypatch.setattr(catalog, "describe", lambda *_: None)


@pytest.fixture(scope="session")
def empty_warehouse(tmp_path_factory):
    """A file to copy, whose views need not be built again until it gets factors."""
    study = Study(tmp_path_factory.mktemp("empty") / "study.duckdb")
    with study._context.transaction():
        pass
    return study.warehouse.path
