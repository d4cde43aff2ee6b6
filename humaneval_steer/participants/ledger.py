"""The ledger's counts, in words."""

from humaneval_steer.vocabulary import UNKNOWN_RATERS
from humaneval_steer.warehouse import Reader


def ledger_lines(reader: Reader) -> list[str]:
    """The ledger's counts after an ingest. Tidy files alone leave nothing to reconcile."""
    query = (
        "select count(*) from stored_attempts where platform <> 'tidy' or exists (from stored_submissions)"
    )
    return count_lines(reader) + _untouched_lines(reader) if reader.value(query) else []


def _untouched_lines(reader: Reader) -> list[str]:
    if not reader.value("select count(*) from stored_sliders"):
        return []
    raters = [rater for (rater,) in reader.rows("select rater from untouched_sliders where is_included")]
    if not raters:
        return []
    return [
        f"Included, though they never moved a slider: {len(raters):,}. To leave them out:",
        f'  humaneval-steer decide exclude {" ".join(raters)} --reason "Never moved a slider"',
    ]


def count_lines(reader: Reader) -> list[str]:
    rows = reader.rows(
        "select account, description, n_people, n_included, n_restarted from ledger_counts where n_people > 0"
    )
    lines = [f"Ledger: {sum(row[2] for row in rows):,} people."]
    for account, description, n_people, n_included, n_restarted in rows:
        counts = [
            f"{n:,} {what}" for what, n in {"included": n_included, "restarted": n_restarted}.items() if n
        ]
        lines.append(
            f"  {n_people:,} {account}: {description}" + (f" ({', '.join(counts)})" if counts else "")
        )
    if n_rows := reader.value("select count(*) from stored_attempts where platform = ?", [UNKNOWN_RATERS]):
        unknown = (
            f"The {n_rows:,} rows of ratings have no rater ids, so nobody can be matched or counted by them."
        )
        return [*lines, unknown] if rows else [unknown]
    return lines
