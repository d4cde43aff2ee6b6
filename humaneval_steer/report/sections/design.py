"""The design, for the opening of the methods."""

import json
from itertools import groupby
from typing import Any

from humaneval_steer.report import formats
from humaneval_steer.report.blocks import Finding, Method, Section
from humaneval_steer.report.conditions import grid, level_labels
from humaneval_steer.report.data import Data

POSITION = 5


def build(data: Data) -> Section:
    sentences = [_factors(data), _assignment(data), *_scales(data)]
    text = " ".join(filter(None, sentences))
    methods = [Method("Design", text), Method("Generation", _generation(data))]
    return Section("Design", [], _unrated(data), [method for method in methods if method.text])


def _unrated(data: Data) -> list[Finding]:
    if not (data.is_unrated and data.design.get("n_raters") and data.has("generations")):
        return []
    evidence = "The findings below describe the simulation, and say nothing about the texts on this page."
    return [Finding("The responses are simulated, and no person rated these texts.", evidence, "caution")]


def _generation(data: Data) -> str:
    details = data.details("generate")
    if not details:
        return ""
    configs = {
        name: {key.removeprefix("generation."): value for key, value in own.items()}
        for name, own in details["recipe"].get("interventions", {None: details["recipe"]}).items()
    }
    config = next(iter(configs.values()))
    if None in configs:
        model = data.details("vectors")
        revision = f" (revision {model['revision']})" if model["revision"] else ""
        how = f"They were written by {model['model']}{revision}, with {_steering(config)}."
    else:
        how = " ".join(_intervention(data, name, own) for name, own in configs.items())
    decoding = "Decoding was greedy"
    if config["temperature"]:
        decoding = (
            f"Tokens were sampled at temperature {config['temperature']:g} and top-p {config['top_p']:g}"
        )
    system = f" The system prompt was “{config['system']}”" if config.get("system") else ""
    return (
        f"Activation steering (Turner et al., 2023) produced the texts. {how} {decoding}, with a repetition "
        f"penalty of {config['repetition_penalty']:g} and at most {config['max_new_tokens']:,} new "
        f"tokens.{system}"
    )


def _steering(config: dict[str, Any]) -> str:
    layers = config["layers"]
    where = (
        "every layer"
        if layers == "all"
        else f"layer{'s' * (len(layers) > 1)} {formats.listing(layers, most=99)}"
    )
    when = ", during the response alone" if config.get("positions") else ""
    return f"the style vector times the strength added to the output of {where}{when}"


def _intervention(data: Data, name: str, config: dict[str, Any]) -> str:
    opening = f"For {name}, they were written by {config['model.name']}"
    if "layers" not in config:
        wordings = [
            f"“{text}” ({key.replace('instruction', 'strength')})"
            for key, text in config.items()
            if key.startswith("instruction ")
        ]
        listed = formats.listing(wordings, most=99, last="or")
        return f"{opening}, with no vector and the prompt followed by {listed}."
    steps = (
        json.loads(row["details"])
        for row in data["provenance"].filter(verb="vectors").sort("step").to_dicts()
    )
    made = {each.get("vector_set"): each for each in steps}.get(name, {})
    revision = f" (revision {made['revision']})" if made.get("revision") else ""
    method = f" (extraction: {made['extraction'].replace('_', ' ')})" if "extraction" in made else ""
    return f"{opening}{revision}, with {_steering(config)}{method}."


def _factors(data: Data) -> str:
    means = grid(data["descriptives" if data.has_ratings else "score_descriptives"])
    if means.is_empty():
        return ""
    if not data.factors:
        return "The texts are not divided into conditions."
    levels = {f.name: level_labels(means.get_column(f.name).unique().sort()) for f in data.factors}
    described = [f"{name} ({formats.listing(labels, most=12)})" for name, labels in levels.items()]
    prompts = (
        f", over {formats.count(data.design['n_prompts'], 'prompt')}" if data.design["n_prompts"] else ""
    )
    return f"The texts vary in {formats.listing(described)}{prompts}."


def _assignment(data: Data) -> str:
    if not data.has_ratings or not data.factors:
        return ""
    if data.design["is_complete"]:
        return "The design was within-subjects: every rater was meant to see every condition."
    return (
        "The analysis does not need every rater to have seen every condition, so no rating was imputed and "
        "nobody was excluded for missing ratings."
    )


def _scales(data: Data) -> list[str]:
    scales = [scale for scale in data.scales if scale.name not in data.yes_no_scales]
    traits = {
        "answers are yes (1) or no (0)": data.yes_no_scales,
        "lower is better": sorted(set(data.lower_is_better)),
    }
    return [
        f"Ratings of {formats.listing((scale.name for scale in alike), most=12)} run from "
        f"{formats.label(lowest)} to "
        f"{formats.label(highest)}{'' if is_declared else ' (inferred from the data)'}."
        for (lowest, highest, is_declared), alike in groupby(
            scales, lambda s: (s.minimum, s.maximum, s.is_declared)
        )
    ] + [f"On {formats.listing(names)}, {trait}." for trait, names in traits.items() if names]
