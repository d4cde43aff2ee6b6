"""How far steering has damaged each condition's texts."""

import polars as pl

from humaneval_steer.stats.arrays import floats, table
from humaneval_steer.stats.grid import Baselines, label
from humaneval_steer.stats.notes import collect_notes
from humaneval_steer.stats.ratings._effects import effect_rows
from humaneval_steer.stats.ratings._prepare import Factors, Prepared, checked_baselines, encode
from humaneval_steer.stats.ratings.comparisons import with_baseline
from humaneval_steer.stats.ratings.frames import tidy_ratings
from humaneval_steer.stats.roles import Roles


def damage_table(kept: Prepared, margin: float) -> pl.DataFrame:
    """Each condition's loss against the baseline, tested as `effects` are. `kept` holds `intactness`."""
    with collect_notes():  # they belong to `score_effects`
        found = effect_rows(kept, Roles(tuple(kept.scales), ()), "damage")
    pairs = {(label(each.levels), each.reference_label) for each in with_baseline(kept.grid)}
    rows = [
        row
        | {
            "loss": -row["estimate"],
            "conf_low": -row["conf_high"],
            "conf_high": -row["conf_low"],
            "margin": margin,
            "is_ruined": bool(-row["estimate"] > margin),
        }
        for row in found
        if (row["contrast"], row["reference"]) in pairs and row["marginal_factor"] is None
    ]
    measures = floats("loss", "conf_low", "conf_high", "margin")
    return table(rows, {**kept.grid.columns, "scale": pl.String, **measures, "is_ruined": pl.Boolean})


def control_damage(kept: pl.DataFrame, factors: Factors, baselines: Baselines, margin: float) -> pl.DataFrame:
    """The same for the controls, which `prepare` leaves out. `kept` has `is_control` and `method`."""
    frame, names = tidy_ratings(kept, factors)
    marked = frame.with_columns(control_method=pl.when("is_control").then("method"), is_control=False)
    data = encode(marked, [*names, "control_method"], checked_baselines(frame, names, baselines))
    return damage_table(data, margin).drop_nulls("control_method")
