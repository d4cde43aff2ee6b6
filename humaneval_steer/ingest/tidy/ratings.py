"""Tidy ratings, long or wide."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from humaneval_steer.errors import Question
from humaneval_steer.guessing import is_bookkeeping, scale_name
from humaneval_steer.ingest import people, sources
from humaneval_steer.ingest.intake import FileReader, Intake, Options
from humaneval_steer.ingest.joined import join, part_at, parts_of
from humaneval_steer.ingest.merging import is_marked_simulated
from humaneval_steer.ingest.responses import Responses, store_responses
from humaneval_steer.ingest.table.cells import Table
from humaneval_steer.ingest.tidy import standing
from humaneval_steer.ingest.tidy.layout import Layout, find_layout, find_rater
from humaneval_steer.ingest.tidy.levels import refuse_respelled, refuse_stray_spellings
from humaneval_steer.ingest.tidy.placing import place_rows
from humaneval_steer.ingest.tidy.reshaping import SLOT
from humaneval_steer.ingest.tidy.shapes import refuse_several_in_a_row
from humaneval_steer.ingest.tidy.unused import account_for
from humaneval_steer.ingest.tidy.wide import find_scales
from humaneval_steer.vocabulary import UNKNOWN_RATERS


@dataclass(frozen=True)
class _Values:
    """Where a file's ratings are: one column with each row's scale beside it, or one column a scale."""

    columns: list[int]
    scale_column: int | None = None

    def melt(self, table: Table, keys: pl.DataFrame) -> pl.DataFrame:
        """One row a rating, with its place in the file."""
        frames = []
        for column in self.columns:
            scale: pl.Expr | pl.Series = pl.lit(scale_name(table.header[column]))
            if self.scale_column is not None:
                scale = read_scales(table, self.scale_column)
            frames.append(
                keys.with_columns(scale=scale, rating=table.ratings(column), row=table.rows, column=column)
            )
        return pl.concat(frames)


def read_scales(table: Table, column: int) -> pl.Series:
    """The scale that each row of a long file names."""
    scales = table.labels(column).str.to_lowercase()
    table.refuse(scales.is_null(), column, "it names no scale. Fill it in, or delete the row.")
    refuse_stray_spellings(table, column, scales)
    return scales


def _load(tables: Sequence[Table], intake: Intake) -> None:
    table, options = _without_imputed(intake, join(tables)), intake.options
    refuse_several_in_a_row(table, options)
    layout = find_layout(table, options.columns, intake.writer.factors(), options.added_factors)
    intake.note(layout.describe(table))
    has_ids = "rater" in layout.roles
    raters = _raters(intake, table, layout.roles["rater"]) if has_ids else _unknown_raters(intake, table)
    if raters.n_unique() == 1:
        intake.step.file = None  # One person's file may be named after them.
    statuses = [layout.roles["status"]] if "status" in layout.roles else []
    stated = standing.read_standing(
        table,
        [c for c in statuses + layout.others if c not in table.find_all(*options.columns.scales)],
        layout.roles.get("rater"),
    )
    if stated.columns:
        intake.note(f"Consent or status: {table.listing(stated.columns)}.")
    layout = replace(layout, others=[c for c in layout.others if c not in stated.columns])
    reasons = {column: "holds no known status" for column in statuses if column not in stated.columns}
    attempts, everyone = (
        standing.consents(stated, raters),
        pl.DataFrame({"row": table.rows, "attempt": raters}),
    )
    if has_ids:
        standing.store_statuses(intake, table, stated, raters)
    is_rejected = (
        standing.rejected_rows(stated, raters) if has_ids else (stated.status == "rejected").fill_null(False)
    )
    if is_rejected.any():
        intake.note(f"Rejected rows, left out: {is_rejected.sum():,}.")
        table, raters = table.filter(~is_rejected), raters.filter(~is_rejected)
        attempts = attempts.filter(pl.col("attempt").is_in(raters.implode()))
    if not len(table):
        raise table.error("all the work in it is rejected, so it holds nothing to analyse.")
    is_screening = pl.repeat(False, len(table), eager=True)
    if "expected" in layout.roles:
        is_screening = table.labels(layout.roles["expected"]).is_not_null()
    if is_screening.all():
        raise table.error(
            "every row has a right answer, which marks a screening passage. If this column is something "
            "else, leave it out with --ignore.",
            column=layout.roles["expected"],
        )
    is_rated = _names_a_text(table, layout, ~is_screening)
    texts, passages = table.filter(is_rated), table.filter(is_screening)
    keys = pl.DataFrame({"attempt": raters.filter(is_rated), "stimulus": place_rows(intake, texts, layout)})
    values, unused = _find_values(intake, texts, layout, keys)
    if len(bare := table.filter(~is_rated & ~is_screening)):
        for column in values.columns:
            problem = "{} is a rating of no text. Fill in the row, or delete it."
            bare.refuse(bare.ratings(column).is_not_null(), column, problem)
    ratings = values.melt(texts, keys.with_row_index())
    if ratings["rating"].is_null().all():
        raise table.error(
            f"{table.listing(values.columns)} holds no ratings. Export the file again with them."
        )
    if n_empty := ratings["rating"].null_count():
        intake.note(f"Empty rating cells: {n_empty:,}.")

    reasons |= unused | dict.fromkeys([] if has_ids else _of_raters(layout), "needs rater ids")
    durations = _durations(intake, table, layout, raters, keys, reasons) if has_ids else None
    presentations = _presentations(texts, layout, keys, reasons) if has_ids else None
    demographics = _demographics(table, layout, raters, reasons) if has_ids else None
    is_guessed = values.scale_column is None and len(values.columns) > 1 and not options.columns.scales
    account_for(intake, texts, layout, ratings, reasons, values.columns if is_guessed else [])
    attempts = attempts.with_columns(participant="attempt" if has_ids else pl.lit(None, pl.String))
    known = store_responses(
        intake,
        table,
        Responses(
            "tidy" if has_ids else UNKNOWN_RATERS,
            attempts if durations is None else attempts.join(durations, on="attempt", how="left"),
            ratings.drop("index"),
            screening=_screening(passages, layout, values, raters.filter(is_screening))
            if len(passages)
            else None,
            presentations=presentations,
            demographics=demographics,
            is_simulated=is_marked_simulated(table),
        ),
    )
    _record(intake, table, ratings, everyone, known)
    intake.note(f"People: {len(attempts):,}." if has_ids else "The raters are not known.")


def _record(
    intake: Intake, table: Table, ratings: pl.DataFrame, everyone: pl.DataFrame, known: pl.DataFrame
) -> None:
    def keyed(frame: pl.DataFrame) -> pl.DataFrame:
        return frame.join(known, on="attempt", maintain_order="left").with_columns(attempt="attempt_id")

    value = pl.col("rating")
    if intake.options.average_repeats:
        value = value.mean().over("attempt", "stimulus", "scale")
    values = keyed(ratings.drop_nulls("rating")).select("row", "attempt", "stimulus", "scale", value=value)
    sources.record(intake, table, values, keyed(everyone).select("row", "attempt"))


def _unknown_raters(intake: Intake, table: Table) -> pl.Series:
    """No two rows are known to be by one person, so each stands for a rater of its own."""
    options = intake.options
    score = table.find("score")
    if score is not None and score not in table.find_all(options.columns.rating, *options.columns.scales):
        problem = (
            "without raters, this name marks automatic scores. Pass --rating score if people gave them, or "
            "else ingest the file without --no-rater."
        )
        raise Question(table.error(problem, column=score), rating=table.header[score])
    digests = pl.Series([part.sha256 for part in parts_of(table)]).gather(part_at(table.rows))
    places = pl.DataFrame({"file": digests, "part": part_at(table.rows)})
    return places.select(pl.format("{} {}", "file", pl.int_range(pl.len()).over("part"))).to_series()


def _of_raters(layout: Layout) -> list[int]:
    return [
        *(c for role, c in layout.roles.items() if role in ("duration", "position")),
        *layout.demographics.values(),
    ]


def _without_imputed(intake: Intake, table: Table) -> Table:
    """A table saved from an analysis marks the ratings that nobody gave. They are filled in afresh."""
    column = table.find("is_imputed")
    if column is None:
        return table
    is_imputed = table.truths(column).fill_null(False)
    intake.note(f"Imputed rows, left out: {is_imputed.sum():,}.")
    if is_imputed.all():
        raise table.error("every row is imputed. Ingest the ratings as they were given.", column=column)
    return table.filter(~is_imputed)


def _names_a_text(table: Table, layout: Layout, among: pl.Series) -> pl.Series:
    """A join to Prolific's export leaves a row with no text for each person who rated nothing."""
    columns = [c for role, c in layout.roles.items() if role in ("stimulus", "prompt", "text")]
    is_named = among & False
    for column in [*columns, *layout.factors.values()]:
        is_named |= among & table.labels(column).is_not_null()
    return is_named if is_named.any() else among


