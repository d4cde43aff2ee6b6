"""Triplet judgments: who made them, how accurate they are, and how their embeddings align."""

from dataclasses import dataclass

import polars as pl
import polars.selectors as cs

from humaneval_steer.report import columns, formats
from humaneval_steer.report.blocks import Block, Details, Finding, Paragraph, Remark, Section, Table
from humaneval_steer.report.data import Data
from humaneval_steer.report.sections.triplets import _accuracy as triplet_accuracy
from humaneval_steer.report.sections.triplets import _alignment as triplet_alignment
from humaneval_steer.report.sections.triplets._accuracy import WHO, in_order
from humaneval_steer.report.text.triplets import methods as triplet_methods

POSITION = 80

_NOTED = ("embeddings", "procrustes", "alignment_yardsticks", "triplet_accuracy", "triplet_regression")


@dataclass(frozen=True)
class _WithoutPrefix:
    """The relations, with the start that many sources' names share left off."""

    data: Data
    prefix: str

    def __getitem__(self, name: str) -> pl.DataFrame:
        sources = cs.matches("^(onto_)?source(_[ab])?$")
        return self.data[name].with_columns(sources.str.strip_prefix(self.prefix))


def build(data: Data) -> Section | None:
    if not data.has("embeddings"):
        return Section("Triplet judgments", _exclusions(data)) if data.has("triplet_exclusions") else None
    opening = (
        "Each judgment says which of two items is more like a third. Its dimension is what the items were "
        "to be compared on, and is called neutral where none was named. A source is a group of people, or "
        "a model with a method. An embedding places the items so that their distances explain one source's "
        "judgments."
    )
    if model := _only_model(data):
        opening += f" The methods steer {model}."
        data = Data(_WithoutPrefix(data, f"{model}/"))
    blocks = [
        Paragraph(opening),
        *_fits(data),
        *_exclusions(data),
        *(Remark(text) for text in data.notes(*_NOTED)),
        *triplet_accuracy.blocks(data),
        *triplet_alignment.blocks(data),
    ]
    findings = (triplet_accuracy.findings(data) or _fit_findings(data)) + triplet_alignment.findings(data)
    return Section("Triplet judgments", blocks, findings, triplet_methods.methods(data))


def _only_model(data: Data) -> str | None:
    """The model in every source named MODEL/METHOD, if there is just one and the methods' names are free."""
    names = [source.rpartition("/") for source in set(data["embeddings"]["source"])]
    models = {model for model, _, _ in names if model}
    return models.pop() if len(models) == 1 and len({name[2] for name in names}) == len(names) else None


def _fits(data: Data) -> list[Block]:
    if not data.has("embedding_fits"):
        return []
    fits = in_order(data, data["embedding_fits"])
    size, accuracy = (
        columns.number("Dimensions", "n_dims", 0),
        columns.bounded("Held-out accuracy", "test_accuracy", 3),
    )
    printed = [
        *WHO,
        columns.number("Items", "n_items", 0),
        columns.number("Judgments", "n_triplets", 0),
        size,
    ]
    printed += [columns.number("Loss", "loss", 3), accuracy]
    note = (
        "The held-out accuracy is the proportion of unseen judgments that the embedding predicts, and "
        "chance is .500. The loss is the mean negative log probability of the judgments, so lower is "
        "better, and chance is 0.693."
    )
    if fits["odd_one_out_accuracy"].is_not_null().any():
        printed.append(columns.bounded("Odd one out", "odd_one_out_accuracy", 3))
        note += " An odd-one-out trial counts as two judgments. The chance of predicting the odd one is .333."
    blocks: list[Block] = [
        Table("embedding_fits", "Judgments and their embeddings", fits, printed, note=note)
    ]
    tried = in_order(data, data["embedding_dimensions"], "n_dims")
    if not tried["is_chosen"].all():
        printed = [*WHO, size, accuracy, columns.text("Chosen", "is_chosen")]
        table = Table("embedding_dimensions", "Held-out accuracy by number of dimensions", tried, printed)
        blocks.append(Details("Choice of the number of dimensions", [table]))
    return blocks


def _exclusions(data: Data) -> list[Block]:
    if not data.has("triplet_exclusions"):
        return []
    frame = data["triplet_exclusions"].sort("source", "outcome")
    printed = [
        columns.text("Source", "source"),
        columns.Column("Outcome", lambda row: row["outcome"].replace("_", " "), is_numeric=False),
        columns.number("People", "n_raters", 0),
        columns.number("Trials", "n_trials", 0),
    ]
    table = Table("triplet_exclusions", "People included and excluded", frame, printed, note=_rules(data))
    return [Details("Exclusions by source, and their rules", [table])]


def _rules(data: Data) -> str:
    """Each exclusion rule as it was applied, or that it was switched off."""
    catch = (
        f"A person must pass {formats.percent(data.setting('triplets.catch_share'))} of their catch trials."
    )
    speed = (
        f"A person's median response time must reach {data.setting('triplets.min_seconds')} s, and "
        f"{data.setting('triplets.speed_share')} of the median person's."
    )
    sentences = []
    for reason, rule, topic, field in (
        ("failed_catch", catch, "catch trials", "n_with_catch"),
        ("too_fast", speed, "response times", "n_with_times"),
    ):
        if reason in (data.setting("exclusions.skip") or []):
            sentences.append(f"The rule on {topic} was switched off.")
            continue
        sentences.append(rule)
        lacking = data["triplet_exclusions"].filter(pl.col(field).sum().over("source") == 0)["source"]
        if sources := formats.listing(lacking.unique().sort()):
            sentences.append(f"This rule was not applied to {sources}, for lack of {topic}.")
    return " ".join(sentences)


def _fit_findings(data: Data) -> list[Finding]:
    if not data.has("embedding_fits") or data["embedding_fits"]["test_accuracy"].is_null().all():
        return []
    fits = data["embedding_fits"]
    shares = formats.span(fits["test_accuracy"], formats.percent)
    subject = (
        f"The embedding of “{fits['source'][0]}” predicts" if len(fits) == 1 else "The embeddings predict"
    )
    evidence = f"Chance is 50%. There are {formats.count(int(fits['n_triplets'].sum()), 'judgment')}."
    claim = f"{subject} {shares} of held-out judgments."
    if fits["beats_chance"].any():
        return [Finding(claim, evidence)]
    return [Finding(claim, f"That is not shown to beat chance. {evidence}", "inconclusive")]
