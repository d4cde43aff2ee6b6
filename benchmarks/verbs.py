"""Every verb of every kind of study, from the command line and from Python, at several sizes.

Usage: python benchmarks/verbs.py [--sizes 1,10] [--only STUDY,STUDY] [--seed 2]

Command-line times are whole processes. Python times are `Study` calls in a session that has already
imported the libraries, as a notebook has. The time of `serve` includes that of its simulated participants.
"""

import argparse
import contextlib
import io
import shutil
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path

import visitors
from processes import COMMAND, measure
from walkthrough import Verb, add_studies_option, package_modules, prepare

from humaneval_steer import Study


def from_command_line(arguments: list[str], folder: Path) -> str:
    program = [sys.executable, visitors.__file__] if arguments[0] == "serve" else COMMAND
    cost = measure([*program, *arguments], folder)
    return f"{cost.seconds:.2f} s, {cost.megabytes:,.0f} MB"


def from_python(verb: Verb, folder: Path) -> str:
    with contextlib.chdir(folder), contextlib.redirect_stderr(io.StringIO()), visitors.visited():
        started = time.perf_counter()
        verb.call(Study(verb.db))
        return f"{time.perf_counter() - started:.2f} s"


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", default="1,10", help="Multiples of each study's usual size.")
    parser.add_argument("--seed", type=int, default=2)
    add_studies_option(parser)
    options = parser.parse_args()
    sizes = options.sizes.split(",")
    for module in package_modules():
        import_module(module)
    print_row("Study", "Verb", *(f"{way}, {size}×" for size in sizes for way in ("Command line", "Python")))
    print(f"|---|---|{'--:|' * 2 * len(sizes)}")
    print_row("", "`--help`", from_command_line(["--help"], Path()), *[""] * (2 * len(sizes) - 1))
    for study in options.only:
        with tempfile.TemporaryDirectory() as name:
            roots = [(Path(name, size, "command line"), Path(name, size, "python")) for size in sizes]
            for size, (first, second) in zip(sizes, roots, strict=True):
                verbs = prepare(first, study, float(size), options.seed)
                shutil.copytree(first, second)
            for verb in verbs:
                cells = []
                for first, second in roots:
                    cells.append(from_command_line(verb.arguments, first / verb.folder))
                    cells.append(from_python(verb, second / verb.folder))
                print_row(study, f"`{verb.command}`", *cells)


if __name__ == "__main__":
    main()
