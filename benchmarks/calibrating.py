"""`calibrate` beside the sweeps that it replaces: their CPU time, and how well their choices steer.

Usage: python benchmarks/calibrating.py [--style joy] [--tokens 24] [--dtype bfloat16]

Needs the `models` extra. All sides start from the same stored vectors, load their own models, and answer the
same twelve calibration prompts at the same length. A sweep is `generate` and `score`, without the analysis.
It has the paper's seven strengths, already scaled to each set of layers, which a newcomer would have to find
out first. Each side's best setting is then tested on the 19 starter prompts, which no side has seen.
"""

import argparse
import shutil
import tempfile
import time
import tomllib
from pathlib import Path
from typing import Any

import polars as pl

from humaneval_steer import Study
from humaneval_steer.resources import data_path
from humaneval_steer.steps.calibrate.search import layer_sets
from humaneval_steer.vocabulary import DAMAGE_MARGIN

MODEL, N_LAYERS = "HuggingFaceTB/SmolLM2-135M-Instruct", 30
STRENGTHS = [0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35]
SCALING = {N_LAYERS: 1, N_LAYERS // 3: 3, 1: 10}  # By the number of layers.
FEW = layer_sets(N_LAYERS)
SWEEPS = {
    "Sweep of every layer": [*FEW[:2], *([layer] for layer in range(N_LAYERS))],
    "Sweep of calibrate's five sets": FEW,
}
OUTCOMES = """
    with own as (
        select intervention, strength, 'gain' as scale, avg(coalesce(score, 0)) as value
        from stimuli left join (from scores where scorer = 'probe' and scale = '{style}') using (stimulus)
        group by all
        union all
        select intervention, strength, scale, avg(kept) from stimuli join intactness using (stimulus)
        group by all
    )
    select intervention, own.strength,
        max(own.value - plain.value) filter (where scale = 'gain') as gain,
        max(plain.value - own.value) filter (where scale <> 'gain') as loss
    from own join (from own where strength = 0) as plain using (intervention, scale)
    where own.strength > 0
    group by all
    order by all
"""


def named(layers: list[int]) -> str:
    return f"{layers[0]} to {layers[-1]}" if len(layers) > 1 else str(layers[0])


def grid(layers: list[int]) -> dict[str, Any]:
    strengths = [round(strength * SCALING[len(layers)], 2) for strength in STRENGTHS]
    return {"name": named(layers), "layers": layers, "strengths": strengths}


def best(outcomes: pl.DataFrame) -> dict[str, Any]:
    """The largest gain with intact text."""
    return outcomes.filter(pl.col("loss") <= DAMAGE_MARGIN).sort("gain").row(-1, named=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--style", default="joy")
    parser.add_argument("--tokens", type=int, default=24)
    parser.add_argument("--dtype", default="bfloat16")
    options = parser.parse_args()
    prompts = data_path("calibration_prompts.txt").read_text(encoding="utf-8").splitlines()
    query = OUTCOMES.format(style=options.style)
    with tempfile.TemporaryDirectory() as name:
        vectors = Path(name, "vectors.duckdb")

        def study(label: str, **generation: Any) -> Study:
            path = Path(name, f"{label}.duckdb")
            if vectors.exists() and not path.exists():
                shutil.copy(vectors, path)
            decoding = {"max_new_tokens": options.tokens, "repetition_penalty": 1.1}
            return Study(
                path,
                model={"name": MODEL, "dtype": options.dtype},
                corpus={"source": "starter"},
                generation={"styles": [options.style], **decoding, **generation},
                calibration={"max_new_tokens": options.tokens},
                scoring={"classifier": "probe", "judge": False},
            )

        def swept(label: str, **generation: Any) -> tuple[float, int, pl.DataFrame]:
            study(label, **generation).vectors()  # Each intervention gets its copy, which is not timed.
            own, start = study(label, **generation), time.process_time()
            own.generate()
            own.score()
            seconds = time.process_time() - start
            with own.warehouse.read() as reader:
                n_steered = reader.value("select count(*) from stimuli where strength > 0")
                return seconds, n_steered + len(prompts), reader.query(query)

        start = time.process_time()
        study("vectors").vectors()
        swept("warm-up", prompts=prompts[:3], interventions=[{"name": "a", "strengths": [0.1]}])
        setup, start = time.process_time() - start, time.process_time()
        found = study("calibrate").calibrate()
        costs = {"`calibrate`": (time.process_time() - start, (len(found.trials) + 1) * len(prompts))}
        chosen = tomllib.loads(found.settings)["generation"]
        layers = FEW[0] if chosen["layers"] == "all" else chosen["layers"]
        sides = {"`calibrate`": {"layers": layers, "strengths": chosen["strengths"]}}
        for number, (side, sets) in enumerate(SWEEPS.items()):
            grids = {named(each): grid(each) for each in sets}
            seconds, n_texts, outcomes = swept(str(number), prompts=prompts, interventions=[*grids.values()])
            costs[side], sides[side] = (seconds, n_texts), grids[best(outcomes)["intervention"]]
        # A study goes on to try a range of strengths, so each side brings its layers and their strengths.
        finalists = [{**own, "name": side.lower()} for side, own in sides.items()]
        *_, tested = swept("test", interventions=finalists)

    print(f"Imports, vectors and a warm-up, which all sides share, took {setup:.0f} s.\n")
    print("| Search | Texts | CPU time | `calibrate`'s share | Layers | Best strength | Gain | Loss |")
    print("|---|--:|--:|--:|---|--:|--:|--:|")
    for side, (seconds, n_texts) in costs.items():
        top = best(tested.filter(intervention=side.lower()))
        print(
            f"| {side} | {n_texts:,} | {seconds:.1f} s | {costs['`calibrate`'][0] / seconds:.0%} | "
            f"{named(sides[side]['layers'])} | {top['strength']:g} | {top['gain']:.2f} | {top['loss']:.2f} |"
        )
    print("\nOn the test prompts:", *tested.rows(), sep="\n")


if __name__ == "__main__":
    main()
