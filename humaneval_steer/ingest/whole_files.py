"""The stored files that can only be taken out whole: votes, triplets, embeddings and Prolific's exports.

Their rows keep only one file's step, so files that share rows go together, as do those read together.
"""

import hashlib
import json
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from humaneval_steer.errors import UserError
from humaneval_steer.warehouse import Reader, Step

_STEPS = """
    with holdings as (
        select step, 'votes' as holds from stored_votes
        union select step, 'judgments' from stored_trials
        union select step, 'embeddings' from stored_coordinates
        union select step, 'submissions' from stored_studies
        union select stored_submissions.step, 'submissions'
        from stored_submissions join stored_studies using (submission)
    )
    select step, file, coalesce(sha256, ''), details, holds
    from stored_steps left join holdings using (step) where verb = 'ingest' order by step
"""
# The exports of one Prolific study correct each other.
_STUDIES = """
    select list(distinct step) from (
        select study, unnest([stored_studies.step, stored_submissions.step]) as step
        from stored_studies join stored_submissions using (submission)
    ) group by study
"""


@dataclass(frozen=True)
class WholeFile:
    step: int
    name: str | None
    sha256: str
    holds: str
    places: frozenset[str]
    """The keyed hashes of its paths, where its name is not stored."""
    group: frozenset[int]
    """The steps that it shares rows with, directly or through others, and its own."""

    def __str__(self) -> str:
        count = f"{len(self.places):,} files of " * (len(self.places) > 1)
        return f"{self.name or count + self.holds} ({self.sha256[:8]})"


def stored(reader: Reader) -> list[WholeFile]:
    steps = [(*row[:3], json.loads(row[3]), row[4]) for row in reader.rows(_STEPS)]
    links = [linked for (linked,) in reader.rows(_STUDIES)]
    for step, _, _, details, holds in steps:
        # A step that did not say what it shares may share anything.
        earlier = [row[0] for row in steps if row[4] == holds] if holds in ("judgments", "embeddings") else []
        links.append([step, *_shared(details, earlier)])
    groups: dict[int, frozenset[int]] = {}
    for linked in links:
        group = frozenset(linked).union(*(groups.get(step, ()) for step in linked))
        groups |= dict.fromkeys(group, group)
    held = {groups[row[0]]: row[4] for row in steps if row[4]}
    return [
        WholeFile(step, name, sha, held[group], frozenset(details.get("places", [])), group)
        for step, name, sha, details, holds in steps
        if (group := groups[step]) in held and (holds or "adds_nothing" in details)
    ]


def _shared(details: dict[str, Any], otherwise: list[int]) -> list[int]:
    return list(details.get("shares_votes", details.get("shares", otherwise)))


def keep_if_repeating(reader: Reader, step: Step) -> None:
    """Store the step of a file whose rows all came with others, or removing those would lose its rows."""
    if step.n_changes or not _shared(step.details, []):
        return
    if all(file.sha256 != step.sha256 for file in stored(reader)):
        step.details["adds_nothing"], step.n_changes = True, 1


def named(files: list[WholeFile], name: str, places: Collection[str], all_places: set[str]) -> list[int]:
    """The steps of the file with this content, hash, name or path. Namesakes that share rows go too.

    `places` stand for this name's paths, and `all_places` for those of every name in the command.
    """
    path = Path(name)
    digest = hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else name
    found = [file for file in files if len(digest) >= 8 and file.sha256.startswith(digest)]
    groups = {file.group for file in found}
    namesakes = [file for file in files if file.name == path.name or not file.places.isdisjoint(places)]
    namesakes = [file for file in namesakes if (file.group in groups or not groups) and file not in found]
    if partly := [file for file in namesakes if not file.places <= all_places]:
        raise UserError(
            f"--remove {name} names only some of the {partly[0]} that were read together. Remove them all, "
            "by their folder or the hash in brackets, and ingest again those that should stay."
        )
    found += namesakes
    if not path.is_dir() and len({f.group for f in found}) > 1 and len({f.sha256 for f in found}) > 1:
        raise UserError(
            f"--remove {name} names several files: {', '.join(map(str, found))}. Give the hash in brackets."
        )
    return [file.step for file in found]


def require_whole(files: list[WholeFile], steps: list[int]) -> None:
    if others := [file for file in files if file.step not in steps and file.group.intersection(steps)]:
        raise UserError(
            f"--remove names a file that shares {others[0].holds} with {', '.join(map(str, others))}. Remove "
            "these in the same command, and ingest again those that should stay."
        )
