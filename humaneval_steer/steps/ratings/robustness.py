"""Repeating the main findings under other reasonable choices about the data."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import get_args

import polars as pl

from humaneval_steer import stats
from humaneval_steer.progress import progress
from humaneval_steer.report.formats import count
from humaneval_steer.settings.analysis import Reason
from humaneval_steer.stats.ratings.evidence import Evidence
from humaneval_steer.steps.ratings.inputs import RatingInputs
from humaneval_steer.steps.shared.context import Analysis
from humaneval_steer.warehouse import Step


@dataclass(frozen=True)
class _OtherSetting:
    kind: str
    name: str
    key: str
    value: object


def check_robustness(analysis: Analysis, evidence: Evidence) -> None:
    main, margins, is_human = evidence.data, evidence.margins, evidence.scorer is None
    if len(main.grid.levels) < 2:
        analysis.notes.append(
            ("robustness", None, "There are no conditions, so there is no conclusion to check.")
        )
        return
    settings = list(_other_settings(analysis, main)) if is_human else []
    subsets = list(_subsets(analysis, main))
    variants = chain(_under_settings(analysis, settings), subsets, stats.without_each_prompt(main))
    n_prompts = len(main.prompts) if len(main.prompts) > 2 else 0
    if not n_prompts:
        analysis.notes.append(("robustness", None, "Leaving out each prompt needs at least three prompts."))
    with progress("Checking robustness", len(settings) + len(subsets) + n_prompts, "variants") as advance:

        def counted() -> Iterator["stats.Variant"]:
            for variant in variants:
                yield variant
                advance(1)

        found = stats.robustness(main, counted(), margins, list(margins), evidence.lower_is_better)
    analysis.results["robustness"], analysis.results["robustness_changes"] = found.variants, found.changes


def without_rule(reason: str) -> str:
    """The name of the variant that brings back those whom a rule excludes."""
    return f"without the rule {reason}"


def _other_settings(analysis: Analysis, main: "stats.Prepared") -> Iterator[_OtherSetting]:
    """Each rule that excludes someone turned off, and the other way to treat gaps. Consent always holds."""
    flow = analysis.reader.rows(
        "select distinct reason from raters where n_ratings > 0 and not is_included order by reason"
    )
    reasons = [reason for (reason,) in flow if reason in get_args(Reason)]
    for reason in reasons:
        skip = [*analysis.settings.exclusions.skip, reason]
        yield _OtherSetting("exclusion", without_rule(reason), "exclusions.skip", skip)
    if not reasons:
        who = (
            "Only rules that can't be switched off excluded people who gave ratings"
            if flow
            else "Nobody who gave ratings was excluded"
        )
        analysis.notes.append(
            ("robustness", None, f"{who}, so there is no variant without an exclusion rule.")
        )
    # Conclusions never use imputed ratings, so only dropping raters can change them.
    if analysis.settings.design.imputation == "drop_rater":
        if "incomplete" in reasons:
            yield _OtherSetting(
                "imputation", "keeping raters with a few gaps", "design.imputation", "condition_mean"
            )
    elif any(panel.is_imputed.any() for panel in main.panels):
        yield _OtherSetting("imputation", "dropping raters with any gap", "design.imputation", "drop_rater")


def _under_settings(analysis: Analysis, settings: list[_OtherSetting]) -> Iterator["stats.Variant"]:
    if not settings:
        return
    with analysis.warehouse.scratch() as writer, writer.step(Step("robustness")):
        original = writer.table("stored_settings")
        for each in settings:
            writer.upsert(
                "stored_settings", pl.DataFrame({"key": [each.key], "value": [json.dumps(each.value)]})
            )
            yield stats.Variant(each.kind, each.name, RatingInputs(writer).data)
            writer.upsert("stored_settings", original)


def _subsets(analysis: Analysis, main: "stats.Prepared") -> Iterator["stats.Variant"]:
    flags = {"is_cut_off": "cut off", "is_empty": "empty", "is_looping": "looping"}
    flagged = analysis.reader.query(f"from text_flags where {' or '.join(flags)}")
    flagged = flagged.join(main.texts, on="stimulus", how="semi")
    is_flagged = main.texts["stimulus"].is_in(flagged["stimulus"].implode()).fill_null(False).to_numpy()
    if n_flagged := int(is_flagged.sum()):
        faults = " or ".join(words for flag, words in flags.items() if flagged[flag].any())
        name = f"without {count(n_flagged, 'text that is', 'texts that are')} {faults}"
        yield stats.Variant("texts", name, main.keeping(lambda panel: ~is_flagged[panel.text]))
        return
    n_texts, n_endings = analysis.reader.rows("select count(*), count(finish_reason) from stored_texts")[0]
    if not n_texts:
        note = "The texts' wording is not known, so there is no variant without empty or looping texts."
    else:
        note = (
            "No text is cut off, empty or looping."
            if n_endings == n_texts
            else "No text is empty or looping."
        )
    analysis.notes.append(("robustness", None, note))