def _raters(intake: Intake, table: Table, column: int) -> pl.Series:
    raters = people.normalise_ids(table.labels(column))
    table.refuse(
        raters.is_null(), column, "{} is not a rater's id. Give each person an id, or delete the row."
    )
    table.refuse(
        raters.str.contains(r"^\d([.,]\d+)?e\+\d+$"),
        column,
        "{} is an id that a spreadsheet turned into a number. Ingest the original export instead.",
    )
    refuse_respelled(table, column, raters, intake.writer.table("stored_identities")["platform_id"].to_list())
    return raters


def _find_values(
    intake: Intake, table: Table, layout: Layout, keys: pl.DataFrame
) -> tuple[_Values, dict[int, str]]:
    """Where the ratings are, and the other columns, each with the reason if it could have been a scale."""
    roles, options = layout.roles, intake.options
    unused = list(layout.others)
    reasons: dict[int, str] = {}
    if "scale" in roles:
        if "rating" not in roles:
            error = table.error(
                f"{table.listing([roles['scale']])} names the scales, but no column holds the ratings. Name "
                f"one of {table.listing(unused)} with --rating, or leave the first out with --ignore."
            )
            numeric = [c for c in unused if table.numeric_share(c) and not is_bookkeeping(table.header[c])]
            raise Question(error, rating=table.header[numeric[-1]]) if numeric else error
        values = _Values([roles["rating"]], roles["scale"])
    elif "rating" in roles and roles["rating"] == table.find(options.columns.rating):
        values = _Values([roles["rating"]])
    else:
        unused = sorted(unused + ([roles["rating"]] if "rating" in roles else []))
        candidates = [column for column in unused if table.header[column] != SLOT]
        scales, reasons = find_scales(intake, table, candidates, keys.rename({"attempt": "rater"}))
        values = _Values(scales)
        if not values.columns:
            raise table.error(
                "no column holds ratings as numbers. Name the column with --rating (and --scale), or the "
                f"columns with --scales. The columns are {table.listing()}."
            )
    unused = [column for column in unused if column not in values.columns]
    if ignored := table.find_all(*options.columns.ignore):
        intake.note(f"Left out by --ignore: {table.listing(ignored)}.")
    stored = intake.writer.table("stored_scales")["scale"].to_list()
    if dropped := [column for column in table.find_all(*stored) if column in unused + ignored]:
        intake.note(f"The stored ratings of {table.listing(dropped)} stay, until their file is replaced.")
    return values, {column: reasons.get(column, "") for column in unused}


