"""Whether the automatic scorers pass their own checks."""

import polars as pl

from humaneval_steer.report import columns, formats
from humaneval_steer.report.blocks import Block, Finding, Method, Paragraph, Section, Table
from humaneval_steer.report.data import Data
from humaneval_steer.report.text.measures import TEXT_FEATURES, failed_scorers

POSITION = 76

_TESTS = {
    "held_out": "Labels held-out corpus texts",
    "shuffled": "Prefers a text to its shuffled copy",
    "looping": "Prefers a text to its looping copy",
    "off_topic": "Prefers a text to another prompt's reply",
    "collapsed": "Prefers varied replies to one reply for all prompts",
}
_RULE = (
    "For a scorer to pass, its confidence interval must lie above chance. On damaged texts it must also be "
    "right in 80% of pairs."
)
_COLUMNS = (
    columns.text("Check", "test"),
    columns.size(),
    columns.bounded("Accuracy", "accuracy"),
    columns.interval(is_bounded=True),
    columns.bounded("Chance", "chance"),
    columns.text("Passed", "is_passed"),
)


def build(data: Data) -> Section | None:
    if not data.has("scorers"):
        return None
    method = Method("Automatic scores", " ".join(data["scorers"].sort("scorer")["description"]))
    if not data.has("scorer_checks"):
        return Section("Scorer checks", [], methods=[method])
    checks = data["scorer_checks"].sort("scorer", "test")
    worded = checks.with_columns(pl.col("test").str.replace_many(_TESTS))
    failed = formats.listing(failed_scorers(data))
    verdict = f"Of those, {failed} did not pass." if failed else "None of those failed."
    used = {row["scorer"] for name in ("scorers", "score_descriptives") for row in data.rows(name)}
    if unchecked := sorted(used - set(checks["scorer"]) - {TEXT_FEATURES}):
        verdict += f" No such check was run on {formats.listing(unchecked)}."
    blocks: list[Block] = [
        Paragraph(
            f"The scorers in the table were checked on cases whose answer is known. {verdict} Passing does "
            "not show that a scorer agrees with readers."
        ),
        Table(
            "scorer_checks",
            "Checks of the automatic scorers",
            checks,
            _COLUMNS,
            printed=worded,
            group_by="scorer",
            note=_RULE,
        ),
    ]
    findings = []
    if failed:
        evidence = "Those scores are shown, but no finding rests on them."
        findings.append(Finding(f"The scores of {failed} failed a check.", evidence, "caution"))
    return Section("Scorer checks", blocks, findings, [method])
