-- One row per scale, scorer and level: how automatic scores follow mean ratings on the scale's own texts.
-- key: scale, scorer, level
-- topics: ratings
create table alignment (
    scale varchar not null,
    scorer varchar not null,
    {correlation}
)
