"""Opening the warehouse file: locks, the format version, and one transaction a write."""

import re
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import get_ident
from typing import Any

import duckdb

from humaneval_steer import imports
from humaneval_steer.errors import UserError
from humaneval_steer.warehouse import catalog
from humaneval_steer.warehouse.migrations import FORMAT_VERSION
from humaneval_steer.warehouse.reader import Reader
from humaneval_steer.warehouse.writer import Writer

LOCK_WAIT_SECONDS = 5.0

# DuckDB 1.x refuses the files that 2.0 writes by default.
_CONFIG: dict[str, Any] = {"storage_compatibility_version": "v1.0.0"}
_LOCKED = re.compile(r"\block(ed)?\b|another process|different configuration")
_CORRUPT = re.compile(
    r"(?i)corrupt|checksum|serialization error|could not read (enough|all) bytes|^internal error"
)


class Warehouse:
    """A warehouse file. It is open only inside `read` and `write`, since DuckDB's locks shut others out."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._kept: dict[object, Any] = {}
        self._held: dict[int, ExitStack] = {}  # By thread.

    @contextmanager
    def staying_open(self) -> Iterator[None]:
        """Let the reads inside share one opening of the file, which takes 30 ms. A write closes it first."""
        if get_ident() in self._held:
            yield
            return
        try:
            with self._held.setdefault(get_ident(), ExitStack()):
                yield
        finally:
            del self._held[get_ident()]

    @contextmanager
    def read(self) -> Iterator[Reader]:
        """Open the warehouse read-only."""
        if not self.path.exists():
            others = ", ".join(map(str, sorted(self.path.parent.glob("*.duckdb"))))
            hint = f" That folder has {others}." if others else ""
            raise UserError(
                f"There is no warehouse at {self.path}. Make one with `humaneval-steer ingest FILE` "
                f"or `humaneval-steer init emotion`, or name another with --db.{hint}"
            )
        with self._connect(self.path, read_only=True) as connection:
            if self._is_current(connection):
                if held := self._held.get(get_ident()):
                    held.enter_context(self._connect(self.path, read_only=True))
                yield Reader(connection, self._kept)
                return
        with self.write():
            pass  # Opening to write brings the views up to date.
        with self._connect(self.path, read_only=True) as connection:
            yield Reader(connection, self._kept)

    @contextmanager
    def write(self) -> Iterator[Writer]:
        """Open the warehouse, creating it if need be, for one transaction. An error undoes all of it."""
        with self._writers_lock():
            if self.path.exists():
                with self._connect(self.path) as connection, self._transaction(connection) as writer:
                    yield writer
            else:
                with self._new_file() as connection, self._transaction(connection) as writer:
                    yield writer

    @contextmanager
    def scratch(self) -> Iterator[Writer]:
        """A copy in memory, on which to try other settings. The file is released at once."""
        with duckdb.connect() as connection:
            writer = Writer(connection)
            with self.read() as reader:
                writer.copy_from(reader)
            yield writer

    @contextmanager
    def rewrite(self) -> Iterator[Writer]:
        """Like `write`, but the result goes to a new file, so that deleted rows leave no bytes behind."""
        with self._writers_lock(), self._new_file() as target, duckdb.connect() as memory:
            writer = Writer(memory)
            with self._connect(self.path) as connection, self._transaction(connection) as source:
                writer.copy_from(source)
            yield writer
            target.begin()
            final = Writer(target)
            final.copy_from(writer)
            final.commit()

    @contextmanager
    def _transaction(self, connection: duckdb.DuckDBPyConnection) -> Iterator[Writer]:
        is_current = self._is_current(connection)
        connection.begin()
        writer = Writer(connection)
        if not is_current:
            writer.upgrade()
        yield writer
        writer.commit()

    @contextmanager
    def _new_file(self) -> Iterator[duckdb.DuckDBPyConnection]:
        """Build a file aside and move it into place whole, so that a failure or a kill leaves no stub."""
        draft = self._beside(".new")
        leftovers = [draft, self._beside(".new.wal")]
        for path in leftovers:
            path.unlink(missing_ok=True)
        try:
            with self._connect(draft) as connection:
                yield connection
                with imports.meanwhile():
                    connection.execute("checkpoint")
            self._beside(".wal").unlink(missing_ok=True)
            if self.path.exists():
                shutil.copymode(self.path, draft)
            draft.replace(self.path.resolve())
        finally:
            for path in leftovers:
                path.unlink(missing_ok=True)

    @contextmanager
    def _writers_lock(self) -> Iterator[None]:
        """DuckDB's own lock can't cover a file that is about to be created or swapped."""
        from filelock import FileLock, Timeout

        if held := self._held.get(get_ident()):
            held.close()
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(self._beside(".lock", prefix="."), timeout=LOCK_WAIT_SECONDS):
                yield
        except Timeout:
            raise self._locked() from None

    @contextmanager
    def _connect(self, path: Path, read_only: bool = False) -> Iterator[duckdb.DuckDBPyConnection]:
        deadline = time.monotonic() + LOCK_WAIT_SECONDS
        while True:
            try:
                # The prefix stops DuckDB from taking a CSV file or a URL for a database.
                connection = duckdb.connect(f"duckdb:{path.resolve()}", read_only=read_only, config=_CONFIG)
                break
            except duckdb.Error as error:
                self._refuse_corrupt(error)
                if not _LOCKED.search(str(error).replace(str(path.resolve()), "")):
                    raise UserError(
                        f"{self.path} can't be opened as a warehouse: {error}\n"
                        "Check the path, its permissions and the free space, or name another with --db."
                    ) from None
                if time.monotonic() > deadline:
                    raise self._locked() from None
                time.sleep(0.05)
        try:
            with connection:
                connection.execute("set enable_progress_bar = false")
                yield connection
        except duckdb.SerializationException as error:
            self._refuse_corrupt(error)
            raise
        except (duckdb.IOException, duckdb.FatalException, duckdb.TransactionException) as error:
            self._refuse_corrupt(error)
            raise UserError(
                f"{self.path} could not be read or written: {error}\n"
                "What was stored before is intact. Free some disk space, then run the command again."
            ) from None

    def _is_current(self, connection: duckdb.DuckDBPyConnection) -> bool:
        """Whether the file has today's format, views and results. Raises if it is not ours to touch."""
        tables = {name for (name,) in connection.execute("select table_name from duckdb_tables()").fetchall()}
        if not tables:
            return False
        if "stored_meta" not in tables:
            raise UserError(f"{self.path} is a DuckDB file, but not a study. Name another with --db.")
        ((version, digest),) = connection.execute(
            "select format_version, sql_digest from stored_meta"
        ).fetchall()
        if version > FORMAT_VERSION:
            raise UserError(
                f"{self.path} has format version {version}, from a newer release; this one reads up to "
                f"{FORMAT_VERSION}. Upgrade humaneval-steer to open it."
            )
        return (version, digest) == (FORMAT_VERSION, catalog.digest())

    def _refuse_corrupt(self, error: duckdb.Error) -> None:
        if _CORRUPT.search(str(error).replace(str(self.path.resolve()), "")):
            raise UserError(
                f"{self.path} is corrupt: {str(error).splitlines()[0]}\n"
                "Restore it from a backup, or ingest your files again into a new warehouse with --db."
            ) from None

    def _locked(self) -> UserError:
        return UserError(
            f"{self.path} is locked by another program. Close any DuckDB client or notebook that has it "
            "open, or wait for the other command to end, then run this one again. Nothing was changed."
        )

    def _beside(self, suffix: str, prefix: str = "") -> Path:
        """A companion of the real file, even where the warehouse is reached through a link."""
        real = self.path.resolve()
        return real.with_name(prefix + real.name + suffix)
