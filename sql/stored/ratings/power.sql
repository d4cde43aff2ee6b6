-- One row per planned design: its power, its time and its cost.
-- It is the record of a plan, so later data leave it as it is. power_assumptions says what it rests on.
-- key: design, n_prompts, raters_per_prompt, n_raters
create table power (
    n_prompts integer not null,
    raters_per_prompt integer not null, -- Included raters for each text, or for each pair.
    n_raters integer not null, -- Included raters in all.
    power double not null check (power between 0 and 1), -- Chance that a style's effect is established after Holm's adjustment, averaged over styles. For votes, that of the one pair that differs.
    conf_low double not null, -- Lower end of the 95% interval for the simulation's error.
    conf_high double not null, -- Upper end of that interval.
    power_all double not null check (power_all between 0 and 1), -- Chance that every style's effect is established.
    power_weakest double not null check (power_weakest between 0 and 1), -- The lowest of the styles' chances.
    weakest varchar not null, -- The style that has it.
    n_paid integer not null, -- People who finish and get the reward, those excluded later among them.
    n_recruited integer not null, -- Those, and the people who are screened out.
    cost_rewards double not null, -- The rewards.
    cost_screen_outs double not null, -- Pay for those screened out.
    cost_fees double not null, -- The platform's fee on both.
    cost double not null, -- The sum of the three.
    is_enough boolean not null, -- Whether power reaches the target.
    is_cheapest boolean not null, -- Whether this is the design that does so in the fewest rater-hours.
    step integer not null,
    design varchar check (design in ('prompt', 'blocks', 'crossed', 'pairs')), -- What a rater gets: prompt (all its texts), blocks (one of them), crossed (all texts) or pairs (to vote on).
    texts_per_rater integer, -- The most texts that one person rates.
    minutes double, -- The time that they take, with consent and screening. Null in a plan from format 1.
    rater_hours double -- The time of all included raters.
)
