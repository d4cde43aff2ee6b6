"""Simulated ratings of several interventions, from a file to the report's section."""

import polars as pl
import pytest

from benchmarks.selection import draw
from humaneval_steer import Study
from humaneval_steer.report.blocks import Figure
from humaneval_steer.report.charts.parts import dose_axis
from humaneval_steer.report.data import Data
from humaneval_steer.report.sections.ratings import interventions


def test_a_panel_is_not_marked_with_another_panels_strengths():
    rows = pl.DataFrame({"group": ["vector", "vector", "prompting"], "dose": [0.1, 0.2, 1.0]})
    assert "values" not in dose_axis(None, rows).to_dict()["axis"]
    assert dose_axis(None, rows.head(2)).to_dict()["axis"]["values"] == [0.1, 0.2]


def test_the_better_intervention_is_named_and_the_frontier_is_drawn(tmp_path):
    ratings = pl.concat(
        draw({"mild": [1, 2], "strong": [3, 6]}, 12, seed).with_columns(rater=pl.lit(f"r{seed}"))
        for seed in range(3)
    )
    is_ruined = (
        (pl.col("scale") == "fluency") & (pl.col("intervention") == "mild") & (pl.col("strength") == 2)
    )
    ratings.with_columns(pl.col("rating") - 8 * is_ruined).write_csv(tmp_path / "ratings.csv")
    study = Study(tmp_path / "study.duckdb", scales={"range": [-20, 20]})
    study.ingest(tmp_path / "ratings.csv", factors=["style", "intervention", "strength"])
    (row,) = study.intervention_comparisons().to_dicts()
    assert (row["basis"], row["strength"], row["opponent_strength"]) == ("human", 1, 2)

    names = ("factors", "scales", "tradeoffs", "intervention_comparisons")
    section = interventions.build(Data({name: study.table(name) for name in names}))
    assert section.findings[0].claim == "Among the interventions, “strong” did better than “mild” for joy."
    assert (
        f"for joy: {abs(row['estimate']):.2f} on a scale from −20 to 20, 95% CI ["
        in section.findings[0].evidence
    )
    (figure,) = (block for block in section.blocks if isinstance(block, Figure))
    drawn = figure.chart.data.filter(intervention="mild")
    assert drawn["damage"].to_list() == pytest.approx([0, 0, 2], abs=0.05)
    assert "Damage, in margins" in figure.svg()

    figures = [block for part in study.build_report().sections.values() for block in part.blocks]
    specs = [str(block.chart.to_dict()) for block in figures if isinstance(block, Figure)]
    dosed = [spec for spec in specs if "'field': 'dose'" in spec and "'facet'" in spec]
    assert len(dosed) > 1 and all("'x': 'independent'" in spec for spec in dosed)
