"""The settings of power analysis."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, model_validator

from humaneval_steer.settings.base import Section

_Amount = Annotated[float, Field(ge=0, le=1e9, strict=True)]
_Loss = Annotated[float, Field(ge=0, le=0.99, strict=True)]
_Prompts = Annotated[list[Annotated[int, Field(ge=2, le=1_000)]], Field(min_length=1, max_length=30)]
_Raters = Annotated[list[Annotated[int, Field(ge=1, le=200)]], Field(min_length=1, max_length=30)]
_Workloads = Annotated[
    list[Annotated[int, Field(ge=2)] | Literal["prompt", "all"]], Field(min_length=1, max_length=10)
]
_Minutes = Annotated[float, Field(gt=0, le=1e6, strict=True)]

Source = Literal["auto", "pilot", "paper"]


class Power(Section):
    source: Source = "auto"
    """Where the variance components come from. By default the warehouse's ratings, if it has any."""
    effect: Annotated[float, Field(gt=0, le=1e9, strict=True)] | Literal["auto", "observed"] = "auto"
    """The gain worth finding, in scale points: by default a fifth of the scale. Or the source's own means."""
    target: float = Field(default=0.8, gt=0.05, lt=1)
    prompts: _Prompts | Literal["auto"] = "auto"
    raters: _Raters = Field(default_factory=lambda: [2, 3, 4, 5, 6, 8, 10, 15, 20])
    texts_per_rater: _Workloads | Literal["auto"] = "auto"
    """What one rater gets: a block of at most so many texts, one prompt's texts, or all texts."""
    max_minutes: _Minutes | Literal[False] = False
    """The longest survey to consider."""
    minutes_per_text: _Minutes | Literal["auto"] = "auto"
    """By default the pilot's pace, or else the paper's."""

    currency: str = Field(default="GBP", pattern=r"^\S{1,8}$")
    """A code or sign, printed beside each amount. Nothing is converted."""
    reward: _Amount | Literal["auto"] = "auto"
    """For the survey that [survey] describes, and for others in proportion. By default 9 an hour."""
    screen_out_pay: _Amount = 0.5
    fee: float = Field(default=1 / 3, ge=0, le=1)
    screen_out_share: _Loss = 0.1
    exclusion_share: _Loss = 0.065

    simulations: int = Field(default=4_000, ge=100, le=20_000)
    seed: NonNegativeInt = 0

    @model_validator(mode="after")
    def _check(self) -> Self:
        has_default_pay = self.reward == "auto" or "screen_out_pay" not in self.model_fields_set
        if has_default_pay and self.currency.upper() not in ("GBP", "£"):
            raise ValueError(
                f"the default pay is in pounds, so give `reward` and `screen_out_pay` in {self.currency}"
            )
        return self


class PublishingSettings(Section):
    power: Power = Field(default_factory=Power)
