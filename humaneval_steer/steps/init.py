"""Starting a study from a template or the example."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from humaneval_steer.errors import UserError
from humaneval_steer.progress import say
from humaneval_steer.resources import data_path
from humaneval_steer.steps.shared.context import Context

Template = Literal["emotion", "quick", "triplets", "example"]


# Each template's shipped files. One that ends in .toml becomes the study's settings file.
_FILES = {
    "emotion": ("emotion.toml", "prompts.txt"),
    "quick": ("quick.toml", "prompts.txt"),
    "triplets": ("triplets.toml",),
    "example": ("prolific.csv", "example_scores.csv"),
}


def init(context: Context, template: Template) -> list[Path]:
    if template not in _FILES:
        raise UserError(f"There is no template {template!r}. The templates are {', '.join(_FILES)}.")
    targets = {
        name: context.study_file if name.endswith(".toml") else context.locate(name)
        for name in _FILES[template]
    }
    for name, target in targets.items():
        if target.exists() and name != "prompts.txt":
            raise UserError(f"{target} exists already. Move it away, or start in another folder.")
    context.study_file.parent.mkdir(parents=True, exist_ok=True)
    # The user's own prompts are kept.
    new = {name: target for name, target in targets.items() if not target.exists()}
    # A full disk must leave no part of a file, which the next try would take for the user's.
    with TemporaryDirectory(dir=context.study_file.parent) as drafts:
        for name in new:
            shutil.copyfile(data_path(name), Path(drafts, name))
        for name, target in new.items():
            Path(drafts, name).replace(target)
    written = list(new.values())
    command = f"ingest {' '.join(map(str, written))} --report" if template == "example" else "run"
    say(f"Wrote {' and '.join(map(str, written))}. Next: humaneval-steer {command}")
    return written
