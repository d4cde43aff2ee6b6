"""Each writing verb under faults: killed at random moments, out of disk, raced, and locked out.

Usage: python benchmarks/faults.py [--kills 1] [--disk FOLDER] [--only STUDY,STUDY] [--verb A,B] [--seed 3]

After each fault the warehouse must open with all its earlier rows, and a rerun must end with the same
data and files as an undisturbed run. A refusal must exit 2, which is a message and no traceback. A verb that
writes only files, such as `report`, is tried in the first study that has it.

`--disk` names an empty folder on a small file system of its own, which is filled. On Linux:

    unshare -rm sh -c 'mount -t tmpfs -o size=128m tmpfs /mnt && python benchmarks/faults.py --disk /mnt'
"""

import argparse
import multiprocessing
import os
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.process import BaseProcess
from pathlib import Path

import duckdb
from visitors import visited
from walkthrough import Verb, add_studies_option, package_modules, prepare

from humaneval_steer import cli
from humaneval_steer.warehouse import catalog, database

# Workers start with the libraries loaded, so that a kill lands in the work and not in the imports.
WORKERS = multiprocessing.get_context("forkserver")
WORKERS.set_forkserver_preload(["__main__", *package_modules()])
LOGS = ("stored_steps", "stored_analyses", "stored_meta")
WHOLE = ("stored_ratings", "stored_votes", "stored_trials")
# Once these have done their work, they refuse to do it again.
ONCE = ("init", "forget", "ingest --remove")
HUNG_SECONDS = 300


def _work(arguments: list[str], folder: Path, log: Path) -> None:
    os.chdir(folder)
    sys.stdout = sys.stderr = log.open("a", buffering=1)
    database.LOCK_WAIT_SECONDS = 1.0
    with visited():
        cli.main(arguments)


def finish(worker: BaseProcess) -> int | None:
    worker.join(HUNG_SECONDS)
    worker.kill()
    worker.join()
    return worker.exitcode


class Trials:
    """One verb, tried on copies of the folder as it stands before the verb."""

    def __init__(self, root: Path, verb: Verb, log: Path) -> None:
        self.verb, self.before, self.log = verb, root / "before", log
        self.folder = root / verb.folder
        self.db = self.folder / verb.db
        shutil.rmtree(self.before, ignore_errors=True)
        shutil.copytree(self.folder, self.before)
        self.earlier = count_rows(self.db)
        started = time.perf_counter()
        assert self.run() == 0, self.log.read_text()
        self.seconds = time.perf_counter() - started
        self.expected, self.files = count_rows(self.db), list_files(self.folder)

    def start(self) -> BaseProcess:
        worker = WORKERS.Process(target=_work, args=(self.verb.arguments, self.folder, self.log))
        worker.start()
        return worker

    def run(self) -> int | None:
        return finish(self.start())

    def reset(self) -> None:
        shutil.rmtree(self.folder)
        shutil.copytree(self.before, self.folder)
        self.log.write_text("")

    def recovers(self, *exit_codes: int | None) -> bool:
        """Whether nothing was lost or half-written, and a rerun finishes the work."""
        left = count_rows(self.db)
        is_between = all(
            min(self.earlier[name], self.expected[name])
            <= left[name]
            <= max(self.earlier[name], self.expected[name])
            for name in left | self.earlier
        )
        # A server that is stopped early has fewer answers.
        is_whole = self.verb.command.startswith("serve") or all(
            left[name] in (self.earlier[name], self.expected[name]) for name in WHOLE
        )
        is_finished = (
            self.run() in ((0, 2) if self.verb.command.startswith(ONCE) else (0,))
            and count_rows(self.db) == self.expected
            and list_files(self.folder) >= self.files
        )
        is_fine = is_between and is_whole and is_finished and set(exit_codes) <= {0, 2}
        if not is_fine:
            print(self.verb.command, exit_codes, left, self.expected, self.log.read_text(), file=sys.stderr)
        return is_fine

    def killed(self, rng: random.Random) -> bool:
        self.reset()
        worker = self.start()
        time.sleep(rng.uniform(0, self.seconds))
        worker.kill()
        worker.join()
        return self.recovers()

    def out_of_disk(self, free_bytes: int) -> bool:
        self.reset()
        with filled(self.before.parent, free_bytes):
            code = self.run()
        return self.recovers(code)

    def raced(self) -> bool:
        self.reset()
        workers = [self.start(), self.start()]
        return self.recovers(*map(finish, workers))

    def locked_out(self) -> bool:
        self.reset()
        with duckdb.connect(self.db):
            code = self.run()
        return (
            code == 2
            and "locked by another program" in self.log.read_text()
            and count_rows(self.db) == self.earlier
        )


def count_rows(db: Path) -> Counter[str]:
    """The number of rows in each stored table that holds data."""
    if not db.exists():
        return Counter()
    with duckdb.connect(db, read_only=True) as connection:
        present = {name for (name,) in connection.execute("show tables").fetchall()}
        names = [r.name for r in catalog.relations().values() if r.layer == "stored" and r.name not in LOGS]
        return +Counter(
            {
                n: connection.execute(f"select count(*) from {n}").fetchall()[0][0]
                for n in names
                if n in present
            }
        )


def list_files(folder: Path) -> set[Path]:
    """The files that hold anything."""
    return {path for path in folder.rglob("*") if path.is_file() and path.stat().st_size}


@contextmanager
def filled(folder: Path, free_bytes: int) -> Iterator[None]:
    ballast = folder / "ballast"
    with ballast.open("wb") as file:
        os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(folder).free - free_bytes)
    try:
        yield
    finally:
        ballast.unlink()


def print_row(study: str, verb: str, outcomes: list[list[bool]]) -> None:
    cells = [f"{sum(each)} of {len(each)}" for each in outcomes]
    print(f"| {study} | {verb} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1)
    parser.add_argument("--disk", type=Path)
    add_studies_option(parser)
    parser.add_argument("--verb", default="", help="Try only the verbs that start with one of these.")
    parser.add_argument("--seed", type=int, default=3)
    options = parser.parse_args()
    if options.disk and shutil.disk_usage(options.disk).total > 1e9:
        sys.exit("--disk is filled to the last byte, so it must be a file system of its own, under 1 GB.")
    rng = random.Random(options.seed)
    print("| Study | Verb | Held by a client | Killed | Disk full | Two at once |\n|---|---|--:|--:|--:|--:|")
    totals: list[list[bool]] = [[], [], [], []]
    seen = set()
    for study in options.only:
        # The log is elsewhere, since messages must get out while the disk is full.
        with tempfile.TemporaryDirectory(dir=options.disk) as name, tempfile.NamedTemporaryFile() as log:
            for verb in prepare(Path(name), study, 0.15, options.seed):
                if verb.writes == "nothing":
                    continue
                trials = Trials(Path(name), verb, Path(log.name))
                is_new = verb.writes == "warehouse" or verb.command not in seen
                seen.add(verb.command)
                if is_new and verb.command.startswith(tuple(options.verb.split(","))):
                    # Each but the first ends with the work done, as the next verb needs it.
                    outcomes = [
                        [trials.locked_out()] if trials.expected else [],
                        [trials.killed(rng) for _ in range(options.kills)],
                        [trials.out_of_disk(free) for free in (8_192, 400_000) if options.disk],
                        [trials.raced()],
                    ]
                    totals = [before + own for before, own in zip(totals, outcomes, strict=True)]
                    print_row(study, f"`{verb.command}`", outcomes)
    print_row("All", f"Verbs: {len(totals[-1])}", totals)
    sys.exit(not all(map(all, totals)))


if __name__ == "__main__":
    main()
