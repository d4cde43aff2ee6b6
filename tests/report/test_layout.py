"""What the page's layout rests on, without a browser."""

import csv
import io
import json
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from markupsafe import Markup

from humaneval_steer.report import columns, theme
from humaneval_steer.report.blocks import Missing, Table
from humaneval_steer.report.charts import labels
from humaneval_steer.report.columns import Column
from humaneval_steer.report.data import Data
from humaneval_steer.report.page.tables import MOST_PRINTED_CELLS, printed
from humaneval_steer.report.sections.texts import build


def saved(table, is_simulated=False):
    return list(csv.reader(io.StringIO(printed(table, is_simulated).csv)))


def test_a_saved_table_has_the_printed_numbers_in_a_form_that_programs_read():
    frame = pl.DataFrame(
        {
            "scale": ["joy", "=fear"],
            "level": [-0.2, None],
            "estimate": [-1234.567, 0.5],
            "p_value": [1e-9, 0.25],
        }
        | {"conf_low": [-1300.0, None], "conf_high": [0.004, None], "unprinted": 7}
    )
    shown = [
        columns.text("Strength", "level"),
        columns.number(Markup("<i>d</i>"), "estimate", signed=True),
        columns.interval(),
        columns.p_value(),
        Column("Mean", lambda row: Markup("<b>−{} (0.50)</b>").format(row["unprinted"])),
    ]
    assert saved(Table("t", "T", frame, shown, group_by="scale"), is_simulated=True) == [
        [
            "Group",
            "Strength",
            "d",
            "95% CI, lower",
            "95% CI, upper",
            "p",
            "Mean",
            "Mean, in parentheses",
            "simulated",
        ],
        ["joy", "-0.2", "-1234.57", "-1300.00", "0.00", "< .001", "-7", "0.50", "true"],
        ["'=fear", "", "0.50", "", "", ".250", "-7", "0.50", "true"],
    ]


def test_a_saved_table_says_whose_interval_is_whose():
    frame = pl.DataFrame({"one": [0.5], "mean": [0.8], "conf_low": [0.1], "conf_high": [0.9]})
    shown = [each for name in ("one", "mean") for each in (columns.number(name, name), columns.interval())]
    assert saved(Table("t", "T", frame, shown))[0] == [
        *("one", "one: 95% CI, lower", "one: 95% CI, upper"),
        *("mean", "mean: 95% CI, lower", "mean: 95% CI, upper"),
    ]


@pytest.mark.parametrize("text", ["-1+cmd()", "+1", "@x", " =1", "-1\n=2", "\t1"])
def test_a_saved_table_runs_nothing(text):
    table = Table("t", "T", pl.DataFrame({"name": [text]}), [columns.text(text, "name")])
    assert saved(table) == [[f"'{text}"]] * 2


def test_rows_that_the_page_leaves_out_are_saved():
    table = Table("t", "T", pl.DataFrame({"n": range(MOST_PRINTED_CELLS + 5)}), [columns.size()])
    assert printed(table, False).html.count("<td") == MOST_PRINTED_CELLS
    assert saved(table)[-1] == [str(MOST_PRINTED_CELLS + 4)]


@pytest.mark.parametrize("seed", range(5))
def test_placed_labels_stay_inside_and_apart_in_any_larger_panel(seed):
    spots = np.random.default_rng(seed).normal(100, 10, (12, 2))
    names = [f"item {n**3}" for n in range(12)]
    found = labels.places([(name, *spot) for name, spot in zip(names, spots, strict=True)], (200, 200), [])
    assert found["label_x"].count() == 12
    for zoom in (1, 1.3, 3):
        boxes = []
        for name, (x, y, align) in zip(names, found.rows(), strict=True):
            width = theme.text_width(name, 10)
            left = x * zoom - width * (align == "right")
            boxes.append((left, left + width, y * zoom))
        assert all(left >= 0 and right <= 200 * zoom for left, right, _ in boxes)
        assert all(abs(a[2] - b[2]) > 11.9 or a[1] <= b[0] or b[1] <= a[0] for a, b in combinations(boxes, 2))


def test_every_landmark_of_the_trade_off_has_its_label(report_of):
    rows = report_of("example").figures["gain_against_quality_human"].chart.data.filter(pl.col("tag") != "")
    assert rows["label_x"].count() == rows.height > 10


def test_the_texts_open_on_unsteered_text_against_a_recommended_strength(report_of):
    report = report_of("example")
    browser = report.sections["texts"].blocks[-1]
    style, strength = (
        report.tables["recommendations"].frame.top_k(1, by="gain").select("style", "strength").row(0)
    )
    names = [browser.conditions[index]["name"] for index in browser.start]
    assert names == [f"{style}, strength 0.00", f"{style}, strength {strength:.2f}"]
    assert all(text["remark"].startswith("model-written") for text in browser.texts)


def test_a_study_without_texts_says_how_to_add_them(report_of):
    (block,) = report_of("pairwise").sections["texts"].blocks
    assert isinstance(block, Missing)
    assert "no texts" in block.text
    assert "humaneval-steer ingest" in block.command


def test_a_figures_altair_chart_is_the_same_drawing_and_can_be_changed(report_of):
    for figure in report_of("rated").figures.values():
        spec = figure.chart.properties(title="Mine").to_dict(validate=False)
        assert spec["title"] == "Mine"
        assert sorted(map(len, spec["datasets"].values())) == sorted(
            map(len, figure.spec["datasets"].values())
        )
        assert (
            json.dumps(spec).count('"mark":') == json.dumps(figure.spec).count('"mark":') - 1
        )  # the theme's
    assert (
        report_of("rated").figures["heat_map"].chart.interactive().to_dict()["params"][0]["value"] == "0.20"
    )


@pytest.mark.parametrize(
    ("factors", "names"),
    [({}, ["all texts"]), ({"control": ["off", "on", "on"]}, ["off", "on"])],
)
def test_texts_need_no_prompt_and_a_factor_may_have_any_name(factors, names):
    texts = pl.DataFrame({"stimulus": list("abc"), "text": list("xyz"), **factors}).with_columns(
        prompt=pl.lit(None, pl.String), n_tokens=pl.Series([None, None, 3]), is_control=False
    )
    described = pl.DataFrame([{"factor": name, "is_numeric": False, "baseline": None} for name in factors])
    summary, browser = build(Data({"generations": texts, "factors": described})).blocks
    assert "A model wrote 1 of them." in summary.text
    assert (browser.prompts, [each["name"] for each in browser.conditions]) == ([None], names)
    assert [text["remark"] for text in browser.texts] == ["", "", "model-written"]
