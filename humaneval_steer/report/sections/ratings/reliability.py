"""How far the raters agree with one another."""

import polars as pl
from markupsafe import Markup

from humaneval_steer.report import columns, formats
from humaneval_steer.report.blocks import Block, Finding, Method, Missing, Paragraph, Remark, Section, Table
from humaneval_steer.report.conditions import Conditions
from humaneval_steer.report.data import Data
from humaneval_steer.report.text.measures import OWN_TEXTS

POSITION = 50

_BANDS = ("excellent", "good", "moderate", "poor")
_METHOD = (
    "Intraclass correlations (ICC; Shrout and Fleiss, 1979) of absolute agreement were computed over all "
    "observed ratings, from the REML variance components of texts and raters (and of prompts, where raters "
    "saw different texts). The ICC of a mean rating is for the harmonic mean number of raters per text. "
    "The intervals follow McGraw and Wong (1996). Krippendorff's alpha (Krippendorff, 2011) has an "
    "interval from a jackknife over prompts, or over texts if there is at most one prompt."
)
_KAPPA_METHOD = (
    " Fleiss's kappa (Fleiss, 1971) is also given for yes/no scales, with each text counting equally."
)
_BLOCK_METHOD = (
    " ICC(2,1) and ICC(2,k) were also computed in each complete block of texts, and averaged over blocks, "
    "with an interval from a jackknife."
)


def build(data: Data) -> Section | None:
    if not data.has_ratings:
        return None
    if not data.has("agreement"):
        reason = " ".join(data.notes("agreement")) or "It needs texts that at least two people have rated."
        return Section("Reliability", [Missing(f"There is no estimate of reliability. {reason}")])
    conditions = Conditions(data)
    alphas = conditions.sort_scales(data["agreement"].sort("metric"))
    overall = alphas.filter(metric="interval")
    has_kappa = overall["kappa"].count() > 0
    blocks: list[Block] = [
        Paragraph(_summary(overall)),
        _overall_table(overall),
        Paragraph(_alpha_summary(alphas)),
        _alpha_table(alphas),
        *map(Remark, data.notes("agreement")),
    ]
    # The few blocks that happen to be complete say nothing of the rest.
    covered = data["icc"].filter(pl.col("block_coverage") > 0.5) if data.has("icc") else data["icc"]
    if covered.height:
        blocks += [
            Paragraph(f"{_block(conditions)} {_block_summary(covered)}"),
            _icc_table(conditions.sort_scales(covered), conditions),
        ]
        blocks += map(Remark, data.notes("icc", "icc_blocks"))
    # With no conditions to compare, reliability is the study's result.
    findings = _cautions(overall) if data.factors else _reliable(overall) + _cautions(overall)
    method = _METHOD + OWN_TEXTS * ("style" in conditions.groups) + _KAPPA_METHOD * has_kappa
    method += f"{_BLOCK_METHOD} {_block(conditions)}" * bool(covered.height)
    return Section("Reliability", blocks, findings, [Method("Reliability", method)])


def _summary(overall: pl.DataFrame) -> str:
    scales = {band: overall.filter(band_average=band)["scale"].to_list() for band in _BANDS}
    verdicts = [f"{band} for {formats.listing(names)}" for band, names in scales.items() if names]
    if not verdicts:
        return "The ratings do not vary enough for an intraclass correlation."
    return (
        f"Over all texts, the reliability of a text's mean rating was {'; '.join(verdicts)}. {_both(overall)}"
    )


def _both(overall: pl.DataFrame) -> str:
    return (
        f"The intraclass correlation was {formats.span(overall['icc_average'])} for a text's mean rating, "
        f"and {formats.span(overall['icc_single'])} for one rater."
    )


def _reliable(overall: pl.DataFrame) -> list[Finding]:
    good = overall.filter(pl.col("band_average").is_in(["good", "excellent"]))
    claim = f"A text's mean rating was reliable for {formats.listing(good['scale'])}."
    return [Finding(claim, _both(good))] if good.height else []


def _cautions(overall: pl.DataFrame) -> list[Finding]:
    poor = overall.filter(band_average="poor")
    claim = f"Raters agreed poorly on {formats.listing(poor['scale'])}."
    return [Finding(claim, _both(poor), "caution")] if poor.height else []


