"""What every layout of votes has in common: the prompt, the voter, and the way into the warehouse."""

import hashlib
import shlex
from collections.abc import Iterable, Sequence

import polars as pl

from humaneval_steer.errors import Question
from humaneval_steer.guessing import describes_a_person, describes_a_rating, unify
from humaneval_steer.ingest import people
from humaneval_steer.ingest.intake import ColumnNames, Intake
from humaneval_steer.ingest.merging import claim_origin, is_marked_simulated
from humaneval_steer.ingest.preferences.sides import Side
from humaneval_steer.ingest.preferences.voters import find_rater, read_voters, source_column
from humaneval_steer.ingest.preferences.votes import HUMAN, merge_votes
from humaneval_steer.ingest.responses import Responses, refuse_mixture, store_responses
from humaneval_steer.ingest.table.cells import Table
from humaneval_steer.ingest.tidy import standing
from humaneval_steer.vocabulary import USUAL_NAMES

_PROMPT_NAMES = (
    *USUAL_NAMES["prompt"],
    *("question_id", "instruction", "instruction_id", "query_id", "query", "context_id", "context"),
    *("doc_id", "segment_id", "item_id", "item", "example_id"),
)
_ITEM_NAMES = ("turn", "sample")
_PLATFORM = "tidy"
_FEWEST_PROMPTS = 3  # Two values more likely mark a wave or an order.


def read_ballots(intake: Intake, table: Table) -> pl.DataFrame:
    """One row per row of the table: `line`, `row`, `source`, `participant`, `prompt`, `item` and `scale`."""
    names, unknown = intake.options.columns, pl.lit(None, pl.String)
    prompt, scale = _find_prompt(table, names), _find_scale(table, names)
    ballots = read_voters(intake, table).with_columns(
        line=pl.int_range(len(table)), row=table.rows, prompt=unknown, scale=unknown, item=unknown
    )
    if prompt is not None and table.labels(prompt).count():
        stored = intake.writer.query("select distinct prompt from stored_stimuli where prompt is not null")
        ballots = ballots.with_columns(prompt=unify(table.labels(prompt), stored["prompt"].to_list()))
        table.refuse(
            ballots["prompt"].is_null(), prompt, "it names no prompt. Fill it in, or delete the row."
        )
    else:
        intake.note(
            "No column names the prompt, so each pair of texts counts as a prompt, or without texts each "
            "vote. See --prompt."
        )
    if scale is not None:
        ballots = ballots.with_columns(scale=table.labels(scale).str.to_lowercase())
        table.refuse(ballots["scale"].is_null(), scale, "it names no scale. Fill it in, or delete the row.")
    if columns := _item_columns(table):
        marks = pl.concat_str([table.labels(column).fill_null("") for column in columns], separator="\n")
        ballots = ballots.with_columns(item=_digests(pl.select(marks).to_series()))
    return ballots


def describe(intake: Intake, table: Table, sides: Sequence[Side], answers: Iterable[int]) -> None:
    """Say which column played which part, and ask about one that may be the prompt."""
    names = intake.options.columns
    parts: dict[str, Sequence[int | None]] = {
        "sides": [column for side in sides for column in side.factors.values()],
        "texts": [side.text for side in sides],
        "answers": list(answers),
        "voter": [source_column(table), find_rater(table, names)],
        "prompt": [_find_prompt(table, names)],
        "scale": [_find_scale(table, names)],
    }
    found = {part: sorted({c for c in columns if c is not None}) for part, columns in parts.items()}
    told = [f"{part} = {', '.join(table.header[c] for c in own)}" for part, own in found.items() if own]
    intake.note(f"Columns: {'; '.join(told)}.")
    used = {*(c for own in found.values() for c in own), *_item_columns(table), table.find("simulated")}
    used.update(_standing(table, intake.options.columns).columns)
    if unused := [c for c, heading in enumerate(table.header) if heading and c not in used]:
        if not found["prompt"]:
            _ask_for_prompt(table, unused, find_rater(table, names))
        intake.note(f"Not used: {table.listing(unused)}.")


def _ask_for_prompt(table: Table, unused: Sequence[int], rater: int | None) -> None:
    """Votes on one prompt are alike, so taking each for a new prompt finds differences that are not there."""
    suspects = []
    for column in unused:
        heading, labels = table.header[column], table.labels(column)
        n_values = labels.drop_nulls().n_unique()
        if describes_a_rating(heading) or describes_a_person(heading):
            continue
        if rater is not None:  # What follows from the voter is already in their cluster.
            voters = pl.DataFrame({"voter": table.labels(rater), "value": labels}).drop_nulls().unique()
            if len(voters) and voters["voter"].is_unique().all() and labels.count() > len(voters):
                continue
        if _FEWEST_PROMPTS <= n_values <= labels.count() / 2:
            suspects.append((n_values, column))
    if suspects:
        column = max(suspects)[1]
        heading = shlex.quote(table.header[column])
        problem = (
            "no column is known to name the prompt, and several votes share each value of this one. Pass "
            f"--prompt {heading} if it tells prompts apart, or --ignore {heading} if it does not matter."
        )
        raise Question(table.error(problem, column=column), prompt=table.header[column])


