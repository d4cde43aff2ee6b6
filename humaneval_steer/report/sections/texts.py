"""The texts themselves."""

from typing import Any

import polars as pl

from humaneval_steer.report import formats
from humaneval_steer.report.blocks import Missing, Paragraph, Section, TextBrowser
from humaneval_steer.report.columns import Row
from humaneval_steer.report.conditions import Conditions
from humaneval_steer.report.data import Data
from humaneval_steer.report.text.measures import TEXT_FEATURES, damage_scorers, failed_scorers

POSITION = 78

_TITLE = "Texts"
_MOST_BYTES = 2_000_000
_BYTES_BESIDE_A_TEXT = 200
_LONGEST_TEXT = 10_000
_FLAGS = {"is_cut_off": "cut off at the length limit", "is_empty": "empty", "is_looping": "looping"}
_NO_TEXTS = (
    "This study holds no texts, so none can be shown. With them, any two conditions of a prompt can be read "
    "side by side here. To add them, load a table with one row per text: a column named text, beside the "
    "columns that name its prompt and condition."
)


def build(data: Data) -> Section | None:
    if not data.has("generations"):
        is_about_texts = data.has_ratings or data.has("score_descriptives") or data.has("win_rates")
        return (
            Section(_TITLE, [Missing(_NO_TEXTS, "humaneval-steer ingest TEXTS")]) if is_about_texts else None
        )
    conditions = Conditions(data)
    frame = _named(data["generations"], conditions)
    size = pl.col("text").str.len_bytes() + _BYTES_BESIDE_A_TEXT
    size += pl.col("prompt").str.len_bytes().fill_null(0) * pl.col("prompt").is_first_distinct()
    shown = frame.filter((size.cum_sum() <= _MOST_BYTES) | (pl.int_range(pl.len()) == 0))
    summary = _summary(data, frame)
    if shown.height < frame.height:
        summary += f" The first {shown.height:,} are shown here. The relation generations has them all."
    return Section(_TITLE, [Paragraph(summary), _browser(data, shown, conditions)])


def _named(texts: pl.DataFrame, conditions: Conditions) -> pl.DataFrame:
    """The texts by prompt, each with the `name` of its condition and its `place` in the menus."""
    has_method = "method" in texts.columns and "method" not in conditions.names
    control = pl.when("is_control").then(pl.col("method") if has_method else pl.lit(None, pl.String))
    style = pl.col("style").cast(pl.String) if "style" in texts.columns else pl.lit("")
    # `tidy` sorts by condition and keeps this order within one. No factor's name starts with underscores.
    texts = texts.sort("stimulus").with_columns(
        pl.col("text").str.head(_LONGEST_TEXT + 1),
        scale=style,
        __control=control.str.replace("_", " ") + " control",
        __is_generated=pl.col("n_tokens").is_not_null()
        | conditions.has_strengths,  # Only a model is steered.
    )
    rows = conditions.tidy(
        texts, "stimulus", "prompt", "text", "scale", "__control", "is_control", "__is_generated"
    )
    group = pl.when(~pl.col("group").is_in(["", formats.NO_VALUE])).then("group")
    dose = pl.when(pl.col("dose").is_not_null()).then(pl.lit(f"{conditions.dose} ") + pl.col("level"))
    name = pl.concat_str(group, "__control", dose, separator=", ", ignore_nulls=True)
    rows = rows.with_columns(name=name.replace("", "all texts"), group=group.fill_null(""))
    rows = rows.sort(pl.col("group").rle_id(), pl.col("__control").fill_null(""), maintain_order=True)
    names = rows["name"].unique(maintain_order=True)
    place = pl.col("name").replace_strict(names, range(names.len()))
    return rows.with_columns(place=place).sort("prompt", nulls_last=True, maintain_order=True)


