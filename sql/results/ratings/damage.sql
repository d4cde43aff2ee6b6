-- One row per condition, besides the baseline and the controls, and measure of damage that passed its check.
-- topics: ratings
create table damage (
    {factors}
    {losses}
)
