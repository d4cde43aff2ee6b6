-- One row per attempt, condition and scale that was rated, without controls.
select
    attempt,
    condition_id,
    scale,
    count(*) as n_rated, -- Texts rated in the cell.
    min(stored_ratings.step) as step -- The first step that brought one of these ratings.
from stored_ratings
join stored_stimuli using (stimulus)
join stored_conditions using (condition_id)
where not is_control
group by attempt, condition_id, scale