def _summary(data: Data, frame: pl.DataFrame) -> str:
    summary = f"The study has {formats.count(frame.height, 'text')}, counting each condition's copy."
    if n_generated := frame["__is_generated"].sum():
        summary += (
            f" A model wrote {'them all' if n_generated == frame.height else f'{n_generated:,} of them'}."
        )
    flagged = [
        f"{n:,} {'is' if n == 1 else 'are'} {words}"
        for flag, words in _FLAGS.items()
        if data.has("text_flags") and (n := data["text_flags"][flag].sum())
    ]
    summary += f" Of all texts, {formats.listing(flagged)}." * bool(flagged)
    return summary + " Simulated ratings and scores do not depend on what the texts say." * data.is_simulated


def _browser(data: Data, frame: pl.DataFrame, conditions: Conditions) -> TextBrowser:
    prompts = {prompt: index for index, prompt in enumerate(frame["prompt"].unique(maintain_order=True))}
    menu = frame.unique("place", keep="first").sort("place").to_dicts()
    places = {row["place"]: index for index, row in enumerate(menu)}
    remarks = _remarks(data, frame)
    texts: list[dict[str, Any]] = [
        {
            "prompt": prompts[prompt],
            "condition": places[place],
            "text": formats.shortened(text, _LONGEST_TEXT),
            "remark": " · ".join(["model-written"] * is_generated + remarks.get(stimulus, [])),
        }
        for stimulus, prompt, place, text, is_generated in frame.select(
            "stimulus", "prompt", "place", "text", "__is_generated"
        ).rows()
    ]
    listed = [{"name": row["name"], "group": row["group"] * bool(conditions.dose)} for row in menu]
    return TextBrowser(list(prompts), listed, texts, _start(data, menu, conditions))


def _start(data: Data, menu: list[Row], conditions: Conditions) -> list[int]:
    """Unsteered text against the largest recommended gain, or else a dose's two ends, or the first two."""
    grid = {(row["group"], row["dose"]): index for index, row in enumerate(menu) if not row["is_control"]}
    if not conditions.dose or not any(dose for _, dose in grid):
        return [0, min(1, len(menu) - 1)]
    wanted = [key for key in grid if key[1]]
    wanted = [key for key in reversed(wanted) if key[0] == wanted[0][0]]
    if conditions.has_strengths and data.has("recommendations"):
        best = data["recommendations"].drop_nulls("strength")
        best = best.with_columns(pl.col("strength").alias(conditions.dose), __gain=pl.col("gain").abs())
        best = conditions.tidy(best, "__gain").sort("__gain", descending=True, maintain_order=True)
        wanted = [key for key in best.select("group", "dose").rows() if key in grid] + wanted
    group, _ = second = wanted[0]
    rivals = [key for key in grid if key != second and key[1] is not None] or [second]
    first = min(rivals, key=lambda key: (abs(key[1]), key[0] != group))
    return [grid[first], grid[second]]


def _remarks(data: Data, frame: pl.DataFrame) -> dict[str, list[str]]:
    """For each stimulus, its flags, and its scores on its own style and on quality."""
    remarks: dict[str, list[str]] = {}
    for row in data.rows("text_flags"):
        remarks[row["stimulus"]] = [words for flag, words in _FLAGS.items() if row[flag]]
    for stimulus, scorer, scale, score in _scores(data, frame):
        remarks.setdefault(stimulus, []).append(
            f"{scale} {formats.number(score)} ({scorer.rpartition('/')[2]})"
        )
    return remarks


def _scores(data: Data, frame: pl.DataFrame) -> list[tuple[Any, ...]]:
    if not data.has("scores"):
        return []
    scores = data["scores"].select("stimulus", "scorer", "scale", "score")
    scores = scores.join(frame.select("stimulus", style="scale"), on="stimulus")
    is_quality = pl.col("scale").is_in(data.quality_scales)
    is_quality |= pl.col("scorer").is_in(damage_scorers(data)) & (pl.col("scale") != "diversity")
    is_telling = (pl.col("scale") == pl.col("style")) | is_quality
    is_trusted = ~pl.col("scorer").is_in([TEXT_FEATURES, *failed_scorers(data)])
    return scores.filter(is_telling, is_trusted).sort(is_quality, "scorer", "scale").drop("style").rows()
