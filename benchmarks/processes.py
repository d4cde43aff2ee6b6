"""Timing whole processes, for the benchmarks that need it."""

import compileall
import statistics
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

COMMAND = [sys.executable, "-m", "humaneval_steer"]
SHARED = Path(__file__).resolve().parents[2] / "shared"

# As `pip install` does. Otherwise a checkout that may not write bytecode is compiled on every run.
compileall.compile_dir(Path(__file__).resolve().parents[1] / "humaneval_steer", quiet=1)

# A child's peak memory starts from its parent's, so a small process has to launch it.
_LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=sys.stderr, check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float


def measure(command: Sequence[object], folder: Path) -> Cost:
    """A command's wall time and peak memory. It must succeed."""
    launch = [sys.executable, "-c", _LAUNCHER, *map(str, command)]
    done = subprocess.run(launch, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr[-3000:]}")
    seconds, peak = map(float, done.stdout.split())
    return Cost(seconds, peak / (1e6 if sys.platform == "darwin" else 1e3))


def typical(costs: Sequence[Cost]) -> Cost:
    """The median time and the highest peak."""
    return Cost(statistics.median(cost.seconds for cost in costs), max(cost.megabytes for cost in costs))
