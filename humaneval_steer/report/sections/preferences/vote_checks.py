"""How far the votes can be trusted: their agreement, and their bias for a position or for length."""

from humaneval_steer.report import columns, formats
from humaneval_steer.report.blocks import Block, Method, Missing, Remark, Section, Table
from humaneval_steer.report.data import Data

POSITION = 51

_AGREEMENT = Method(
    "Agreement between votes",
    "Percent agreement is the share of pairs of votes on the same two texts that were the same. "
    "Krippendorff's nominal alpha corrects it for chance, and its interval is a jackknife over prompts.",
)
# For each bias: its covariate, whose win rate measures it, and what its test needs.
_BIASES = {
    "position": (
        "a constant for the text shown first",
        "the first text",
        "pairs that were shown in both orders",
    ),
    "length": (
        "the logarithm of the ratio of the two texts' lengths",
        "a text twice as long as the other",
        "the texts themselves, with lengths that vary",
    ),
}


def _voters(header: str, field: str) -> columns.Column:
    return columns.Column(header, lambda row: "people" if row[field] == "human" else row[field], False)


def build(data: Data) -> Section | None:
    if not (data.has("win_rates") or data.has("judge_win_rates")):
        return None
    blocks: list[Block] = []
    methods = []
    if data.has("preference_agreement"):
        printed = [
            _voters("Votes of", "source"),
            _voters("With those of", "other_source"),
            columns.percent("Agreement", "agreement"),
            columns.percent("Without ties", "agreement_without_ties"),
            columns.bounded("Krippendorff's α", "alpha"),
            columns.interval(is_bounded=True),
            columns.number("Pairs of texts", "n_comparisons", 0),
        ]
        frame = data["preference_agreement"]
        blocks.append(
            Table("preference_agreement", "Agreement between votes", frame, printed, group_by="scale")
        )
        methods.append(_AGREEMENT)
    else:
        blocks.append(Missing("Agreement needs two votes on the same prompt and the same two conditions."))
    tested = [name for name in _BIASES if any(row["bias"] == name for row in data.rows("preference_biases"))]
    if tested:
        printed = [
            _voters("Votes of", "source"),
            columns.text("Bias", "bias"),
            columns.bounded("Win rate", "win_rate"),
            columns.interval(is_bounded=True),
            columns.p_value(),
            columns.number("Votes", "n_votes", 0),
        ]
        winners = formats.listing((_BIASES[name][1] for name in tested), last="or")
        note = f"The win rate is that of {winners}, between conditions that are otherwise equally good."
        title = formats.heading(f"{formats.listing(tested)} bias")
        frame = data["preference_biases"].sort("scale", maintain_order=True)
        blocks.append(Table("preference_biases", title, frame, printed, group_by="scale", note=note))
        covariates = ", or ".join(_BIASES[name][0] for name in tested)
        how = "A bias was tested by adding one covariate to the Bradley-Terry model"
        methods.append(Method(title, f"{how}: {covariates}."))
    blocks += [
        Remark(f"{formats.heading(name)} bias was not tested. The test needs {needs}.")
        for name, (*_, needs) in _BIASES.items()
        if name not in tested
    ]
    blocks += [Remark(note) for note in data.notes("preference_biases")]
    return Section("Agreement and bias", blocks, methods=methods)
