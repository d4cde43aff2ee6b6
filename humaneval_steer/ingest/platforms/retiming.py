"""A form's response is known by its time, so one whose time changed would be stored a second time.

Google stamps a response anew when it is edited, and every time changes with the time zone.
"""

import polars as pl

from humaneval_steer.ingest import sources
from humaneval_steer.ingest.intake import Intake
from humaneval_steer.ingest.platforms.export import Export, earlier_ingests
from humaneval_steer.ingest.platforms.visits import attempt_ids

# Two exports with no time in common are of one form if this many ratings, and this share of the rows that
# both have, are the same row for row.
_FEWEST_RATINGS, _LEAST_SHARE = 10, 0.8
_RESPONSES = """
    select attempt, stored_attempts.step, sequence, count(rating) as n_ratings,
        string_agg(concat_ws(' ', stimulus, scale, rating), ' ' order by stimulus, scale) as answers
    from stored_attempts left join stored_ratings using (attempt)
    where platform = ?
    group by all
"""


class EarlierResponses:
    """The responses that were stored before an export was loaded, each with the number of its form."""

    def __init__(self, intake: Intake, export: Export) -> None:
        self.intake, self.export = intake, export
        forms = {step: details.get("form", step) for step, details in earlier_ingests(intake.writer).items()}
        stored = intake.writer.query(_RESPONSES, [export.platform])
        self.stored = stored.with_columns(form=pl.col("step").replace(forms))

    def settle(self) -> None:
        """Once it is loaded, ask if new responses have come while others of the same form have gone."""
        intake, writer, platform = self.intake, self.intake.writer, self.export.platform
        is_listed = pl.col("attempt").is_in(
            attempt_ids(writer, platform, self.export.visits["attempt"]).to_list()
        )
        new = writer.query(_RESPONSES, [platform]).join(self.stored, on="attempt", how="anti")
        forms = self.stored.filter(is_listed)["form"].to_list() or self._answered_alike(new)
        if not forms:
            return
        intake.step.details["form"] = min(forms)
        gone = self.stored.filter(pl.col("form").is_in(forms), ~is_listed)["attempt"].to_list()
        if not gone or new.is_empty() or intake.options.add:
            return
        if not intake.options.replace:
            raise self.export.table.error(
                f"it lacks {len(gone):,} of this form's stored responses, and has {len(new):,} at new times. "
                "Editing a response or changing the time zone does that, and the same answers would count "
                "twice. Pass --replace to keep only this export's, or --add if these are other people.",
                new["sequence"].sort()[0],
            )
        for name in ("stored_ratings", "stored_screening", "stored_checks"):
            writer.delete(name, "list_contains(?, attempt)", [gone])
        sources.drop_people(writer, gone, [])
        intake.note(f"Removed the stored responses that this export no longer has: {len(gone):,}.")

    def _answered_alike(self, new: pl.DataFrame) -> list[int]:
        is_same = pl.col("answers").eq_missing(pl.col("answers_right"))
        is_telling = pl.col("n_ratings").filter(is_same).sum() >= _FEWEST_RATINGS
        is_varied = pl.col("answers").filter(is_same).n_unique() > 1
        is_copy = is_telling & is_varied & (is_same.mean() >= _LEAST_SHARE)
        forms = self.stored.join(new, on="sequence").group_by("form").agg(is_copy=is_copy)
        return forms.filter("is_copy")["form"].to_list()
