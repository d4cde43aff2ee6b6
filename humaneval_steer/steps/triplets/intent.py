"""Keeping a triplet study from starting by mistake, since `judge` sounds like a judge of texts."""

from humaneval_steer.errors import UserError
from humaneval_steer.steps.shared.context import Context, has_rows


def require_intent(context: Context) -> None:
    """A study of texts takes on triplets only if it has items or a [triplets] section."""
    sections = context.settings.model_fields_set
    has_texts, has_triplets = "generation" in sections, "triplets" in sections
    if context.warehouse.path.exists():
        with context.warehouse.read() as reader:
            has_texts |= has_rows(reader, "stored_stimuli")
            has_triplets |= has_rows(reader, "stored_items", "stored_trials")
    if has_texts and not has_triplets:
        raise UserError(
            "Did you mean to add a triplet study? The verb `judge` and the section [judge] ask a model which "
            "items are alike, and have nothing to do with this study's texts. To have a model judge those, "
            f"use [[scoring.llm]], or `judge` under [scoring], in {context.study_file}, remove any [judge], "
            "and run `humaneval-steer score`. To run both studies, name the `items` under [triplets]."
        )
