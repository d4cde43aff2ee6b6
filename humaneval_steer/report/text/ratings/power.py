"""A plan in words, for the command line and the report alike."""

from typing import Any

import polars as pl

from humaneval_steer.report.formats import count, label, listing, money, number, percent

Assumptions = dict[str, Any]


def basis(given: Assumptions) -> str:
    """What was simulated."""
    if given["source"] == "paper":
        source = (
            "the emotion paper's means, SDs and agreement (from a published study in which people rated "
            "emotions in generated texts from 0 to 7), with an assumed split of the variance between texts "
            "and raters"
        )
    else:
        size = f"{count(given['n_raters'], 'rater')} and {count(given['n_prompts'], 'prompt')}"
        source = f"the variance components of a {given['source']} of {size}"
    growth = " at the highest strength, and grows in proportion to the strength"
    found, each = "a style's effect is significant at any strength", "styles"
    if not given.get("is_steering", True):
        growth, each = "", "scales"
        found = "the best condition differs significantly from at least one other"
    effect = (
        "The true effects are taken to be those observed there, which overstates power if they were "
        "overestimated."
        if given["effect"] is None
        else f"The true effect is {label(given['effect'])} scale points{growth}."
    )
    return (
        f"A simulation-based power analysis (Green and MacLeod, 2016) ran {given['n_simulations']:,} "
        f"simulated studies per design, using {source}. The simulated ratings are censored at the ends of "
        "the scale, as in a Tobit model (Tobin, 1958). "
        f"{effect} Power is the probability that {found}, by the test that the design calls for and after "
        f"Holm's adjustment. It is averaged over the {each}."
    )


def prices(given: Assumptions) -> str:
    """What the costs assume."""
    currency, pace, others = given.get("currency"), "", ""
    if given["minutes_per_text"] is not None:
        pace = (
            f"A rater is taken to need {number(given['minutes_per_text'], 1)} minutes per text, and "
            f"{number(given['overhead_minutes'], 1)} more for consent, screening and other questions. "
        )
        others = " (and the same hourly rate for other surveys)"
    return (
        f"{pace}Costs assume a reward of {money(given['reward'], currency)} for "
        f"{count(given['n_texts'], 'text')}{others}, {money(given['screen_out_pay'], currency)} for each "
        f"of the {percent(given['screen_out_share'], 1)} who are screened out, a platform fee of "
        f"{percent(given['fee'], 1)}, no tax, and that {percent(given['exclusion_share'], 1)} of "
        "finishers are paid but excluded."
    )


def verdict(designs: pl.DataFrame, given: Assumptions) -> list[str]:
    """The cheapest design that reaches the target, or the best that falls short."""
    target = f"{percent(given['target'])} power"
    if designs["is_cheapest"].any():
        row = designs.filter("is_cheapest").row(0, named=True)
        opening = f"The cheapest design tried that reaches {target} is"
    else:
        row = designs.sort("power", "cost", descending=[True, False]).row(0, named=True)
        opening = f"No design tried reaches {target}, so try more prompts or raters. The best is"
    texts = count(row["texts_per_rater"], "text")
    workload = {
        "prompt": f"Each rater gets one prompt's {texts}",
        "blocks": f"Each rater gets a block of up to {texts} (texts_per_rater in [survey])",
        "crossed": f"Each rater gets all {texts} (texts_per_rater in [survey])",
    }[row["design"]]
    if row["minutes"] is not None:
        workload += f", in {number(row['minutes'], 0)} minutes"
        workload += f", for {number(row['rater_hours'], 1)} rater-hours in all"
    sentences = [
        f"{opening} {count(row['n_prompts'], 'prompt')} with {count(row['raters_per_prompt'], 'rater')} "
        f"each. {workload}. The design has {percent(row['power'])} power, needs "
        f"{row['n_recruited']:,} people to be recruited, and costs "
        f"{money(row['cost'], given.get('currency'))}."
    ]
    if row["power_weakest"] < row["power"]:
        sentences.append(
            f"In that design, {row['weakest']} has the lowest power, {percent(row['power_weakest'])}, and "
            f"the probability of detecting every effect is {percent(row['power_all'])}."
        )
    return sentences


def analytic(table: pl.DataFrame) -> str:
    """The repeated-measures calculation at its highest target."""
    rows = table.filter(pl.col("target") == pl.col("target").max()).sort("term").to_dicts()
    needs = listing(f"{row['n_raters']:,} for {row['term']} ({row['n_levels']:,} levels)" for row in rows)
    return (
        "An analytic power calculation (Cohen, 1988) for a repeated-measures "
        f"F-test of a small effect (f = {number(rows[0]['f'])}) with {percent(rows[0]['target'])} power "
        f"asks for these numbers of raters: {needs}. It treats the texts as fixed effects, so it does not "
        "say how many prompts are needed."
    )


def cheapest_by_prompts(designs: pl.DataFrame) -> pl.DataFrame:
    """For each number of prompts, the design that will do in the least time, or else the most powerful."""
    effort = pl.coalesce("rater_hours", "n_raters")
    preferred = designs.sort(
        "n_prompts", ~pl.col("is_enough"), pl.when("is_enough").then(effort), -pl.col("power")
    )
    return preferred.unique("n_prompts", keep="first", maintain_order=True)
