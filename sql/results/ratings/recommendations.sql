-- One row per style and sign of strength: the strength with the largest supported gain that keeps quality within the margin.
-- topics: ratings
create table recommendations (
    style varchar,
    strength double, -- The recommended strength. Null if none is supported.
    {factors}
    basis varchar not null check (basis in ('human', 'automatic')), -- human or automatic.
    reason varchar not null, -- Why, in words.
    tied_strengths double[] not null, -- Strengths that can't be told apart from it.
    {gain_and_cost}
    goal varchar not null,
    is_negative boolean not null
)
