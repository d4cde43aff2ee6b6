-- One row per scorer that `score` has run. Ingested scorers are not listed.
-- key: scorer
-- topics: ratings
create table scorers (
    scorer varchar not null,
    kind varchar not null, -- classifier, zero_shot, probe, judge, llm, damage or text_features.
    model varchar, -- The model behind it.
    description varchar not null, -- How it scores, in a sentence or two.
    is_valid boolean, -- True if it passed all its checks, and false if it failed one. Null if it has none, or one could not run.
    step integer not null
)
