-- One row per text feature, source, scale of quality and level: how closely the two go together.
-- key: feature, source, scale, level
-- topics: ratings
create table feature_correlations (
    feature varchar not null, -- The text feature.
    source varchar not null, -- Who judged the quality: human, or a scorer.
    scale varchar not null,
    {correlation}
)
