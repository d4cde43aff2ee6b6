"""Importing slow libraries at times that would otherwise be spent waiting for DuckDB."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from threading import Event, Thread
from types import SimpleNamespace
from typing import Any

_expected: list[str] = []
# DuckDB takes the interpreter's lock often and briefly, and by default would wait 5 ms for it each time.
_SWITCH_SECONDS = 1e-4

owns_process = False
"""Set by the command line, where no user's code shares the imports."""


def expect(*modules: str) -> None:
    """Name modules that will be needed in this order, and before any that were named earlier."""
    _expected.extend(name for name in reversed(modules) if name not in sys.modules)


@contextmanager
def meanwhile() -> Iterator[None]:
    """Import expected modules during a block that runs outside Python, and imports nothing itself."""
    if not _expected:
        yield
        return
    is_over, usual = Event(), sys.getswitchinterval()

    def work() -> None:
        # A failed import fails again, with its message, where the module is needed.
        with suppress(Exception):
            while not is_over.is_set():
                import_module(_expected.pop())

    worker = Thread(target=work)
    sys.setswitchinterval(_SWITCH_SECONDS)
    worker.start()
    try:
        yield
    finally:
        is_over.set()
        worker.join()
        sys.setswitchinterval(usual)


@contextmanager
def without(*modules: str) -> Iterator[None]:
    """Keep a library from loading optional packages that we don't use it with, if the process is ours."""

    def find_spec(name: str, *_: object) -> None:
        if owns_process and name in modules:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)

    finder: Any = SimpleNamespace(find_spec=find_spec)
    sys.meta_path = [finder, *sys.meta_path]  # A new list, as another thread may be going through the old.
    try:
        yield
    finally:
        sys.meta_path = [each for each in sys.meta_path if each is not finder]
