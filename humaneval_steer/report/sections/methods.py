"""The design, and where every number came from. The other sections' methods are set in front of this."""

import json

import polars as pl
from markupsafe import Markup

from humaneval_steer.privacy import PRIVATE_SETTINGS
from humaneval_steer.report import columns, formats
from humaneval_steer.report.blocks import Block, Bullets, Details, Heading, Paragraph, Section, Table
from humaneval_steer.report.columns import Column, Row
from humaneval_steer.report.data import Data

POSITION = 99

_LONGEST_VALUE = 800
_HASH_DIGITS = 16


def build(data: Data) -> Section:
    blocks: list[Block] = []
    if notes := data.all_notes():
        blocks.append(Details("Notes on what the analyses left out or could not do", [Bullets(notes)]))
    if data.has("provenance"):
        steps = data["provenance"].drop("settings").sort("step")
        blocks += [Heading("Provenance"), Paragraph(_software(steps)), _steps(steps)]
        blocks.append(Details("How each step was done", [_details(steps)], is_printed=False))
    if data.has("settings"):
        settings = data["settings"].filter(~pl.col("key").str.contains(PRIVATE_SETTINGS)).sort("key")
        if not data.has("triplet_exclusions") and not data.has("embeddings"):
            settings = settings.remove(pl.col("key").str.starts_with("triplets."))
        blocks.append(Details("Settings", [_settings(settings)], is_printed=False))
    return Section("Methods", blocks)


def _software(steps: pl.DataFrame) -> str:
    versions = {name: version for step in steps["versions"] for name, version in json.loads(step).items()}
    packages = formats.listing((f"{name} {version}" for name, version in versions.items()), most=40)
    return f"These software versions were last used: {packages}. The relation provenance has each step's."


def _steps(steps: pl.DataFrame) -> Table:
    # A long step saves as it goes, and a survey can bring a file for each person.
    runs = steps.group_by(run=pl.struct("verb", "file").rle_id(), maintain_order=True).agg(
        "step",
        pl.col("verb", "file", "created_at").last(),
        hashes=pl.col("sha256").drop_nulls().unique(maintain_order=True),
    )
    printed = [
        Column("Step", lambda row: formats.span(row["step"], str), is_numeric=False),
        columns.text("Command", "verb"),
        Column("Time (UTC)", lambda row: f"{row['created_at']:%Y-%m-%d %H:%M}", is_numeric=False),
        columns.text("File", "file"),
        Column("SHA-256", _hashes, is_numeric=False),
    ]
    is_nameless = steps["file"].is_null() & steps["sha256"].is_not_null()
    note = "The names of participants' own files are not kept." * is_nameless.any()
    return Table("provenance", "The steps that made this study", steps, printed, printed=runs, note=note)


def _hashes(run: Row) -> str:
    if len(run["hashes"]) > 1:
        return f"{len(run['hashes']):,} files, listed in the relation provenance"
    return _code("".join(run["hashes"]), _HASH_DIGITS)


def _details(steps: pl.DataFrame) -> Table:
    distinct = steps.unique(["verb", "details"], keep="first", maintain_order=True)
    rows = [
        (f"Step {step['step']}: {step['verb']}", key, _plain(value))
        for step in distinct.filter(pl.col("verb") != "settings").to_dicts()
        for key, value in json.loads(step["details"]).items()
    ]
    frame = pl.DataFrame(rows, schema=dict.fromkeys(["step", "key", "value"], pl.String), orient="row")
    value = Column("Value", lambda row: formats.shortened(row["value"], _LONGEST_VALUE), is_numeric=False)
    return Table(
        "steps", "How each step was done", frame, [columns.text("Detail", "key"), value], group_by="step"
    )


def _plain(value: object) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{key}: {_plain(inner)}" for key, inner in value.items())
    if isinstance(value, list):
        return ", ".join(map(_plain, value)).replace("., ", ". ")
    return formats.label(value)


def _code(text: str, most: int) -> str:
    return Markup("<code>{}</code>").format(formats.shortened(text, most)) if text else formats.NO_VALUE


def _settings(settings: pl.DataFrame) -> Table:
    value = Column("Value", lambda row: _code(row["value"], _LONGEST_VALUE), is_numeric=False)
    return Table("settings", "Stored settings", settings, [columns.text("Setting", "key"), value])
