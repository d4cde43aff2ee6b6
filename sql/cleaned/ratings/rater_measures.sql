-- One row per person, with all that the exclusion rules look at.
with prompts as (
    select coalesce(prompt, '') as prompt, count(distinct (condition_id, scale)) as n_rated_cells
    from (select distinct stimulus, scale from stored_ratings) as rated
    join stored_stimuli using (stimulus)
    join stored_conditions using (condition_id)
    where not is_control
    group by all
),

-- A finisher does not lack a text that nobody rated, since it may never have existed.
owed as (
    select attempt, max(n_rated_cells) as n_owed
    from stored_ratings
    join stored_stimuli using (stimulus)
    join prompts on prompts.prompt = coalesce(stored_stimuli.prompt, '')
    group by attempt
),

covered as (
    select
        rater_progress.*,
        is_complete,
        least(n_grid_cells, case when is_complete and is_finisher then greatest(n_owed, n_cells) end) as n_expected,
        round(1 - n_cells / nullif(n_expected, 0), 9) as missing_share,
        is_complete and coalesce(
            missing_share > case when imputation = 'drop_rater' then 0 else max_missing end, false
        ) as is_incomplete,
        case when is_finisher and not (is_complete and missing_share > 0.1) then duration / n_texts end as pace
    from rater_progress
    left join owed using (attempt)
    cross join completeness
    cross join rules
),

-- Instructions take a fixed time, which slows a light worker's pace. So nobody is compared with people who did
-- under half as much. Whoever has too few such peers is compared with those who did 20 texts or more,
-- unless their time may be that of only one of several waves.
paced as (
    select
        covered.*,
        case
            when n_texts <= 40 or not is_one_wave or count(pace) over peers >= 3 then median(pace) over peers
            else median(pace) filter (where n_texts >= 20) over ()
        end as usual_pace
    from covered
    window peers as (order by n_texts desc range between unbounded preceding and n_texts // 2 following)
)

select
    rater,
    attempt,
    status,
    reason,
    is_withdrawn,
    is_finished,
    duration,
    round(usual_pace * nullif(n_texts, 0), 9) as median_duration, -- Seconds that the person's texts take at comparable finishers' median time per text.
    n_ratings,
    n_texts,
    n_passages,
    n_right,
    has_failed_screening,
    missing_share, -- Share of the design's cells (conditions by scales) that the person lacks.
    is_complete, -- Whether the design is complete: every rater is meant to see every condition.
    is_incomplete -- Whether the person lacks too many cells of a complete design.
from paced
