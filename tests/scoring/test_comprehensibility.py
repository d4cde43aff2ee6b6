import pytest
import torch

from humaneval_steer.scoring.checks import check
from humaneval_steer.scoring.comprehensibility import RUBRIC, rate
from humaneval_steer.scoring.protocol import Passage
from humaneval_steer.scoring.spoiling import check_measure
from humaneval_steer.steering.chat import encode_chat
from tests.tiny_models import plain_model, tiny_model

SENTENCES = [
    f"On day {day} we walked along the river and then took a slow bus back to town." for day in range(12)
]


def check_judge(score, texts):
    passages = [Passage(text, {}, True) for text in texts]
    return check_measure(lambda batch: score([p.text for p in batch]), passages, ["shuffled", "looping"])


def test_the_score_is_the_inverted_expectation_over_ten_answers():
    loaded, plain = tiny_model(), plain_model()
    digits = loaded.tokenizer.convert_tokens_to_ids(list("0123456789"))

    def expected(text):
        tokens = encode_chat(loaded.tokenizer, RUBRIC + text, "Rating: 1")
        first, after_one = plain(torch.tensor([tokens])).logits[0, -2:].double().softmax(-1)[:, digits]
        chances = torch.tensor([first[1] * (1 - after_one[0]), *first[2:], first[1] * after_one[0]])
        return float(10 - (chances * torch.arange(1, 11)).sum() / chances.sum()) / 9

    texts = ["Clear.", "Murky.", "Not clear at all {0}."]
    assert rate(loaded, texts) == pytest.approx([expected(text) for text in texts], abs=1e-5)


def test_a_judge_passes_only_on_the_damage_that_it_notices():
    def variety(texts):
        return [len(set(text.split())) for text in texts]

    shuffled, looping = check_judge(variety, SENTENCES)
    assert (shuffled.test, shuffled.accuracy, shuffled.is_passed) == ("shuffled", 0.5, False)
    assert (looping.test, looping.n, looping.accuracy, looping.is_passed) == ("looping", 12, 1, True)
    assert all(
        each.is_passed for each in check_judge(lambda texts: [t in SENTENCES for t in texts], SENTENCES)
    )


@pytest.mark.parametrize("n_texts", [0, 3])
def test_a_faultless_judge_neither_passes_nor_fails_on_too_few_texts(n_texts):
    checks = check_judge(lambda texts: [text in SENTENCES for text in texts], SENTENCES[:n_texts])
    assert [each.is_passed for each in checks] == [None, None]


def test_a_judge_that_errs_fails_even_on_few_texts():
    checks = check_judge(lambda texts: [text not in SENTENCES for text in texts], SENTENCES[:3])
    assert [each.is_passed for each in checks] == [False, False]


def test_the_interval_is_wilsons():
    result = check("shuffled", 30, 0.8, 0.5)  # R: prop.test(24, 30, correct = FALSE)
    assert (result.conf_low, result.conf_high) == pytest.approx((0.6269430, 0.9049489))
