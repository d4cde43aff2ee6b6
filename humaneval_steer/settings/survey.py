"""The settings of surveys."""

import math
import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveInt

from humaneval_steer.settings.analysis import Name
from humaneval_steer.settings.base import Section


def _empty_or(pattern: str, remedy: str) -> AfterValidator:
    def check(value: str) -> str:
        if value and not re.fullmatch(pattern, value):
            raise ValueError(remedy)
        return value

    return AfterValidator(check)


_Address = Annotated[str, _empty_or(r"https?://\S+", "give the whole address, starting with https://")]
# These two end up inside LimeSurvey's expressions, where quotes and braces have a meaning.
_Code = Annotated[str, _empty_or(r"[A-Za-z0-9_-]+", "use only letters, digits, - and _")]
_ReturnAddress = Annotated[
    str,
    _empty_or(
        r"https?://([^\s\"'<>{}\\]|\{code\})+",
        "give the whole address, with no quotes or spaces, and no braces but {code}",
    ),
]


class Demographic(Section):
    """A question about the participant. With no choices it asks for a whole number."""

    name: Annotated[Name, Field(min_length=1)]
    text: str
    choices: tuple[str, ...] = ()


class Survey(Section):
    task: Literal["auto", "ratings", "preferences"] = "auto"
    """By default ratings, unless the warehouse holds votes and no ratings."""
    format: Literal["limesurvey", "jspsych"] = "limesurvey"
    title: str = Field(default="A study of impressions", min_length=1, max_length=200)
    consent: str = ""
    """A text file. Without one, the shipped wording."""
    instructions: str = ""
    scales: tuple[Name, ...] = ()
    """By default the study's scales, or if nothing is rated yet, its styles and quality scales."""
    labels: dict[Name, str] = Field(default_factory=dict)
    help: dict[Name, str] = Field(default_factory=dict)
    """A line that explains a scale, or a triplet dimension."""
    ends: dict[Name, tuple[str, str]] | tuple[str, str] = Field(default_factory=dict)
    """Words for the low end and the high end: of all scales, or by scale."""
    likert: bool | tuple[Name, ...] = False
    """Whether all scales, or which, have a button for each whole number in place of a slider."""
    step: float = Field(default=0.1, gt=0)
    shuffle_scales: bool = False
    show_prompt: bool | Literal["auto"] = "auto"
    """By default, if a scale is relevance."""
    texts_per_rater: Annotated[int, Field(ge=2, strict=True)] | Literal[False] = False
    """The most texts in a block. Without blocks, a rater gets all the texts of one prompt."""
    language: str = Field(default="en", pattern=r"^[a-z]{2,3}(-[A-Za-z0-9]{2,8})*$")
    wording: dict[str, str] = Field(default_factory=dict)
    """Replacements for the fixed wording, by the keys in survey/wording.py."""
    screening: bool | str = True
    """A table of passages (`expected`, `text`), true for the shipped ones, or false."""
    demographics: bool | tuple[Demographic, ...] = True
    attention_checks: int = Field(default=0, ge=0, le=20)
    controls: bool = False
    """Whether the control conditions' texts are rated too."""
    seed: NonNegativeInt = 0

    pairs: Literal["auto", "all", "baseline"] = "auto"
    """Which conditions meet in a preference survey. By default each meets the baseline, if there is one."""
    max_pairs: int = Field(default=600, ge=1, le=10_000)
    pairs_per_rater: PositiveInt = 30
    ties: bool = True
    catch_pairs: Annotated[int, Field(ge=0, le=20)] | Literal["auto"] = "auto"

    raters_per_prompt: PositiveInt = 10
    balance_sex: bool = True
    idle_minutes: float = Field(default=20, gt=0)
    """How long `serve` holds the place of someone who answers nothing."""
    url: _Address = ""
    """Where the survey is online, for the list of links."""
    endpoint: str = ""
    """Where a jsPsych survey outside JATOS posts its answers."""
    return_url: _ReturnAddress = "https://app.prolific.com/submissions/complete?cc={code}"
    completed_code: _Code = ""
    screened_out_code: _Code = ""
    no_consent_code: _Code = ""

    def catch_pairs_for(self, n_pairs: int) -> int:
        """How many catch pairs go into an arm of this length."""
        return min(math.ceil(n_pairs / 7), 4) if self.catch_pairs == "auto" else self.catch_pairs


class SurveySettings(Section):
    survey: Survey = Field(default_factory=Survey)
