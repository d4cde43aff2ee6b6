"""The usual names of columns, levels and scales, which `ingest` and `stats` must read alike."""

import re
import unicodedata
from collections.abc import Collection, Mapping
from functools import lru_cache

MINIMUM_AGE = 18
"""As the consent question says. The survey turns younger people away, and `ingest` leaves them out."""

SERVED = "serve"  # The format of a survey that `serve` hosts.
NO_ID = "na|n/a|nan|none|null|undefined|blind|prolific_?pid"  # A pattern: these name nobody.

SOURCE_NAMES = ("sent_id", "sentence_id", "source_id", "input_id")
"""What texts were made from, which is the prompt where no column has a plainer name for it."""

USUAL_NAMES = {
    "rater": (
        *("prolific_pid", "prolific_id", "participant_id", "participant", "rater", "rater_id", "worker_id"),
        *("worker", "subject_id", "subject", "annotator_id", "annotator", "respondent_id", "respondent"),
        "pid",
    ),
    "stimulus": ("stimulus", "stimulus_id", "item_id", "item", "text_id"),
    "prompt": ("prompt", "prompt_id", "prompt_text", *SOURCE_NAMES),
    "scale": ("scale", "criterion", "dimension", "measure", "rated_emotion"),
    "rating": ("rating", "score", "value", "response"),
    "style": ("style", "target_style", "target_emotion", "emotion"),
    "strength": ("strength", "lambda", "λ", "steering_strength"),
    "text": ("text", "generated_text", "generation"),
    "expected": ("expected", "expected_emotion", "expected_style"),
    "duration": ("duration", "duration_in_seconds", "duration_seconds", "duration_s", "time_taken"),
    "position": ("position", "order", "trial", "trial_index", "trial_number"),
    "status": ("status", "prolific_status"),
    "method": ("method",),
    "scorer": ("scorer",),
    "simulated": ("simulated", "is_simulated"),
}
"""The headings that each part goes by. Compare them through `name_key`."""

RATER_WORDS = (
    *("rater", "annotator", "worker", "turker", "judge", "evaluator", "assessor", "reviewer", "coder"),
    *("expert", "participant", "user", "ann", "r", "a"),
)
"""What a heading calls raters, as in `judge2` or `fluency_r1`."""

UNKNOWN_RATERS = "unknown"
"""The platform of ratings that came without rater ids. Each row is then an attempt of its own."""

COEFFICIENTS = ("alpha", "α", "coefficient", "coeff", "coef", "multiplier", "steering_coefficient")
"""Factors that keep their own name, and whose level 0 means unsteered, as a strength's does."""

LIKELY_FACTORS = (
    *("method", "system", "system_name", "sys_name", "model", "model_name", "model_type"),
    *("condition", "treatment", "layer", "temperature", *COEFFICIENTS),
)

DEFAULT_SET = "default"  # The set of vectors of a study without interventions.
GRID_METHOD = "style_vector"
CONTROLS = ("prompt", "random_vector")
"""The methods whose texts are reported beside the grid of strengths."""

NO_STEERING = ("none", "unsteered", "no_steering", "no steering", "no-steering", "nosteering", "baseline")
"""Levels that mean unsteered, in lower case."""

STEERING_FACTORS = (
    *("style", "method", "intervention", "steering", "extraction", "vector", "layer", "layers"),
    *("treatment", "condition"),
)
"""Factors that say how a text was steered, and so have no bearing on unsteered text."""

QUALITY_SCALES = ("comprehensibility", "fluency", "coherence", "grammaticality", "naturalness")

DAMAGE_SCALES = {"relevance": 1, "perplexity": -1, "repetition": -1, "diversity": 1}
"""The measures of damage, each with 1 if higher is better and -1 if lower is."""

DAMAGE_MARGIN = 0.5
"""Text is ruined once it has gone this share of the way from unsteered text to wrecked text."""


@lru_cache(maxsize=20_000)
def name_key(name: str) -> str:
    """What is left of a column name when case, spaces and punctuation are set aside."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold()) or name


def factor_column(heading: str, reserved: Collection[str]) -> str:
    """The column that a factor gets, given the names that other columns have."""
    for role in ("style", "strength"):
        if name_key(heading) in map(name_key, USUAL_NAMES[role]):
            return role
    name = re.sub(r"\W+", "_", heading.lower()).strip("_") or "factor"
    return f"{name}_factor" if name in reserved else name


def suggests_lower_is_better(scale: str) -> bool:
    """Whether a scale is named like a rank, a count of errors or a perplexity."""
    return bool(_LOWER_IS_BETTER.search(scale.lower()))


def means_unsteered(factor: str, level: object, n_factors: int) -> bool:
    """Whether a level's name makes it a baseline. A system may be `baseline`, and a filter `none`."""
    word = level.lower() if isinstance(level, str) else ""
    is_plain = factor in STEERING_FACTORS or "steer" in word or (word == "none" and n_factors == 1)
    return word in NO_STEERING and is_plain


def is_steering(baselines: Mapping[str, object]) -> bool:
    """Whether a study is of steering, from each factor's baseline or None. Systems have methods too."""
    own = {"strength", *COEFFICIENTS, *STEERING_FACTORS} - {"method", "treatment", "condition"}
    words = {
        name.lower(): level.lower() if isinstance(level, str) else "" for name, level in baselines.items()
    }
    return words.get("method") == "none" or any(name in own or "steer" in words[name] for name in words)


def is_perplexity(score: str) -> bool:
    """Whether an automatic score is a plain perplexity, whose definition leaves no doubt of its direction."""
    return bool(re.search(r"(^|[^a-z])(perplexity|ppl)$", score)) and not re.search("neg|inv", score)


# Scale names are stored in lower case, so `numErrors` has lost its word boundary.
_LOWER_IS_BETTER = re.compile(
    r"(?<!t)error|mistake|perplexit|(?<![a-z])(mean|avg|average|overall)?rank(s|ed|ing|ings|order)?(?![a-z])"
    r"|(?<![a-z])(ppl|nll|wer|cer|ter|errs?|typos?)(?![a-z])"
)
