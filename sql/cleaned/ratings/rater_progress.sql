-- One row per person: how much they rated, and whether they passed the screening.
with passages as (
    select attempt, count(*) as n_passages, count(*) filter (where is_right) as n_right
    from screening
    group by attempt
),

workloads as (
    select attempt, count(distinct page) as n_texts, min(step) = max(step) as is_one_wave
    from answers
    group by attempt
),

coverage as (
    select attempt, count(*) as n_cells, cast(sum(n_rated) as bigint) as n_in_grid
    from rated_cells
    group by attempt
),

gathered as (
    select
        participants.*,
        coalesce(attempts.n_ratings, 0) as n_ratings,
        coalesce(workloads.n_texts, 0) as n_texts, -- Texts that the person rated, or pairs that they voted on.
        coalesce(coverage.n_cells, 0) as n_cells, -- Cells (conditions by scales) that they rated.
        is_one_wave, -- Whether all their ratings came in one step.
        n_in_grid, -- Their ratings, without those of controls.
        n_passages, -- Screening passages shown.
        n_right, -- Screening passages answered rightly.
        -- Someone who stopped early is held to the usual number of passages.
        greatest(n_passages, quantile_disc(n_passages, 0.5) over ()) as n_due -- Screening passages that they are held to.
    from participants
    left join attempts using (attempt)
    left join passages using (attempt)
    left join workloads using (attempt)
    left join coverage using (attempt)
)

select
    gathered.*,
    not list_contains(skipped, 'failed_screening') and coalesce(
        status = 'screened_out'
        -- Someone who left during the screening failed it only if they could no longer pass.
        or case when n_ratings > 0 then n_right else n_right + n_due - n_passages end
            < round(screening_share * n_due, 9),
        false
    ) as has_failed_screening, -- Whether too few were right, or Prolific lists the person as screened out.
    reason is null and not has_failed_screening and n_ratings > 0 as is_candidate, -- Whether they gave ratings, and passed the rules up to the screening.
    is_candidate and coalesce(is_finished, true) as is_finisher -- Whether they are a candidate who is not known to have stopped early.
from gathered
cross join rules
