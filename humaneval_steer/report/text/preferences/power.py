"""The plan of a preference study in words, for the command line and the report alike."""

from typing import Any

import polars as pl

from humaneval_steer.report.formats import count, money, percent

Assumptions = dict[str, Any]
"""The row of `power_assumptions`, with the `currency` and the `n_contrasts` of `power_components`."""


def basis(given: Assumptions) -> str:
    """What was computed."""
    if given["source"] == "paper":
        source = "the crowd's votes in LLMFAO (Ustalov, 2023)"
    else:
        source = f"a {given['source']} of {count(given['n_prompts'], 'prompt')}"
        source += f" and {count(given['n_raters'], 'rater')}" if given["n_raters"] else ""
    return (
        f"Power is the probability of finding a win rate of {percent(0.5 + given['effect'])}, with prompts "
        f"and raters as samples and Bonferroni's adjustment for {count(given['n_contrasts'], 'pair')} of "
        f"conditions. It comes from the noncentral t distribution, with the variance components of {source}."
    )


def prices(given: Assumptions) -> str:
    """What the costs assume."""
    return (
        f"Costs assume {count(given['n_texts'] // 2, 'pair')} per rater, a reward of "
        f"{money(given['reward'], given['currency'])}, a platform fee of {percent(given['fee'], 1)}, no tax, "
        f"and that {percent(given['exclusion_share'], 1)} are paid but excluded."
    )


def best_design(designs: pl.DataFrame) -> dict[str, Any]:
    """The cheapest design that reaches the target, or else the most powerful."""
    return designs.sort("is_cheapest", "power", -pl.col("cost"), descending=True).row(0, named=True)


def verdict(designs: pl.DataFrame, given: Assumptions) -> str:
    """The best design, with its power and cost."""
    best, target = best_design(designs), f"{percent(given['target'])} power"
    opening = (
        f"The cheapest design tried that reaches {target} is"
        if best["is_enough"]
        else f"No design tried reaches {target}, so try more prompts or raters. The best is"
    )
    pairs = count(best["n_prompts"] * given["n_contrasts"], "pair")
    return (
        f"{opening} {count(best['n_prompts'], 'prompt')} ({pairs} of texts) with "
        f"{count(best['raters_per_prompt'], 'rater')} per pair. It has {percent(best['power'])} power, needs "
        f"{best['n_recruited']:,} people to be recruited, and costs {money(best['cost'], given['currency'])}."
    )
