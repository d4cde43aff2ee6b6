"""The triplet report's part on alignment: r² with people, its noise ceiling, the maps and the full matrix."""

import polars as pl

from humaneval_steer.report import columns, formats
from humaneval_steer.report.blocks import Block, Details, Figure, Finding, Heading, Missing, Paragraph, Table
from humaneval_steer.report.charts.triplets import maps as triplet_maps
from humaneval_steer.report.charts.triplets import panels
from humaneval_steer.report.data import Data
from humaneval_steer.report.sections.triplets._accuracy import WHO, full_label, in_order, reference, row_label

_YARDSTICKS = {
    "ceiling": "Noise ceiling",
    "split_half": "Split-half agreement between people",
    "ground_truth": "A ground-truth judge",
    "other_dimension": "People on another dimension",
}
_MEANINGS = {
    "ceiling": "the r² that a judge with people's own view and no noise would reach",
    "split_half": "the r² between two random halves of the people, from which the noise ceiling is estimated",
    "ground_truth": "the r² of a judge who answers the same triplets by the items' true values",
    "other_dimension": "the r² of people's own embedding for another dimension",
}
_SENTENCES = {
    "ceiling": " The noise ceiling, which a noiseless copy of people's view would reach, is {}.",
    "ground_truth": " A judge who knows the items' true values reaches {}.",
    "other_dimension": " People's own embedding for {other_dimension} reaches {}.",
}
_R2 = (
    "The Procrustes r² is the proportion of one embedding's variance that another reproduces, once it is "
    "shifted, rotated, reflected and scaled to fit. It is 1 where the two have the same shape."
)
_MOST_COLOURS = 6


def blocks(data: Data) -> list[Block]:
    parts: list[Block] = [Heading("Alignment with people")]
    if data.has("triplet_alignment"):
        parts += _alignment(data)
    elif data["embeddings"].filter(source=reference(data)).is_empty():
        parts.append(
            Missing(
                f"Alignment needs people's judgments or their embedding, as the source “{reference(data)}”.",
                "humaneval-steer ingest FILE --dimension NAME",
            )
        )
    else:
        parts.append(
            Missing("Alignment needs another source's judgments of these items.", "humaneval-steer judge")
        )
    return parts + _yardstick_table(data) + _differences(data) + _maps(data) + _matrix(data)


def findings(data: Data) -> list[Finding]:
    if not data.has("triplet_alignment"):
        # Among a model's conditions the closest pair is no finding: they share the model's quirks.
        return [] if data.has("judge_recipes") else _closest_pair(data)
    found, noise = [], _noise(data)
    ranked = data["triplet_alignment"].with_columns(
        label=row_label("reference"),
        # The best of several would pass an unadjusted test too easily.
        is_shown=(pl.col("p_value") * pl.len().over("reference") < 0.05)
        & ~full_label().is_in(noise)
        & ~pl.format("{} ({})", pl.lit(reference(data)), "reference").is_in(noise),
    )
    for group in ranked.sort("reference", ~pl.col("is_shown"), -pl.col("r2"), "source").partition_by(
        "reference"
    ):
        best = group.row(0, named=True)
        ends = formats.interval(best["conf_low"], best["conf_high"], is_bounded=True)
        size = f"{formats.bounded(best['r2'])}, 95% CI {ends}, on {best['n_items']:,} items."
        size += f" Shuffled items give {formats.bounded(best['chance_r2'])}."
        for row in _yardsticks(data).filter(reference=best["reference"]).to_dicts():
            size += _SENTENCES.get(row["yardstick"], "").format(formats.bounded(row["r2"]), **row)
        asked = "" if best["reference"] == "neutral" else f" for {best['reference']}"
        if best["is_shown"]:
            claim = (
                f"The embedding of “{best['label']}” reproduces {formats.percent(best['r2'])} of the "
                f"variance in people's embedding{asked}."
            )
            rank = f" This source is the closest of {len(group)}, though its lead may be due to chance."
            found.append(Finding(claim, f"That share is the Procrustes r², {size}" + rank * (len(group) > 1)))
        else:
            claim = f"No source was shown to align with people{asked}."
            evidence = (
                f"The closest was “{best['label']}”. The share of the variance in people's embedding that "
                f"it reproduces, the Procrustes r², was {size}"
            )
            if best["p_value"] * len(group) < 0.05:
                evidence += " One of the two embeddings does not beat chance on held-out judgments."
            found.append(Finding(claim, evidence, "inconclusive"))
    return found


def _noise(data: Data) -> list[str]:
    """The embeddings that predict nothing. Their layout is noise, or a bias for one position."""
    fits = data["embedding_fits"].filter(~pl.col("beats_chance").fill_null(False))
    return fits.select(full_label()).to_series().to_list()


def _closest_pair(data: Data) -> list[Finding]:
    if not data.has("procrustes"):
        return []
    pairs = data["procrustes"].with_columns(a=full_label("_a"), b=full_label("_b"))
    if (pairs := pairs.filter(~pl.any_horizontal(pl.col("a", "b").is_in(_noise(data))))).is_empty():
        return []
    best = pairs.sort(-pl.col("r2"), "a").row(0, named=True)
    share = formats.percent(best["r2"])
    claim = f"The embeddings of “{best['a']}” and “{best['b']}” share {share} of their variance."
    evidence = (
        "This is the Procrustes r², after one is rotated and scaled to fit the other, on "
        f"{best['n_items']:,} items. Shuffled items give {formats.percent(best['chance_r2'])}."
    )
    if len(pairs) > 2:
        evidence += " Of the embeddings that beat chance, no two are more alike."
    is_shown = best["p_value"] * len(pairs) / 2 < 0.05 or best["p_value"] < 0.001
    return [Finding(claim, evidence, "result" if is_shown else "inconclusive")]


