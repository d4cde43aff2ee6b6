"""Keeping the plan that `power` made, for the report."""

from collections.abc import Mapping

import polars as pl

from humaneval_steer.steps.shared.context import Context
from humaneval_steer.warehouse import Step

_TABLES = ("power", "power_assumptions", "power_components", "power_analytic")


def store_plan(context: Context, tables: Mapping[str, pl.DataFrame]) -> None:
    """Replace the last plan, if there is a study to keep it in."""
    if not (context.warehouse.path.exists() or context.study_file.exists()):
        return
    is_simulated = tables["power_assumptions"]["source"].item() == "simulated pilot"
    details = {"currency": context.settings.power.currency}
    with context.write(
        Step("power", origin="simulated" if is_simulated else None, details=details)
    ) as writer:
        for name in _TABLES:
            writer.delete(name)
            writer.insert(name, tables.get(name, pl.DataFrame()))
