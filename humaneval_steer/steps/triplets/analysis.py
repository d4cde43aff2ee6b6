"""Filling the triplet study's result tables."""

import polars as pl

from humaneval_steer.progress import progress, say
from humaneval_steer.stats.notes import collect_notes, note
from humaneval_steer.stats.triplets.embedding import Method
from humaneval_steer.stats.triplets.fits import Fitter
from humaneval_steer.stats.triplets.tables import triplet_tables
from humaneval_steer.steps.shared.context import Analysis
from humaneval_steer.steps.triplets.design import studied_items
from humaneval_steer.warehouse import Reader, Writer

_NAMED_AT_MOST = 3


def analyse_triplets(analysis: Analysis) -> None:
    reader, settings = analysis.reader, analysis.settings.triplets
    reader.pin("triplet_raters")
    _announce_exclusions(reader)
    judgments, items = reader.table("analysis_triplets"), studied_items(reader, settings)
    ready_made = reader.query(
        "from stored_coordinates anti join (select rater from participants where reason is not null "
        "union select rater from stored_decisions where not is_included) as excluded using (rater)"
    )
    fitter = Fitter(
        Method(n_starts=settings.n_starts, mu=settings.mu, seed=settings.seed),
        n_dims=[settings.n_dims] if isinstance(settings.n_dims, int) else settings.n_dims,
        known=dict(reader.rows("select digest, fit from stored_fits")),
    )
    n_sets = judgments.select("source", "dimension").n_unique()
    with collect_notes() as notes, progress("Fitting embeddings", n_sets, "sets of judgments") as advance:
        _note_unfinished(reader)
        analysis.results |= triplet_tables(judgments, ready_made, items, fitter, settings.reference, advance)
    analysis.notes += [(each.analysis, each.scale, each.note) for each in notes]
    for each in notes:
        if each.analysis in ("embeddings", "procrustes", "triplet_accuracy"):
            say(each.note)

    def keep_fits(writer: Writer) -> None:
        # Another analysis may have stored the same fits since this one read them.
        writer.delete("stored_fits", "not list_contains(?::varchar[], digest)", [list(fitter.used)])
        writer.upsert(
            "stored_fits", pl.DataFrame(list(fitter.used.items()), schema=["digest", "fit"], orient="row")
        )

    analysis.writes.append(keep_fits)


def _note_unfinished(reader: Reader) -> None:
    """`judge` works through the triplets by the length of their names, so a part is not a fair sample."""
    n_test = reader.value("select count(*) from triplet_splits where split = 'test'")
    query = (
        'select source, dimension, count(distinct list_sort([anchor, "first", "second"])) as n '
        "from model_judgments group by source, dimension having n < ? order by source, dimension"
    )
    for source, dimension, n in reader.rows(query, [n_test]):
        note(
            "triplet_accuracy",
            f"{source} ({dimension}) has judged only {n:,} of the {n_test:,} test triplets, which need not "
            "be a fair sample. `humaneval-steer judge` finishes it.",
        )


def _announce_exclusions(reader: Reader) -> None:
    query = (
        "select source, reason, list(rater order by rater) from triplet_raters where not is_included "
        "group by source, reason order by source, reason"
    )
    for source, reason, raters in reader.rows(query):
        named = ", ".join(raters[:_NAMED_AT_MOST]) + ", …" * (len(raters) > _NAMED_AT_MOST)
        say(f"Triplets of {source}: {len(raters):,} excluded as {reason} ({named}); see triplet_raters.")
