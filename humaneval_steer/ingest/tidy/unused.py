"""Why each column is not used. One that may tell texts, prompts or conditions apart is a question."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from humaneval_steer.errors import Question
from humaneval_steer.guessing import describes_a_person, describes_a_rating, heading_words, names_a_factor
from humaneval_steer.ingest import people
from humaneval_steer.ingest.intake import Intake
from humaneval_steer.ingest.table.cells import Table
from humaneval_steer.ingest.tidy.layout import OUTPUT_NAMES, Layout
from humaneval_steer.ingest.tidy.reshaping import SLOT
from humaneval_steer.ingest.tidy.shapes import MOST_LEVELS
from humaneval_steer.vocabulary import LIKELY_FACTORS, QUALITY_SCALES, name_key

_FEW_LEVELS = 12
_SAMPLE_NAMES = ("sample", "sample_id", "seed", "replicate", "generation_id", "output_id", *OUTPUT_NAMES)
# These words only choose which remedy comes first.
_HINTS = {
    "scale": re.compile(r"aspect|criteri|attribute|metric"),
    "within": re.compile(r"dataset|data_set|corpus|domain|topic|task|split|doc|source|genre"),
    "prompt": re.compile(r"(^|_)(id|idx|index|no|nr|number|doc|question|source|src|input|original|mr)$"),
    "ignore": re.compile(r"(^|_)(list|block|batch|wave|group|session|arm|page|round|check|passed)(_|$)"),
}


@dataclass(frozen=True)
class _Column:
    """An unused column beside the ratings."""

    position: int
    heading: str
    rows: pl.DataFrame
    """rater, text, prompt, condition, scale, rating and this column's `value`, where it has one."""
    is_filled: bool

    def n(self, *names: str) -> int:
        return self.rows.n_unique(list(names))

    def varies_within(self, *names: str) -> bool:
        return self.n(*names, "value") > self.n(*names)

    def hints(self, remedy: str) -> bool:
        if remedy == "factors":
            return names_a_factor(self.heading) and self.n("value") <= MOST_LEVELS
        return bool(_HINTS[remedy].search(heading_words(self.heading)))

    @cached_property
    def has_few_levels(self) -> bool:
        return self.n("value") <= _FEW_LEVELS and 2 * self.n("value") <= len(self.rows) / max(
            self.n("scale"), 1
        )

    @cached_property
    def parts_repeats(self) -> bool:
        """Whether it tells apart most of what would be one rater's ratings of one text."""
        n_once, n_parted = self.n("rater", "text", "scale"), self.n("rater", "text", "scale", "value")
        return n_parted >= 1.25 * n_once and not describes_a_rating(self.heading)

    @cached_property
    def numbers_texts(self) -> bool:
        """Whether its numbers part all repeats, and recur with other raters or conditions as ids do."""
        is_crossed = self.n("rater", "value", "condition") >= 1.5 * self.n("rater", "value")
        is_key = self.n("rater", "text", "scale", "value") >= 0.95 * len(self.rows)
        return self.is_filled and self.parts_repeats and is_key and (self.is_shared or is_crossed)

    @cached_property
    def is_shared(self) -> bool:
        """Whether people mostly meet a value of it that others meet with the same text."""
        return self.n("text", "value", "rater") >= 1.5 * self.n("text", "value")

    @cached_property
    def recurs(self) -> bool:
        """Whether it has many values, which several people meet, as an id or a wording does."""
        return not self.has_few_levels and self.n("value", "rater") >= 1.5 * self.n("value")

    @cached_property
    def is_wording(self) -> bool:
        return not self.has_few_levels and 2 * (self.rows["value"].str.len_chars() > 30).sum() > len(
            self.rows
        )

    @cached_property
    def parts_ratings(self) -> bool:
        """Whether a text's ratings agree far better within its values than between them, by an F test."""
        centred = pl.col("rating") - pl.col("rating").mean().over("rater", "scale")
        is_lone = self.n("rater", "text") == self.n("rater")
        rows = self.rows.with_columns(y="rating" if is_lone else centred)
        pooled, parted = (
            rows.select(((pl.col("y") - pl.col("y").mean().over(*keys)) ** 2).sum()).item()
            for keys in (["text", "scale"], ["text", "scale", "value"])
        )
        n_parts = self.n("text", "scale", "value")
        df1, df2 = n_parts - self.n("text", "scale"), len(rows) - n_parts
        if not (df1 and df2 and pooled > 1e-9):
            return False
        from scipy import special  # Slow to import, and few files come this far.

        statistic = (pooled - parted) / df1 / max(parted / df2, 1e-12)
        return bool(statistic > 2 and special.fdtrc(df1, df2, statistic) < 0.001)


