"""Filling the result tables from votes."""

from humaneval_steer.progress import say
from humaneval_steer.stats.preferences.tables import preference_tables
from humaneval_steer.stats.preferences.votes import HUMAN
from humaneval_steer.stats.roles import Roles
from humaneval_steer.steps.ratings.inputs import noting
from humaneval_steer.steps.shared.context import Analysis, has_rows
from humaneval_steer.steps.shared.summaries import exclusion_lines


def analyse_preferences(analysis: Analysis) -> None:
    """People's votes take the place of any conclusions from scores. A judge's only stand beside them."""
    reader, settings = analysis.reader, analysis.settings
    # Where there are ratings too, their analysis has given this account.
    if has_rows(reader, "stored_votes where attempt is not null") and not has_rows(reader, "stored_ratings"):
        reader.pin("raters", keep=True)
        say("\n".join(exclusion_lines(reader, name_people=True)))
    votes = reader.table("analysis_preferences")
    if votes.is_empty():
        return
    declared = dict(reader.rows("select factor, baseline from factors order by position"))
    conditions = reader.query("from preference_conditions where not is_control")
    has_people = (votes["source"] == HUMAN).any()
    judges_only = not has_people and has_rows(reader, "stored_ratings", "scores")
    if not judges_only:
        analysis.notes[:] = [each for each in analysis.notes if each[0] != "recommendations"]
    with noting(analysis):
        analysis.results |= preference_tables(
            votes,
            conditions["condition_label"].to_list(),
            conditions.select(list(declared)),
            {factor: level for factor, level in declared.items() if level is not None},
            Roles(tuple(settings.design.quality_scales), tuple(settings.design.lower_is_better)),
            settings.decisions.quality_margin,
            judges_only,
        )
