-- What the plan in power rests on. One row.
create table power_assumptions (
    source varchar not null, -- paper, pilot or simulated pilot.
    n_prompts integer, -- The pilot's prompts.
    n_raters integer, -- The pilot's included raters.
    n_texts integer not null, -- Texts per rater in the survey that the settings describe.
    effect double, -- The true gain at the highest strength, in scale points, or a win rate's lead over one half. Null if the source's own means were used.
    target double not null, -- The power wanted.
    reward double not null, -- Pay for finishing that survey. Others pay in proportion to their time.
    screen_out_pay double not null, -- Pay for someone who is screened out.
    fee double not null, -- The platform's share, on top of all pay.
    screen_out_share double not null, -- Share of those who start that is screened out.
    exclusion_share double not null, -- Share of those who finish that is excluded.
    n_simulations integer not null, -- Simulated studies per design. 0 for votes, whose power is computed.
    step integer not null,
    minutes_per_text double, -- The raters' pace. Null in a plan from format 1.
    overhead_minutes double -- Each rater's time for consent, screening, demographics and attention checks.
)