def account_for(
    intake: Intake,
    table: Table,
    layout: Layout,
    ratings: pl.DataFrame,
    reasons: Mapping[int, str],
    doubtful: Sequence[int] = (),
) -> None:
    """Say why each column is left out, or ask.

    `ratings` has `attempt`, `stimulus`, `scale`, `rating`, `column`, and the `index` of its row in `table`.
    `reasons` has every unused column, with what is known of it so far. `doubtful` were guessed to be scales.
    """
    if not reasons and not doubtful and "language" not in layout.demographics:
        return
    texts = intake.writer.query("select stimulus, prompt, condition_id as condition from stored_stimuli")
    rated = ratings.drop_nulls("rating").join(texts, on="stimulus").rename({"attempt": "rater"})
    rated = rated.with_columns(pl.col("stimulus").alias("text"))

    def beside(column: int) -> _Column:
        rows = rated.filter(pl.col("column") != column)
        filled = rows.with_columns(value=table.labels(column).gather(rows["index"])).drop_nulls("value")
        return _Column(column, table.header[column] or "", filled, len(filled) >= 0.5 * len(rows) > 0)

    columns = [beside(column) for column in reasons]
    told = {each.position: _reason(each, table, layout) for each in columns}
    suspects = [each for each in columns if told[each.position] is None]
    if len(rated) >= 1.5 * rated.select("rater", "text", "scale").hash_rows().n_unique():
        # Numbered prompts or datasets pass for a scale, but they recur as no ratings do.
        suspects += [each for each in map(beside, doubtful) if each.numbers_texts][:1]
    if (column := layout.demographics.get("language")) is not None and beside(column).parts_ratings:
        suspects.append(beside(column))
    if suspects:
        raise _question(table, layout, suspects)
    _refuse_change_between_files(intake, table, layout, columns, rated)
    groups: dict[str, list[int]] = {}
    for column, reason in told.items():
        groups.setdefault(reasons[column] or reason or "", []).append(column)
    if groups:
        intake.note(f"Not used: {'; '.join(f'{table.listing(c)} ({why})' for why, c in groups.items())}.")


def _reason(column: _Column, table: Table, layout: Layout) -> str | None:
    """Why leaving it out merges nothing. None if it may."""
    heading, n_values = column.heading, column.n("value")
    if n_values < 2:
        return "the same in every row" if n_values else "empty"
    if not heading or heading == SLOT:
        return "numbers the columns that were stacked" if heading else "has no heading"
    is_design = column.has_few_levels and column.is_filled and not describes_a_rating(heading)
    if not column.varies_within("text"):
        # Texts with ids of their own are not merged, but their conditions or prompts may be.
        is_crossed = "prompt" in layout.roles and column.n("prompt", "condition", "value") >= 1.5 * column.n(
            "prompt", "condition"
        )
        is_label = not table.numeric_share(column.position) or column.hints("factors")
        return None if is_design and is_crossed and is_label else "describes the texts"
    has_ids = bool({"stimulus", "text"} & layout.roles.keys())
    # Numbers that vary within raters are mostly further answers, which agree with the ratings.
    is_answer = bool(table.numeric_share(column.position)) or table.is_yes_no(column.position)
    is_answer = is_answer and not any(map(column.hints, ("factors", "within", "prompt")))
    is_sample = not has_ids and column.position in table.find_all(*_SAMPLE_NAMES)
    if is_sample or (column.numbers_texts if is_answer else column.parts_repeats):
        return None
    if not column.varies_within("rater") and column.n("rater", "text") > column.n("rater"):
        is_personal = has_ids or describes_a_person(heading) or not is_design
        is_shared = n_values < column.n("rater")
        return None if is_shared and (not is_personal or column.parts_ratings) else "describes the raters"
    if column.is_filled and not is_answer and not describes_a_rating(heading):
        is_label = "prompt" not in layout.roles and not table.numeric_share(column.position)
        is_id = column.recurs or column.is_wording or is_label
        if (not has_ids and (is_id or is_design) and not describes_a_person(heading)) or column.parts_ratings:
            return None
    return "describes single ratings"


