-- One row per scale and contrast of a condition with unsteered text or a named baseline, or with another if there is neither.
-- The primary family is the source of the report's conclusions.
-- topics: ratings
create table effects (
    {factors}
    scale varchar not null,
    family varchar not null, -- primary (the style's own scale), quality, or spillover (exploratory).
    contrast varchar not null, -- The condition in words.
    reference varchar not null, -- What it is compared with: unsteered, or else the baseline or another condition, in words.
    reference_mean double not null, -- Mean of the reference.
    estimate double not null, -- The condition minus its reference: in rating points, in log-odds, or as a win rate.
    {inference},
    is_headline boolean not null, -- Whether a summary may claim it, with all families' false claims held to 5.5%.
    effect_size double,
    is_better boolean not null,
    marginal_factor varchar
)
