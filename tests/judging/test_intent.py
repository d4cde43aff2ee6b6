"""`judge` in a study of texts."""

import pytest

from humaneval_steer import UserError
from humaneval_steer.steps.triplets.intent import require_intent


@pytest.mark.parametrize(
    "settings", ["[generation]\nseed = 1", "[generation]\nseed = 1\n[judge]\nlayers = [0]"]
)
def test_judge_asks_in_a_study_that_generates_texts(study, write, settings):
    write(settings, "study.toml")
    with pytest.raises(UserError, match="Did you mean to add a triplet study"):
        study.judge(models="absent")
    assert not study.warehouse.path.exists()


def test_judge_asks_in_a_study_of_ingested_ratings_until_it_has_items(study, write, load, wide):
    load(write(wide))
    with pytest.raises(UserError, match="Did you mean to add a triplet study"):
        study.judge(models="absent")
    load(write("item,kind\ncat,pet\ndog,pet\ncup,dish\nmug,dish", "items.csv"))
    require_intent(study._context)
