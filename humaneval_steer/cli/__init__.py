"""The command line, a thin layer over `Study`."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence

import typer

from humaneval_steer import __version__, imports
from humaneval_steer.cli import (
    fieldwork,
    generation,
    ingesting,
    judging,
    publishing,
    results,
    starting,
    surveys,
)
from humaneval_steer.errors import UserError
from humaneval_steer.progress import say

app = typer.Typer(
    help=f"humaneval-steer {__version__}: steer a language model, then show that people perceive the change.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for area in (ingesting, results, starting, generation, judging, surveys, fieldwork, publishing):
    app.add_typer(area.app)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a verb. A user's mistake exits 2, with its message and no traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")  # They would fill a log.
    # The libraries' imports make many objects and no garbage. Searching them, on the way and again
    # at exit, would cost a fifth of a short run.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    imports.owns_process = True
    try:
        app(arguments, prog_name="humaneval-steer")
    except UserError as error:
        say(f"Error: {error}")
        sys.exit(2)
    except OSError as error:
        say(f"Error: {error}. Check the path, its permissions and the free disk space, then try again.")
        sys.exit(2)
