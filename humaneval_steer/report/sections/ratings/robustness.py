"""Whether the conclusions survive other choices about the data."""

import polars as pl

from humaneval_steer.report import columns, formats
from humaneval_steer.report.blocks import Block, Details, Finding, Method, Paragraph, Remark, Section, Table
from humaneval_steer.report.columns import Column, Row
from humaneval_steer.report.conditions import Conditions
from humaneval_steer.report.data import Data
from humaneval_steer.report.text.ratings.contrasts import UNSTEERED, tidy

POSITION = 27

_TITLE = "Robustness"
_HOW = (
    "The command humaneval-steer analyze --full runs a sensitivity analysis, which repeats the main "
    "findings under other exclusions and without each prompt in turn."
)
_MOST_NAMED = 3
_BECOMES = {
    "not supported": "is no longer significant",
    "higher": "becomes significantly positive",
    "lower": "becomes significantly negative",
}
_KINDS = {
    "exclusion": "without each exclusion rule that excluded someone with ratings",
    "imputation": "with and without the raters who lack a few ratings",
    "texts": "without the texts that are flagged as faulty",
    "prompt": "without each prompt in turn",
}


def build(data: Data) -> Section | None:
    if not (data.has("effects") or data.has("score_effects")):
        return None
    notes = " ".join(data.notes("robustness"))
    if not data.has("robustness"):
        finding = Finding("Robustness was not checked.", notes or _HOW, "inconclusive")
        return Section(_TITLE, [], [finding])
    order = pl.col("kind").replace_strict(list(_KINDS), range(len(_KINDS)))
    variants, changes = data["robustness"].sort(order, "variant"), data["robustness_changes"]
    done = "; ".join(words for kind, words in _KINDS.items() if kind in variants["kind"])
    repeated = f"The primary effects{' and the recommendations' * data.has('recommendations')}"
    count, has_picks = formats.count(variants.height, "variant"), data.has("recommendations")
    variants = variants.with_columns(_in_words(pl.col("variant")))
    method = (
        f"A sensitivity analysis repeated {repeated.lower()} in {count} ({done}). An effect "
        "counts as changed if it gains or loses significance after Holm's adjustment, or if it changes "
        "sign."
    )
    blocks: list[Block] = [
        Paragraph(method),
        _variants_table(variants, has_picks),
        *map(Remark, data.notes("robustness")),
    ]
    if changes.is_empty():
        finding = Finding(
            f"{repeated} did not change in a sensitivity analysis.", f"It had {count} ({done})."
        )
    else:
        fragile = _fragile(changes.sort(order, "variant")).with_columns(
            _in_words(pl.col("variant")),
            phrase=pl.col("subject").replace_strict(_phrases(data), default=None),
        )
        blocks.append(_changes_table(changes, fragile))
        finding = _caution(fragile, variants.height)
    blocks.append(Details("Every variant", [_every_variant(variants, data)], is_printed=False))
    return Section(_TITLE, blocks, [finding], [Method(_TITLE, method)])


def _in_words(variant: pl.Expr) -> pl.Expr:
    is_rule = variant.str.starts_with("without the rule ")
    spaced = pl.when(is_rule).then(variant.str.replace_all("_", " ")).otherwise(variant)
    return spaced.str.replace(r"(?s)^without (?:the )?(rule|prompt) (.*)$", "without the $1 “$2”")


def _phrases(data: Data) -> dict[str, str]:
    """For each `subject` of `robustness_changes`, what a sentence calls it."""
    conditions, found = Conditions(data), {}
    frame = data["effects"] if data.has("effects") else data["score_effects"]
    for row in tidy(frame.filter(family="primary"), conditions).to_dicts():
        where = f" on {row['scale']}" * (not row["is_own"])
        if row["kind"] == UNSTEERED:
            found[row["contrast"] + where] = f"effect of {conditions.name(row)}{where}"
        else:
            pair = f"difference between “{row['contrast']}” and “{row['reference']}”{where}"
            found[f"{row['contrast']}{where} against {row['reference']}"] = pair
    for row in data.rows("recommendations"):
        key = ", ".join(formats.label(row[name]) for name in conditions.groups if row[name] is not None)
        subject = f" for {conditions.subject(row)}" * bool(key)
        key = (key or "steering") + " at negative strengths" * row["is_negative"]
        found[key] = f"recommended {'negative ' * row['is_negative']}strength{subject}"
    return found


def _fragile(changes: pl.DataFrame) -> pl.DataFrame:
    """A row for each conclusion that ever changes, the recommendations first."""
    return (
        changes.group_by("finding", "subject", "main")
        .agg(
            n=pl.len(),
            changed_to=pl.col("changed_to").unique().sort(),
            variant=pl.first("variant"),
        )
        .sort("finding", "n", "subject", descending=[True, True, False])
    )


def _change(row: Row) -> str:
    becomes = " or ".join(_BECOMES.get(each, each) for each in row["changed_to"])
    if row["finding"] == "recommendation":
        becomes = f"changes from {row['main']} to {becomes}"
    subject = row["phrase"] or f"{row['finding']} for “{row['subject']}”"
    return f"The {subject} {becomes} in {formats.count(row['n'], 'variant')}."


def _caution(fragile: pl.DataFrame, n_variants: int) -> Finding:
    told = fragile.filter(pl.int_range(pl.len()).over("finding") < _MOST_NAMED)
    sentences = [
        f"A sensitivity analysis had {formats.count(n_variants, 'variant')}.",
        *map(_change, told.to_dicts()),
    ]
    if n_more := fragile.height - told.height:
        sentences.append(f"The table lists {formats.count(n_more, 'more change')}.")
    return Finding("Some conclusions depend on choices in the analysis.", " ".join(sentences), "caution")


def _counts(has_picks: bool) -> list[Column]:
    return [
        columns.number("Effects changed", "n_effects_changed", 0),
        *[columns.number("Recommendations changed", "n_recommendations_changed", 0)] * has_picks,
        columns.number("Largest shift", "largest_shift"),
    ]


def _variants_table(variants: pl.DataFrame, has_picks: bool) -> Table:
    prompts = variants.filter(kind="prompt")
    worst = prompts.max().with_columns(variant=pl.lit(f"without one of {prompts.height:,} prompts, at worst"))
    rows = pl.concat([variants.filter(pl.col("kind") != "prompt"), worst.head(prompts.height)])
    note = "The largest shift is the most that any primary estimate moves."
    printed = [columns.text("Variant", "variant"), *_counts(has_picks)]
    return Table("robustness_summary", "What each variant changes", rows, printed, note=note)


def _every_variant(variants: pl.DataFrame, data: Data) -> Table:
    raters = [columns.number("Raters", "n_raters", 0)] * bool(data.design.get("n_raters"))
    printed = [columns.text("Variant", "variant"), *raters, *_counts(data.has("recommendations"))]
    return Table("robustness", "Every variant", variants, printed)


def _verdict(stored: str) -> str:
    return stored.replace("not supported", "not significant")


def _changes_table(changes: pl.DataFrame, fragile: pl.DataFrame) -> Table:
    printed = [
        columns.text("Conclusion", "subject"),
        Column("Main analysis", lambda row: _verdict(row["main"]), False),
        Column("Becomes", lambda row: " or ".join(map(_verdict, row["changed_to"])), False),
        columns.number("Variants", "n", 0),
        columns.text("Example", "variant"),
    ]
    saved = changes.sort("finding", "subject", "variant")
    return Table(
        "robustness_changes", "Conclusions that change", saved, printed, printed=fragile, group_by="finding"
    )
