-- One row per scale: the variance components behind the plan in power. Each is a standard deviation in scale
-- points, before ratings are cut off at the ends of the scale. A preference study has one row, votes, where a win is 1.
-- key: scale
create table power_components (
    scale varchar not null,
    n_contrasts integer not null, -- Primary contrasts on this scale, or the pairs of conditions that meet.
    sd_prompt double not null, -- Between prompts.
    sd_text double not null, -- Between texts, beyond their prompt and condition.
    sd_rater double not null, -- Between raters' own levels.
    sd_rater_by_text double not null, -- A rater's lasting view of one text. 0 where nobody rated a text twice.
    sd_residual double not null, -- The rest.
    step integer not null,
    sd_rater_by_prompt double, -- The part of sd_rater that is new with each prompt.
    sd_rater_by_condition double -- The part of sd_rater_by_text and sd_residual that a rater repeats on every prompt.
)
