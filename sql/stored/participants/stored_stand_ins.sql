-- One row per status from another file that Prolific's export overrides. It holds again if the export is removed.
-- key: submission
create table stored_stand_ins (
    submission varchar not null, -- The pseudonym that stands in for a submission's.
    rater varchar not null,
    status varchar not null, -- As in stored_submissions.
    is_consent_revoked boolean not null, -- As in stored_submissions.
    step integer not null
)