def _overall_table(overall: pl.DataFrame) -> Table:
    printed = [
        columns.text("Scale", "scale"),
        columns.number("Raters per text", "raters_per_text", 1),
        columns.bounded("ICC, one rater", "icc_single"),
        columns.interval(low="icc_single_low", high="icc_single_high", is_bounded=True),
        columns.bounded("ICC, mean rating", "icc_average"),
        columns.interval(low="icc_average_low", high="icc_average_high", is_bounded=True),
        columns.text("Band", "band_average"),
    ]
    note = (
        "The band is that of the mean rating's ICC. Following Koo and Li (2016), an ICC is poor below .50, "
        "moderate up to .75, good up to .90, and excellent above that."
    )
    saved = overall.select("scale", "raters_per_text", "^(icc|band)_.*$")
    return Table("reliability", "Inter-rater reliability over all texts", saved, printed, note=note)


def _block(conditions: Conditions) -> str:
    shared = ["prompt"] * bool(conditions.data.design.get("n_prompts"))
    shared += ["style"] * ("style" in conditions.groups and len(conditions.names) > 1)
    return f"A block is the texts of one {formats.listing(shared)}." if shared else "All texts are one block."


def _block_summary(icc: pl.DataFrame) -> str:
    return (
        f"Within blocks, the mean ICC(2,k) was {formats.span(icc['icc_2_k'])}, and the mean ICC(2,1) was "
        f"{formats.span(icc['icc_2_1'])}. These ask only whether raters tell a block's own texts apart, so "
        "they are low, or even negative, where those texts are alike."
    )


def _icc_table(icc: pl.DataFrame, conditions: Conditions) -> Table:
    note = (
        "The values are means over blocks, which have k raters on average. The mean of ICC(2,k) is biased "
        "downwards. The last column applies the Spearman-Brown formula to the mean ICC(2,1)."
    )
    n_constant, n_incomplete = icc.select("n_constant", "n_incomplete").sum().row(0)
    if n_constant or n_incomplete:
        note += (
            f" The means leave out {formats.count(n_constant, 'block')} with no variance and "
            f"{n_incomplete:,} with missing ratings."
        )
    printed = [
        columns.text("Scale", "scale"),
        columns.number("Blocks", "n_blocks", 0),
        columns.number(Markup("<i>k</i>"), "n_raters", 1),
        columns.bounded("ICC(2,1)", "icc_2_1"),
        columns.interval(low="icc_2_1_low", high="icc_2_1_high", is_bounded=True),
        columns.bounded(Markup("ICC(2,<i>k</i>)"), "icc_2_k"),
        columns.interval(low="icc_2_k_low", high="icc_2_k_high", is_bounded=True),
        columns.bounded("Spearman-Brown", "icc_2_k_stepped"),
    ]
    return Table(
        "icc",
        "Inter-rater reliability within blocks",
        icc,
        printed,
        note=note,
        after=conditions.after("Table III"),
    )


def _alpha_summary(alphas: pl.DataFrame) -> str:
    spans = [
        f"{formats.span(part['alpha'])} with ratings taken as {metric} data"
        for (metric,), part in sorted(alphas.partition_by("metric", as_dict=True).items())
    ]
    text = f"Krippendorff's α, which is 1 for perfect agreement and 0 for chance, was {', and '.join(spans)}."
    return text + f" Fleiss's κ was {formats.span(alphas['kappa'])}." * (alphas["kappa"].count() > 0)


def _alpha_table(alphas: pl.DataFrame) -> Table:
    metrics = sorted(alphas["metric"].unique())
    wide = alphas.filter(metric="interval").select("scale", "n_texts", "n_ratings", "^kappa.*$")
    printed = [
        columns.text("Scale", "scale"),
        columns.number("Texts", "n_texts", 0),
        columns.number("Ratings", "n_ratings", 0),
    ]
    for metric in metrics:
        ends = {"conf_low": f"{metric}_low", "conf_high": f"{metric}_high"}
        part = alphas.filter(metric=metric).select("scale", *ends, **{metric: pl.col("alpha")}).rename(ends)
        wide = wide.join(part, on="scale", how="left", maintain_order="left")
        printed += [
            columns.bounded(f"α, {metric}", metric, 3),
            columns.interval("95% CI", *ends.values(), is_bounded=True),  # type: ignore[arg-type]
        ]
    if wide["kappa"].count():
        printed += [
            columns.bounded("Fleiss's κ", "kappa", 3),
            columns.interval(low="kappa_low", high="kappa_high", is_bounded=True),
        ]
    return Table("agreement", "Krippendorff's alpha", alphas, printed, printed=wide)