def store_ballots(intake: Intake, table: Table, votes: pl.DataFrame) -> None:
    """Store pairs of `read_sides`' rows, as `first_` and `second_` columns, beside their ballots' columns."""
    texts = pl.col("first_text", "second_text")
    wording = pl.concat_str("item", pl.min_horizontal(texts), pl.max_horizontal(texts), ignore_nulls=True)
    visits = _PLATFORM + ":" + votes["participant"]
    votes = votes.with_columns(
        attempt=people.pseudonyms(intake.writer, visits, "attempt"),
        item=_digests(votes.select(wording.replace("", None)).to_series()),
        first_length=pl.col("first_text").str.len_chars(),
        second_length=pl.col("second_text").str.len_chars(),
    )
    if "screen" in votes.columns:  # It is spelt with the voter's id.
        votes = votes.with_columns(screen=people.pseudonyms(intake.writer, votes["screen"], "attempt"))
    is_anonymous = (pl.col("source") == HUMAN) & pl.col("attempt").is_null()
    is_loose = is_anonymous | (pl.col("prompt").is_null() & pl.col("item").is_null())
    votes = votes.with_columns(batch=pl.when(is_loose).then(pl.lit(_batch(votes.filter(is_loose)))))
    if (votes["source"] == HUMAN).any():
        refuse_mixture(intake, table, "votes")
        claim_origin(intake, table, is_marked_simulated(table))
    votes = _with_people_stored(intake, table, votes)
    sources = votes.group_by("source").agg(
        pl.len(), pl.col("attempt").drop_nulls().n_unique(), pl.col("scale").unique().sort().str.join(", ")
    )
    for source, n_votes, n_people, scales in sources.sort("source").rows():
        who = f"People: {n_people or 'not named'}." if source == HUMAN else "It is a model judge."
        intake.note(f"Source {source}: {n_votes:,} votes on {scales}. {who}")
    merge_votes(intake, table, votes)


def _with_people_stored(intake: Intake, table: Table, votes: pl.DataFrame) -> pl.DataFrame:
    """Store who voted, with their consent and status. Returns the votes that may be kept."""
    stated = _standing(table, intake.options.columns)
    rows = pl.DataFrame({"row": table.rows, "consent": stated.consent, "status": stated.status})
    rows = rows.join(votes.select("row", "participant").unique("row"), on="row", maintain_order="left")
    is_named = rows["participant"].is_not_null()
    # Unnamed people can't be excluded later, so their refused or rejected rows are never stored.
    is_void = rows.select(~pl.col("consent") | (pl.col("status") == "rejected")).to_series().fill_null(False)
    void = rows.filter(is_void & ~is_named)["row"]
    if is_named.any():
        named = rows.filter(is_named)
        own, raters = (
            standing.Standing(stated.columns, named["consent"], named["status"]),
            named["participant"],
        )
        void = pl.concat([void, named.filter(standing.rejected_rows(own, raters))["row"]])
        attempts = standing.consents(own, raters).with_columns(participant="attempt")
        if len(attempts) == 1:
            intake.step.file = None  # One person's file may be named after them.
        responses = Responses(_PLATFORM, attempts, is_simulated=is_marked_simulated(table))
        kept = store_responses(intake, table, responses)["attempt_id"].to_list()
        standing.store_statuses(intake, table.filter(table.rows.is_in(named["row"].implode())), own, raters)
        votes = votes.filter(pl.col("attempt").is_null() | pl.col("attempt").is_in(kept))
    if len(void):
        intake.note(f"Rows of rejected work or without consent, left out: {len(void):,}.")
    return votes.remove(pl.col("row").is_in(void.implode()))


def _standing(table: Table, names: ColumnNames) -> standing.Standing:
    spoken_for = table.find_all(*names.ignore, *names.winner)
    columns = [c for c, heading in enumerate(table.header) if heading and heading not in table.given]
    return standing.read_standing(
        table, [c for c in columns if c not in spoken_for], find_rater(table, names)
    )


def _digests(values: pl.Series) -> pl.Series:
    return people.map_distinct(values, lambda value: hashlib.sha256(value.encode()).hexdigest()[:14])


def _batch(votes: pl.DataFrame) -> str:
    """Without a voter or a prompt, equal rows in two files may be two votes. So they go by their file's."""
    content = votes.select("source", "attempt", "first_stimulus", "second_stimulus").unique().sort(pl.all())
    tally = votes.group_by("first_stimulus", "second_stimulus", "scale", "outcome").len().sort(pl.all())
    return hashlib.sha256((content.write_csv() + tally.write_csv()).encode()).hexdigest()[:14]


def _find_prompt(table: Table, names: ColumnNames) -> int | None:
    return table.find(*filter(None, [names.prompt]), *_PROMPT_NAMES)


def _find_scale(table: Table, names: ColumnNames) -> int | None:
    return table.find(*filter(None, [names.scale]), *USUAL_NAMES["scale"], "aspect")


def _item_columns(table: Table) -> list[int]:
    """What tells apart pairs of texts with one prompt. In an annotation tool, that is the task's input."""
    return table.find_all(*_ITEM_NAMES, *sorted(table.given))
