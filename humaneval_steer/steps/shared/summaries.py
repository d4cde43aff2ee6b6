"""Short accounts of a warehouse, which several steps print."""

from humaneval_steer.vocabulary import SERVED, UNKNOWN_RATERS
from humaneval_steer.warehouse import Reader

_NAMED_AT_MOST = 3
_USUAL_RULES = ("rejected", "failed_screening", "too_fast", "incomplete")


def exclusion_lines(reader: Reader, name_people: bool = False) -> list[str]:
    """How many people each rule leaves out."""
    flow = reader.rows("select reason, description, is_applied, n_excluded, n_remaining from exclusion_flow")
    n_included = flow[-1][-1]
    has_ids = not reader.value("select count(*) from stored_attempts where platform = ?", [UNKNOWN_RATERS])
    counted = "people" if has_ids else "rows of ratings, whose raters are not known,"
    lines = [f"{n_included:,} of {n_included + sum(row[3] for row in flow):,} {counted} are included."]
    query = "select reason, list(rater order by rater) from raters where not is_included group by reason"
    people = dict(reader.rows(query)) if name_people else {}
    for reason, description, _, n_excluded, _ in flow:
        if n_excluded:
            who = people.get(reason, [])[:_NAMED_AT_MOST]
            named = f" ({', '.join(who)}{', …' if n_excluded > len(who) else ''})" if who else ""
            lines.append(f"  {n_excluded:,} {reason}: {description}{named}")
    if unapplied := [row[0] for row in flow if not row[2] and row[0] in _USUAL_RULES]:
        lines.append(f"  Rules not applied, as they are off or have no data: {', '.join(unapplied)}")
    return lines


def imputation_lines(reader: Reader) -> list[str]:
    """What is filled in, since a change to the user's data is always announced."""
    query = "select count(*), count(distinct rater) from analysis_ratings where is_imputed"
    ((n_cells, n_raters),) = reader.rows(query)
    line = (
        f"Imputed cells: {n_cells:,}; raters affected: {n_raters:,}. Only the ANOVA, descriptives, block "
        "ICCs and Pearson's r with scores use them. See analysis_ratings.is_imputed."
    )
    return [line] if n_cells else []


def baseline_lines(reader: Reader) -> list[str]:
    """The levels that the others are compared with."""
    rows = reader.rows("select factor, baseline from factors where baseline is not null order by position")
    return [f"Baseline: {'; '.join(f'{factor} = {level}' for factor, level in rows)}."] if rows else []


def recruiting_lines(reader: Reader) -> list[str]:
    """How many raters the current survey still lacks."""
    format = reader.value("select arg_max(format, position) from surveys")
    n_needed = format and reader.value("select sum(n_needed) from survey_cells")
    advice = (
        "`humaneval-steer serve` fills their places, and its progress page has the latest counts."
        if format == SERVED
        else "See `humaneval-steer survey --links`."
    )
    return [f"Raters still needed: {n_needed:,}. {advice}"] if n_needed else []


def rating_lines(reader: Reader) -> list[str]:
    """The design of a rating study, and who is excluded from it."""
    lines = []
    if factors := reader.factors():
        lines += [f"Factors: {', '.join(factor.name for factor in factors)}", *baseline_lines(reader)]
    if scales := reader.rows("select scale from stored_scales order by position"):
        lines.append(f"Scales: {', '.join(scale for (scale,) in scales)}")
    return lines + (exclusion_lines(reader) if reader.value("select exists (from stored_ratings)") else [])


def vote_lines(reader: Reader) -> list[str]:
    """Whose votes a preference study holds, and who is excluded from it."""
    sources = reader.rows(
        "select source, count(*), string_agg(distinct scale, ', ' order by scale), count(attempt) "
        "from stored_votes group by source order by source <> 'human', source"
    )
    lines = [f"Source {source}: {n:,} votes on {scales}" for source, n, scales, _ in sources]
    return lines + (exclusion_lines(reader) if any(row[-1] for row in sources) else [])
