"""Running the model steps that a study's settings call for."""

from pathlib import Path

from humaneval_steer.errors import UserError
from humaneval_steer.steps.report import prepare_report, write_report
from humaneval_steer.steps.shared.context import Context, need_models
from humaneval_steer.steps.triplets.intent import require_intent


def run(context: Context) -> Path:
    sections = context.settings.model_fields_set
    due = {kind.section: kind for kind in context.kinds if kind.section in sections}.values()
    if not due:
        wanted = " or ".join(dict.fromkeys(f"[{kind.section}]" for kind in context.kinds))
        raise UserError(
            f"{context.study_file} has no {wanted} section, so there is nothing to run. "
            "Start with `humaneval-steer init emotion` or `humaneval-steer init triplets`."
        )
    if "judge" in sections:
        require_intent(context)
    prepare_report(context, None)
    need_models()
    for kind in due:
        kind.run_models(context)
    return write_report(context, None)
