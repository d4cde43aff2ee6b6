-- One row per scale and pair of scorers: the difference between their correlations with the texts' mean ratings.
-- key: scale, scorer, reference
-- topics: ratings
create table scorer_comparisons (
    scale varchar not null,
    scorer varchar not null, -- The scorer with the higher correlation, in absolute value.
    reference varchar not null, -- The other scorer.
    n_texts integer not null, -- Rated texts that both scored.
    r double check (r between -1 and 1), -- The scorer's Pearson's r.
    r_reference double check (r_reference between -1 and 1), -- The other scorer's.
    estimate double, -- The absolute value of r minus that of r_reference.
    conf_low double,
    conf_high double,
    p_value double check (p_value between 0 and 1),
    p_adjusted double check (p_adjusted between 0 and 1),
    is_significant boolean not null -- Whether p_adjusted is below .05.
)
