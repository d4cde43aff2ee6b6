-- One row per control and measure of damage that passed its check, as `damage` has for the other conditions.
-- topics: ratings
create table control_damage (
    {factors}
    control_method varchar not null, -- prompt or random_vector.
    {losses}
)