def _yardsticks(data: Data) -> pl.DataFrame:
    frame = data["alignment_yardsticks"].sort("reference", "yardstick", "other_dimension")
    return frame.with_columns(name=pl.col("yardstick").replace(_YARDSTICKS))


def _alignment(data: Data) -> list[Block]:
    frame = in_order(data, data["triplet_alignment"], "reference")
    points = frame.select(
        "conf_low",
        "conf_high",
        panel="reference",
        label=row_label("reference"),
        series=pl.lit("r²"),
        value="r2",
    )
    chance = frame.group_by(panel="reference", maintain_order=True).agg(
        yardstick=pl.lit("Chance"), value=pl.median("chance_r2")
    )
    drawn = _yardsticks(data).filter(pl.col("yardstick") != "split_half")
    rules = pl.concat([chance, drawn.select(panel="reference", yardstick="name", value="r2")])
    table = Table(
        "triplet_alignment",
        "Alignment with people",
        frame,
        [
            *WHO,
            columns.text("People's dimension", "reference"),
            columns.number("Items", "n_items", 0),
            columns.bounded("r²", "r2"),
            columns.interval(is_bounded=True),
            columns.p_value(),
        ],
        note="The p values come from a permutation test over items, and are not adjusted.",
    )
    return [
        Paragraph(
            f"{_R2} Chance is the mean r² with the items' names shuffled."
            + " People's judgments are noisy, so read r² against the reference values below, not against 1."
            * data.has("alignment_yardsticks")
        ),
        Figure(
            "triplet_alignment_chart",
            "Alignment with people's embeddings",
            panels.dot_panels(points, rules, "Procrustes r²"),
            note="The bars are 95% bootstrap confidence intervals, and the lines are reference values.",
        ),
        Details("The alignments as a table", [table]),
    ]


def _yardstick_table(data: Data) -> list[Block]:
    if not data.has("alignment_yardsticks"):
        return []
    printed = [
        columns.text("People's dimension", "reference"),
        columns.text("Reference value", "name"),
        columns.bounded("r²", "r2"),
        columns.Column("Meaning", lambda row: formats.heading(_MEANINGS[row["yardstick"]]), False),
    ]
    return [Table("alignment_yardsticks", "Reference values for r²", _yardsticks(data), printed)]


def _differences(data: Data) -> list[Block]:
    if not data.has("alignment_differences"):
        return []
    frame = data["alignment_differences"].sort(
        "reference_a", "reference_b", "source_a", "source_b", "dimension_a"
    )
    is_one_reference = pl.col("reference_a") == pl.col("reference_b")
    against = (
        pl.when(is_one_reference)
        .then("reference_a")
        .otherwise(pl.format("{} − {}", "reference_a", "reference_b"))
    )
    table = Table(
        "alignment_differences",
        "Differences in alignment",
        frame,
        [
            columns.text("A", "a"),
            columns.text("B", "b"),
            columns.text("People's dimension", "against"),
            columns.number("r² of A minus r² of B", "estimate", signed=True),
            columns.interval(),
        ],
        printed=frame.with_columns(a=full_label("_a"), b=full_label("_b"), against=against),
        note="The bootstrap intervals are not adjusted for the number of comparisons.",
    )
    return [Details("Differences between the sources", [table], is_printed=False)]


def _matrix(data: Data) -> list[Block]:
    if not data.has("procrustes"):
        return []
    pairs = data["procrustes"].sort("dimension_a", pl.col("source_a") != reference(data), "source_a")
    printed = pl.Series([formats.bounded(r2) for r2 in pairs["r2"]])
    cells = pairs.select("r2", "p_value", row=full_label("_a"), column=full_label("_b"), printed=printed)
    chart = panels.procrustes_matrix(cells, cells["row"].unique(maintain_order=True).to_list())
    note = (
        "Two sources that answer by position, or avoid the same few names, are alike for that reason alone."
    )
    figure = Figure("procrustes", "Procrustes r² between all embeddings", chart, note=note)
    return [
        Heading("All embeddings compared"),
        *[Paragraph(_R2)] * (not data.has("triplet_alignment")),
        figure,
    ]


def _maps(data: Data) -> list[Block]:
    if not data.has("embedding_maps"):
        return []
    category_of = _categories(data)
    maps = in_order(data, data["embedding_maps"], "item").with_columns(
        panel="source",
        category=pl.col("item").replace_strict(category_of, default="not known", return_dtype=pl.String),
        target=pl.format("{} ({})", "onto_source", "onto_dimension"),
    )
    categories = sorted(set(maps["category"]), key=lambda name: (name == "not known", name))
    figures: list[Block] = [Heading("Maps")]
    by_dimension = maps.sort("dimension", maintain_order=True).partition_by("dimension")
    for number, points in enumerate(by_dimension, 1):
        note = "Items that were judged alike lie close. Only the first two dimensions are drawn."
        if (points["target"] != points.select(full_label()).to_series()).any():
            note += f" The maps are rotated to match {formats.listing(points['target'].unique().sort())}."
        figures.append(
            Figure(
                f"embedding_map_{number}",
                f"Embeddings: {points['dimension'][0]}",
                triplet_maps.embedding_maps(points["panel", "item", "x", "y", "category"], categories),
                note=f"{note} Point at an item that has no label to read its name.",
            )
        )
    return figures


def _categories(data: Data) -> dict[str, str]:
    """Each item's category on the first categorical dimension, if there are few enough to colour by."""
    if not data.has("item_values"):
        return {}
    first = data["item_values"].drop_nulls("category").filter(pl.col("position") == pl.min("position"))
    return dict(first["item", "category"].rows()) if first["category"].n_unique() <= _MOST_COLOURS else {}