def _answer(column: _Column, table: Table, layout: Layout) -> tuple[str, Any]:
    """The likeliest part for a column."""
    heading, roles = column.heading, layout.roles
    factors = ("factors", [*(table.header[c] for c in layout.factors.values()), heading])
    names_scales = column.rows["value"].str.to_lowercase().is_in(QUALITY_SCALES).any()
    if "scale" not in roles and column.parts_repeats and (column.hints("scale") or names_scales):
        return "scale", heading
    if column.position in table.find_all(*_SAMPLE_NAMES) and "stimulus" not in roles:
        return "stimulus", heading
    if column.hints("factors"):
        return factors
    # Raters' own words differ within nearly every text, and the model's within few.
    is_output = column.is_wording and (column.recurs or column.n("text", "value") < 1.5 * column.n("text"))
    is_id = column.numbers_texts or column.recurs or is_output
    if column.hints("ignore"):
        return "ignore", [heading]
    if "prompt" in roles and column.hints("within"):
        return "prompt", f"{heading},{table.header[roles['prompt']]}"
    if not {"prompt", "stimulus"} & roles.keys() and (
        is_id or column.is_wording or (column.hints("prompt") and column.is_shared)
    ):
        is_crossed = not layout.factors or column.n("value", "condition") > column.n("value")
        return "prompt" if is_crossed else "stimulus", heading
    is_own = is_output or column.n("value", "condition") < 1.5 * column.n("value")
    if is_id and is_own and not column.has_few_levels and "stimulus" not in roles:
        return "stimulus", heading
    is_crossed = column.n("text", "value") >= 0.8 * column.n("text") * column.n("value")
    is_factor = column.has_few_levels and (column.numbers_texts or (is_crossed and column.parts_ratings))
    return factors if is_factor or not column.varies_within("text") else ("ignore", [heading])


def _question(table: Table, layout: Layout, suspects: list[_Column]) -> Question:
    order = ["scale", "prompt", "factors", "stimulus", "ignore"]
    answers = [(each, *_answer(each, table, layout)) for each in suspects]
    column, flag, value = min(
        answers,
        key=lambda a: (order.index(a[1]), not a[0].hints(a[1]) if a[1] in order[1:3] else -a[0].n("value")),
    )
    heading, prompt = column.heading, layout.roles.get("prompt")
    remedies = {
        "prompt": (
            heading if prompt is None else f"{heading},{table.header[prompt]}",
            "it tells prompts apart",
        ),
        "factors": (
            ",".join([*(table.header[c] for c in layout.factors.values()), heading]),
            "it is a factor",
        ),
        "stimulus": (heading, "it names the texts"),
        "ignore": (heading, "it does not matter"),
    }
    if "stimulus" in layout.roles:
        del remedies["stimulus"]
    remedies = {flag: remedies.get(flag, (heading, "it names what was rated"))} | remedies
    *first, last = (f"--{name} {shlex.quote(given)} if {why}" for name, (given, why) in remedies.items())
    within = "one text" if column.varies_within("text") else "one prompt and condition"
    problem = f"it varies within what would count as {within}. Pass {', '.join(first)}, or {last}."
    if flag == "ignore" and len(suspects) > 1:
        value = [each.heading for each in suspects]
        problem += f" The same goes for {table.listing([c.position for c in suspects if c is not column])}."
    return Question(table.error(problem, column=column.position), **{flag: value})


def _refuse_change_between_files(
    intake: Intake, table: Table, layout: Layout, columns: list[_Column], rated: pl.DataFrame
) -> None:
    """With one file a model, no file shows that `model` varies, and their texts would be taken as one."""
    constant = [each for each in columns if each.n("value") == 1]
    earlier = intake.recall("constants") if constant else []
    for column in constant:
        heading, level = column.heading, column.rows["value"][0].lower()
        name, is_likely = name_key(heading), column.position in table.find_all(*LIKELY_FACTORS)
        if not is_likely:
            # In one person's file, a constant may be their name.
            is_hinted = column.hints("factors") or column.hints("within")
            is_plain = describes_a_rating(heading) or describes_a_person(heading) or column.hints("ignore")
            if is_plain or not (is_hinted or column.n("rater") > 1):
                continue
            level = people.pseudonyms(intake.writer, pl.Series([level]), "file")[0]
        if any(each.get(name, level) != level for each in earlier) and (
            is_likely or _is_rated(intake, rated)
        ):
            named = [table.header[c] for c in [*layout.factors.values(), column.position]]
            problem = (
                "it has another value in an earlier file, so it may be a factor. If so, ingest all the files "
                f"together with --replace and --factors {shlex.quote(','.join(named))}. Pass --ignore "
                f"{shlex.quote(heading)} to pool over it."
            )
            raise Question(table.error(problem, column=column.position), factors=named)
        intake.step.details.setdefault("constants", {})[name] = level


def _is_rated(intake: Intake, rated: pl.DataFrame) -> bool:
    query = "select exists (from given semi join stored_ratings using (stimulus))"
    return bool(intake.writer.query(query, given=rated.select("stimulus").unique()).item())