def _screening(table: Table, layout: Layout, values: _Values, raters: pl.Series) -> pl.DataFrame:
    column = layout.roles["expected"]
    expected = table.labels(column).str.to_lowercase()
    marks: dict[str, pl.Series] = {
        role: table.labels(layout.roles[role])
        for role in ("stimulus", "prompt", "text")
        if role in layout.roles
    }
    passage = pl.DataFrame({"expected": expected, **marks}).select(
        pl.concat_str(pl.all(), separator=": ", ignore_nulls=True)
    )
    answers = values.melt(
        table, pl.DataFrame({"attempt": raters, "passage": passage.to_series(), "expected": expected})
    )
    scales = answers["scale"].unique(maintain_order=True).to_list()
    table.refuse(
        ~expected.is_in(scales), column, f"{{}} is not one of the scales. Write one of {', '.join(scales)}."
    )
    return answers


def _per_rater(raters: pl.Series, values: pl.Series) -> tuple[pl.DataFrame, pl.Series]:
    """Each rater's first value, and which rows contradict it."""
    frame = pl.DataFrame({"attempt": raters, "value": values})
    differs = frame.select(
        pl.col("value") != pl.col("value").drop_nulls().first().over("attempt")
    ).to_series()
    return frame.drop_nulls().unique("attempt", keep="first", maintain_order=True), differs.fill_null(False)


