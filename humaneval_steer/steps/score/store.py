"""Storing a scorer with its checks and scores."""

from dataclasses import asdict

import polars as pl

from humaneval_steer.errors import UserError
from humaneval_steer.scoring.checks import Check, validity
from humaneval_steer.scoring.protocol import Passage, Scores
from humaneval_steer.scoring.spoiling import FEWEST_WORDS
from humaneval_steer.warehouse import Reader, Writer

ABOUT_SCORERS = ("scorer_checks", "scorers", "damage_anchors")


def check_name(reader: Reader, name: str) -> None:
    """Stop where a scorer would replace ingested scores or votes."""
    used = "select scorer from stored_scores union select source from stored_votes"
    if (name,) in reader.rows(f"{used} except select scorer from scorers"):
        raise UserError(
            f"Ingested scores or votes go by the name {name!r} already. Ingest them under another."
        )


def register(
    writer: Writer, name: str, kind: str, model: str | None, description: str, checks: list[Check]
) -> None:
    for table in ABOUT_SCORERS:
        writer.delete(table, "scorer = ?", [name])
    if untested := [check for check in checks if check.is_passed is None]:
        description += f" {verdict(name, untested[0])}"
    row = {
        "scorer": name,
        "kind": kind,
        "model": model,
        "description": description,
        "is_valid": validity(checks),
    }
    writer.insert("scorers", pl.DataFrame([row]))
    rows = [{"scorer": name, **asdict(check)} for check in checks if check.is_passed is not None]
    anchors = [each.pop("anchors") for each in rows]
    writer.insert("scorer_checks", pl.DataFrame(rows))
    if kind == "damage" and anchors and anchors[0]:
        intact, damaged = anchors[0]
        writer.insert("damage_anchors", pl.DataFrame({"scorer": name, "intact": intact, "damaged": damaged}))


def store_scores(
    writer: Writer, name: str, scored: list[tuple[Passage, Scores]], own_style_only: bool
) -> None:
    # Only where the text is still the one scored: another command may have replaced it meanwhile.
    current = dict(writer.rows("select stimulus, text from stored_texts"))
    rows = [
        {"stimulus": stimulus, "scorer": name, "scale": scale, "score": score}
        for passage, scores in scored
        for stimulus, style in passage.styles.items()
        for scale, score in scores.items()
        if current.get(stimulus) == passage.text and (scale == style or not own_style_only)
    ]
    writer.upsert("stored_scores", pl.DataFrame(rows))


def verdict(name: str, check: Check) -> str:
    outcome = "passed" if check.is_passed else "FAILED, so don't rely on its scores"
    test, _, scale = check.test.replace("_", "-").partition(" ")
    name = f"{name} {scale}".strip()
    if check.is_passed is None:
        needed = f"intact texts of {FEWEST_WORDS} words or more" + ", to several prompts" * (
            test == "off-topic"
        )
        return f"The scorer {name} is unchecked: its test on {test} copies needs at least four {needed}."
    return (
        f"The accuracy of {name} on {check.n:,} {test} texts is {check.accuracy:.0%} "
        f"(chance {check.chance:.0%}): {outcome}."
    )
