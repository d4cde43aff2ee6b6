-- One row per person on the recruiting platform or in the survey, with how the two records fit together.
-- Rows of ratings with no rater id are not people, and are here only if a decision names them.
with visits as (
    select
        rater,
        count(*) as n_visits,
        count(*) filter (where not coalesce(is_preview, false)) as n_real_visits,
        bool_or(platform = 'unknown') as has_no_rater,
        bool_or(is_identified) as is_identified,
        bool_or(has_consented) as has_consented,
        bool_or(attempt in (select attempt from answers union select attempt from stored_screening)) as has_answers
    from stored_attempts
    group by rater
),

judges as (
    select rater from stored_trials where rater is not null
    union
    select rater from stored_coordinates where rater is not null
),

gathered as (
    select
        raters.*,
        coalesce(n_visits, 0) as n_visits,
        coalesce(n_real_visits, 0) as n_real_visits,
        coalesce(is_identified, true) as is_identified,
        coalesce(has_no_rater, false) as has_no_rater,
        has_consented,
        coalesce(has_answers, false) or rater in (select rater from judges) as has_data
    from raters
    left join visits using (rater)
)

select
    rater,
    case
        when has_no_rater then 'no_rater'
        when n_visits > 0 and n_real_visits = 0 and status is null then 'previewed'
        -- Those who decline are asked to return their submission, which is not a withdrawal.
        when not has_consented then 'declined_consent'
        -- Prolific withholds every rejected person's demographics, which is not one either.
        when is_withdrawn and status <> 'rejected' then 'withdrawn'
        when has_data and status is not null then 'matched'
        when has_data and exists (from stored_submissions) then 'no_submission'
        when has_data then 'survey_only'
        when status in ('approved', 'partially_approved', 'awaiting_review') then 'paid_no_data'
        else 'no_data'
    end as account, -- Where the person stands; see ledger_counts.
    n_real_visits > 1 as is_restarted, -- Whether they came more than once. The first complete visit counts.
    status, -- Prolific's status. Null if it lists no submission.
    n_visits, -- Visits to the survey, previews included.
    is_identified, -- False if the survey got no usable id.
    has_data, -- Whether any visit has ratings, votes, screening answers or triplet judgments.
    is_finished, -- Whether the visit that counts reached the last page. Null if not recorded.
    n_ratings,
    gathered.is_included, -- Whether their ratings or judgments are analysed.
    reason, -- The first rule that excludes them. Null if included.
    case stored_decisions.is_included when true then 'include' when false then 'exclude' end as decision, -- What the researcher decided by hand.
    stored_decisions.note
from gathered
left join stored_decisions using (rater)
where not has_no_rater or stored_decisions.is_included is not null
order by account, rater