def _durations(
    intake: Intake,
    table: Table,
    layout: Layout,
    raters: pl.Series,
    keys: pl.DataFrame,
    reasons: dict[int, str],
) -> pl.DataFrame | None:
    if "duration" not in layout.roles:
        return None
    column = layout.roles["duration"]
    seconds = table.numbers(column)
    table.refuse(seconds < 0, column, "{} is not a duration in seconds. Correct it, or leave the cell empty.")
    # Each of a person's files may give the time of its own list.
    first, differs = _per_rater(part_at(table.rows).cast(pl.String) + " " + raters, seconds)
    # One odd row is a slip. More are the times of lists or of texts, even if most people did only one.
    if differs.sum() > 1 or 2 * differs.sum() > len(first):
        reasons[column] = "varies within raters, so it is not their time to finish"
        return None
    table.refuse(
        differs, column, "{} differs from this person's other rows. Correct it, or --ignore the column."
    )
    times = first.group_by(pl.col("attempt").str.replace(r"^\d+ ", "")).agg(
        duration=pl.col("value").unique().sum()
    )
    return _with_earlier_time(intake, times, keys)


def _with_earlier_time(intake: Intake, durations: pl.DataFrame, keys: pl.DataFrame) -> pl.DataFrame:
    """A person's time must cover all their texts, though each file may give only its own list's."""
    writer = intake.writer
    if not writer.value("select count(duration) from stored_attempts"):
        return durations
    ids = people.pseudonyms(writer, "tidy:" + durations["attempt"], "attempt")
    return writer.query(
        """
        with earlier as (
            select given.attempt, count(distinct stored_ratings.stimulus) as n_stored,
                count(distinct here.stimulus) as n_here
            from given join stored_ratings on stored_ratings.attempt = given.id
            left join (select distinct attempt, stimulus from keys) as here
                on here.attempt = given.attempt and here.stimulus = stored_ratings.stimulus
            group by all
        )
        select given.attempt, case
            when n_stored is null or n_here = n_stored or stored.duration is null then given.duration
            when n_here = 0 and given.duration <> stored.duration then given.duration + stored.duration
            else greatest(given.duration, stored.duration) end as duration
        from given
        left join earlier on earlier.attempt = given.attempt
        left join stored_attempts as stored on stored.attempt = given.id
        """,
        given=durations.with_columns(id=ids),
        keys=keys,
    )


def _presentations(
    table: Table, layout: Layout, keys: pl.DataFrame, reasons: dict[int, str]
) -> pl.DataFrame | None:
    column = layout.roles.get("position")
    if column is None:
        return None
    if table.numeric_share(column) == 1:
        shown = keys.with_columns(position=table.numbers(column)).drop_nulls().unique()
        is_order = all(shown.select("attempt", other).is_unique().all() for other in ("position", "stimulus"))
        if is_order and (shown["position"] % 1 == 0).all() and (shown["position"].abs() < 1e9).all():
            return shown
    reasons[column] = "not one running order for each rater"
    return None


def _demographics(
    table: Table, layout: Layout, raters: pl.Series, reasons: dict[int, str]
) -> pl.DataFrame | None:
    frames = []
    for field, column in layout.demographics.items():
        first, differs = _per_rater(raters, people.read_demographic(table, column))
        if differs.any():
            reasons[column] = "varies within raters, so it does not describe them"
        else:
            frames.append(first.with_columns(field=pl.lit(field)))
    return pl.concat(frames) if frames else None


def _recognises(table: Table, options: Options) -> bool:
    if options.no_rater and table.find("scorer") is None:
        return True
    return find_rater(table, options.columns) is not None


READER = FileReader("tidy ratings", _recognises, _load)
