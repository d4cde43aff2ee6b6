-- Whether every rater is meant to rate every condition on every scale. One row.
-- Each step is read once, because DuckDB 1.1 plans a stored view's step anew for each mention.
with margins as (
    -- One row per cell, per person and condition, and per person and scale. What a row is summed over is null.
    select
        attempt, condition_id, scale,
        bool_and(is_finisher) as is_finisher,
        count(*) as n_own_cells,
        sum(n_rated) as n_own_ratings,
        min(step) as step,
        max(n_rated) as n_most,
        quantile_disc(n_rated, 0.5) as n_usual
    from rated_cells
    join rater_progress using (attempt)
    where is_candidate
    group by grouping sets ((condition_id, scale), (attempt, condition_id), (attempt, scale))
),

-- One row per person, each with the size of the whole design.
workloads as (
    select
        attempt,
        bool_and(is_finisher) as is_finisher,
        sum(n_own_cells) filter (where scale is not null) as n_cells,
        sum(n_own_ratings) filter (where scale is not null) as n_in_grid,
        list({'condition_id': condition_id, 'scale': scale, 'step': step}) as own_margins,
        sum(count(*) filter (where attempt is null)) over () as n_grid_cells,
        sum(sum(n_usual) filter (where attempt is null)) over () as n_assigned,
        bool_or(bool_or(n_most > n_usual) filter (where attempt is null)) over () as has_excess
    from margins
    group by attempt
    qualify attempt is not null
),

-- Nobody rated more texts in a cell than is usual, and four finishers in five did nine tenths of the assignment.
assigned as (
    select
        *,
        count(*) filter (where is_finisher) over () as n_finishers,
        count(*) filter (where is_finisher and 10 * n_in_grid >= 9 * n_assigned) over () as n_done,
        not has_excess and n_done > 0 and 5 * n_done >= 4 * n_finishers as is_fixed
    from workloads
),

-- One row per person and level that they rated. The scale counts as one more factor, which has no name.
seen as (
    select
        attempt, is_finisher, n_cells, n_grid_cells, n_finishers, is_fixed,
        coalesce(factor, '') as factor,
        case when factor is null then scale else level end as seen_level,
        min(step) as step
    from (
        select * exclude (own_margins), unnest(case when is_fixed then own_margins else own_margins[1:1] end, recursive := true)
        from assigned
    ) as own
    left join (
        select condition_id, factor, level
        from (
            unpivot (select cast(columns(*) as varchar) from stored_conditions)
            on columns(* exclude (condition_id, is_control)) into name factor value level
        ) as factor_levels
        semi join stored_factors using (factor)
    ) as levels using (condition_id)
    where factor is not null or scale is not null or not is_fixed
    group by all
),

shares as (
    select
        *,
        count(*) over own / max(level_number) over (partition by factor) as seen_share,
        row_number() over own = 1 as stands_for_factor,
        row_number() over (partition by attempt) = 1 as stands_for_person
    from (select *, dense_rank() over (partition by factor order by seen_level) as level_number from seen) as numbered
    window own as (partition by attempt, factor)
),

-- Someone is thorough who rated nine tenths of the cells within the levels that they saw.
people as (
    select
        *,
        product(case when stands_for_factor then seen_share else 1 end) over (partition by attempt) as seen_part,
        is_finisher and 10 * n_cells >= round(9 * n_grid_cells * seen_part, 9) as is_thorough
    from shares
),

-- A level marks another wave if it came late and a finisher lacks it, or if two thorough people lack it.
-- One is enough for a scale, which someone may not be able to judge.
levels as (
    select
        max(n_grid_cells) as n_grid_cells,
        bool_and(is_fixed) as is_fixed,
        min(step) > min(min(step)) over () and count(*) filter (where is_finisher) < max(n_finishers) as came_late,
        sum(count(*) filter (where is_thorough and stands_for_person)) over ()
            - count(*) filter (where is_thorough) as n_lacking,
        case when factor = '' then 1 else 2 end as n_doubtful
    from people
    group by factor, seen_level
)

select
    n_grid_cells, -- Cells (conditions by scales) that were rated.
    exists (select 1 from stored_factors)
        and coalesce(
            is_declared_complete,
            is_clear and not exists (select 1 from surveys semi join stored_attempts using (survey) where is_blocked),
            false
        ) as is_complete -- Whether the design is complete: every rater is meant to see every condition.
from (
    select cast(max(n_grid_cells) as bigint) as n_grid_cells, bool_and(is_fixed and not came_late and n_lacking < n_doubtful) as is_clear from levels
) as verdict
cross join rules
