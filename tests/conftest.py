import os
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")

SHARED = Path(__file__).resolve().parents[2] / "shared"

# Tests run side by side on small arrays, where threads only get in each other's way.
os.environ.setdefault("OMP_NUM_THREADS", "1")

collect_ignore = [] if find_spec("torch") else ["judging", "scoring", "steering"]


def pytest_terminal_summary(terminalreporter):
    for folder in collect_ignore:
        terminalreporter.write_line(f"SKIPPED tests/{folder}: needs torch, from the `models` extra")


@pytest.fixture(scope="session")
def unavailable():
    """Skip a test for want of something outside the repository. In CI nothing may be wanting."""
    return pytest.fail if os.environ.get("CI") == "true" else pytest.skip


@pytest.fixture(scope="session")
def shared(unavailable):
    if not SHARED.is_dir():
        unavailable("needs the reference data in ../shared, which is not ours to ship")
    return SHARED


@pytest.fixture(autouse=True)
def _uncommented(request, monkeypatch):
    """Commenting every column is a fifth of a first ingest, so only the tests that read comments do it."""
    if request.path.parent.name not in ("docs", "publishing", "warehouse"):
        monkeypatch.setattr("humaneval_steer.warehouse.catalog.describe", lambda *_: None)


@pytest.fixture
def study(tmp_path):
    """A study with no warehouse yet."""
    from humaneval_steer import Study

    return Study(tmp_path / "study.duckdb")


@pytest.fixture
def write(tmp_path):
    """Save a frame as CSV, or text or bytes as they are, and return the path."""

    def write(content, name="ratings.csv"):
        path = tmp_path / name
        text = content if isinstance(content, str | bytes) else content.write_csv()
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


@pytest.fixture
def wide():
    """Simulated ratings: 6 raters, nested in 3 prompts, by 2 styles by 3 strengths, on 3 scales."""
    import numpy as np
    import polars as pl

    rows = [
        (f"p{rater}", f"q{rater % 3}", style, strength)
        for rater in range(6)
        for style in ("anger", "joy")
        for strength in (0.0, 0.1, 0.2)
    ]
    frame = pl.DataFrame(rows, schema=["participant_id", "prompt", "emotion", "lambda"], orient="row")
    values = np.random.default_rng(0).integers(0, 71, (len(rows), 3)) / 10
    return frame.hstack(pl.DataFrame(values, schema=["anger", "joy", "comprehensibility"]))


@pytest.fixture
def load(study):
    """Ingest without the analysis that follows, for tests that look only at what is stored."""

    def load(*files, **options):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(study, "analyze", lambda: None)
            study.ingest(*files, **options)

    return load
