"""How the recruiting platform's records fit the survey's, and what was decided after the plan was made."""

import polars as pl

from humaneval_steer.report import columns, formats
from humaneval_steer.report.blocks import Block, Finding, Heading, Method, Paragraph, Section, Table
from humaneval_steer.report.data import Data
from humaneval_steer.vocabulary import UNKNOWN_RATERS

POSITION = 85

_PLAIN_FILES = ["tidy", "triplets", UNKNOWN_RATERS]


def build(data: Data) -> Section | None:
    if not data.has("ledger"):
        return None
    counts = data["ledger_counts"].filter(pl.col("n_people") > 0).sort("position")
    decisions, changes = data["ledger"].drop_nulls("decision").sort("decision", "rater"), _changes(data)
    # Of one tidy file, the ledger would only repeat the exclusions.
    has_news = _has_export(data) or not set(counts["account"]) <= {"matched", "survey_only", "withdrawn"}
    blocks = [*(_ledger(counts) if has_news else []), *_plan(data, changes), *_decisions(decisions)]
    findings = [*_unrecruited(counts), *_departures(changes, decisions)]
    return (
        Section("Fieldwork", blocks, findings, _methods(data, counts, changes, decisions)) if blocks else None
    )


def _has_export(data: Data) -> bool:
    return data.has("attempts") and not data["attempts"]["platform"].is_in(_PLAIN_FILES).all()


def _people(n: int) -> str:
    return formats.count(n, "person", "people")


def _ledger(counts: pl.DataFrame) -> list[Block]:
    n_people, n_restarted, n_unidentified = (
        counts.select("n_people", "n_restarted", "n_unidentified").sum().row(0)
    )
    sentences = [f"The records name {_people(n_people)}. Each person is counted in one row below."]
    if n_restarted:
        sentences.append(
            f"{_people(n_restarted)} came more than once. Only a person's first complete visit is analysed."
        )
    if n_unidentified:
        sentences.append(
            f"{formats.count(n_unidentified, 'visit')} had no usable id. Such visits are never merged."
        )
    table = Table(
        "ledger",
        "Everyone on the recruiting platform or in the survey",
        counts,
        [
            columns.text("Outcome", "description"),
            columns.number("People", "n_people", 0),
            columns.number("Analysed", "n_included", 0),
            columns.number("Restarted", "n_restarted", 0),
        ],
    )
    return [Paragraph(" ".join(sentences)), table]


def _changes(data: Data) -> pl.DataFrame:
    return (
        data["plan_changes"].sort("exported_at", "survey", "key")
        if data.has("plan_changes")
        else pl.DataFrame()
    )


def _plan(data: Data, changes: pl.DataFrame) -> list[Block]:
    if not data.has("survey_plans"):
        return []
    if changes.is_empty():
        return [
            Paragraph(
                "The exclusion and imputation rules are those that were in force when the survey was "
                "exported."
            )
        ]
    # JSON's false and quotes mean nothing to a reader.
    values = pl.col("planned", "current").str.replace_all(r'["\[\]]', "").replace("", "none")
    is_optional = ~pl.col("key").is_in(["exclusions.screening_literal", "design.complete"])
    printed = changes.with_columns(
        values, exported=pl.col("exported_at").dt.strftime("%Y-%m-%d")
    ).with_columns(
        pl.when(is_optional & (pl.col(name) == "false")).then(pl.lit("off")).otherwise(name).alias(name)
        for name in ("planned", "current")
    )
    table = Table(
        "plan_changes",
        "Rules that changed after the survey was exported",
        changes,
        [
            columns.text("Setting", "key"),
            columns.text("Planned", "planned"),
            columns.text("Used here", "current"),
            columns.text("Survey", "survey"),
            columns.text("Exported", "exported"),
        ],
        printed=printed,
    )
    return [Heading("Changes to the plan"), table]


def _decisions(decisions: pl.DataFrame) -> list[Block]:
    if decisions.is_empty():
        return []
    table = Table(
        "manual_decisions",
        "People whom the researcher included or excluded by hand",
        decisions.select("rater", "decision", "note", "is_included"),
        [
            columns.text("Pseudonym", "rater"),
            columns.text("Decision", "decision"),
            columns.text("Reason", "note"),
        ],
    )
    return [Heading("Decisions by hand"), table]


def _unrecruited(counts: pl.DataFrame) -> list[Finding]:
    n_included = counts.filter(account="no_submission")["n_included"].sum()
    if not n_included:
        return []
    return [
        Finding(
            f"The analysis includes {_people(int(n_included))} with no submission on Prolific.",
            "They may have mistyped their id or be your own tests, or Prolific's export may be out of date.",
            "caution",
        )
    ]


def _departure(changes: pl.DataFrame, decisions: pl.DataFrame) -> str:
    sentences = []
    if len(changes):
        keys = formats.listing(changes["key"].unique(maintain_order=True))
        sentences.append(f"After the survey was exported, {keys} changed.")
    if len(decisions):
        sentences.append(f"The researcher decided on {_people(len(decisions))} by hand.")
    return " ".join(sentences)


def _departures(changes: pl.DataFrame, decisions: pl.DataFrame) -> list[Finding]:
    if changes.is_empty():
        return []
    return [Finding("The analysis departs from its plan.", _departure(changes, decisions), "caution")]


def _methods(
    data: Data, counts: pl.DataFrame, changes: pl.DataFrame, decisions: pl.DataFrame
) -> list[Method]:
    sentences = []
    if "matched" in counts["account"] and _has_export(data):
        sentences.append("Submissions and answers were matched by id.")
    if counts["n_restarted"].sum():
        sentences.append("Where a person came more than once, the first complete visit was used.")
    if data.has("survey_plans") and changes.is_empty():
        sentences.append("The exclusion rules were fixed when the survey was exported.")
    text = " ".join([*sentences, _departure(changes, decisions)]).strip()
    return [Method("Fieldwork", text)] if text else []
