"""The model behind the effects, and where the variance lies."""

import polars as pl
from markupsafe import Markup

from humaneval_steer.report import columns, formats
from humaneval_steer.report.blocks import Block, Details, Method, Paragraph, Section, Table
from humaneval_steer.report.columns import Column, Row
from humaneval_steer.report.conditions import Conditions
from humaneval_steer.report.data import Data
from humaneval_steer.report.text.measures import TEXT_FEATURES

POSITION = 28

_MIXED = "mixed model"
_TESTS = {
    _MIXED: (
        "a linear mixed model with crossed random effects (Baayen, Davidson and Bates, 2008), fitted by "
        "restricted maximum likelihood (REML)"
    ),
    "paired t-test": "paired t-tests",
    "quasi-F test": (
        "quasi-F tests (Clark, 1973), which treat both prompts (or texts) and raters as random samples"
    ),
    "t-test over raters": "t-tests over raters",
}
_MOST_TOLD = 4
_MOST_IN_VIEW = 12


def build(data: Data) -> Section | None:
    if not data.has("effect_models"):
        return None
    conditions = Conditions(data)
    is_behind_findings = pl.col("scorer").is_null() if data.has_ratings else pl.col("scorer") != TEXT_FEATURES
    models = conditions.sort_scales(data["effect_models"].filter(is_behind_findings).sort("scorer"))
    if models.is_empty():
        return None
    text = _description(models, data)
    blocks: list[Block] = [Paragraph(text)]
    if data.has("variance_components"):
        blocks.append(_components(conditions.sort_scales(data["variance_components"].sort("component"))))
    blocks.append(Details("The model of each scale", [_table(models)]))
    return Section("Model and variance components", blocks, methods=[Method("Model", text)])


def _description(models: pl.DataFrame, data: Data) -> str:
    def scope(some: pl.DataFrame) -> str:
        scales = formats.listing(some["scale"].unique(maintain_order=True))
        return f"for {scales}, " if some.height < models.height else ""

    alike = models.partition_by("test", "formula")
    sentences = [scope(part) + _model(*part.select("test", "formula").row(0)) for part in alike[:_MOST_TOLD]]
    sentences += ["The table of models has the other scales."] * (len(alike) > _MOST_TOLD)
    mixed, yes_no = models.filter(test=_MIXED), pl.col("scale").is_in(data.yes_no_scales) & data.has_ratings
    remarks = (
        (
            mixed.filter(standard_errors="model-based"),
            "standard errors are model-based, with Satterthwaite's (1946) degrees of freedom.",
        ),
        (
            mixed.filter(standard_errors="cluster-robust"),
            "standard errors are cluster-robust (Liang and Zeger, 1986), since the conditions have unequal "
            "variances.",
        ),
        (
            models.filter("is_approximate"),
            "the fit is approximate (Monte Carlo REML), because the study is large.",
        ),
        (models.filter(yes_no), "answers are yes or no, so this is a linear probability model of rates."),
    )
    sentences += [scope(some) + remark for some, remark in remarks if some.height]
    if data.has_ratings:
        sentences.append("Conclusions use observed ratings only.")
    return " ".join(map(formats.heading, sentences))


def _model(test: str, formula: str) -> str:
    if test == _MIXED:
        return f"contrasts come from {_TESTS[test]}: {formula}, in lme4's notation."
    return (
        f"contrasts are {_TESTS[test]}. Variance components come from the model {formula}, in lme4's "
        "notation, fitted by restricted maximum likelihood (REML)."
    )


def _components(frame: pl.DataFrame) -> Block:
    order = ["prompt", "text", "rater"]
    names = sorted(
        frame["component"].unique(),
        key=lambda name: (name == "residual", order.index(name) if name in order else len(order), name),
    )
    rows = frame.group_by("scale", maintain_order=True).agg(cells=pl.struct("component", "variance", "share"))
    table = Table(
        "variance_components",
        "Variance components",
        frame,
        [columns.text("Scale", "scale"), *map(_component, names)],
        printed=rows,
        note="Each component's proportion of the total variance is in parentheses."
        + " A dash marks one that the design can't separate." * (frame.height < rows.height * len(names)),
    )
    return table if rows.height <= _MOST_IN_VIEW else Details(table.title, [table], is_printed=False)


def _component(name: str) -> Column:
    def cell(row: Row) -> str:
        for found in row["cells"]:
            if found["component"] == name:
                return f"{formats.number(found['variance'], 3)} ({formats.percent(found['share'])})"
        return formats.NO_VALUE

    return Column(formats.heading(name.replace(":", " × ")), cell)


def _table(models: pl.DataFrame) -> Table:
    printed = [
        columns.text("Scale", "scale"),
        columns.text("Test", "test"),
        Column("Formula", lambda row: Markup("<code>{}</code>").format(row["formula"]), is_numeric=False),
        columns.text("Standard errors", "standard_errors"),
        columns.size("n_ratings"),
    ]
    group = "scorer" if models["scorer"].count() else None
    return Table("effect_models", "The model of each scale", models, printed, group_by=group)
