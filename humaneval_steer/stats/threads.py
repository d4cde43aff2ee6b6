"""How many threads BLAS may use. On small matrices they only wait for each other, and for other programs."""

from contextlib import AbstractContextManager
from functools import cache

import scipy.linalg  # noqa: F401  # Its own BLAS must be loaded to be found.
from threadpoolctl import ThreadpoolController

_LEAST_ROWS = 1000


def blas_threads(n_rows: int = 0) -> AbstractContextManager[object]:
    """One thread, or as many as the process began with for work on a square matrix of many rows."""
    libraries, usual = _libraries()
    return libraries.limit(limits=usual if n_rows >= _LEAST_ROWS else 1)


@cache
def _libraries() -> tuple[ThreadpoolController, int]:
    found = ThreadpoolController().select(user_api="blas")
    return found, min((each["num_threads"] for each in found.info()), default=1)
