-- One row per style and strength: the gain and the cost behind `recommendations`.
-- topics: ratings
create table tradeoffs (
    style varchar,
    strength double not null,
    {factors}
    basis varchar not null check (basis in ('human', 'automatic')), -- human or automatic.
    {gain_and_cost}
    is_supported boolean not null, -- Whether the gain points the wanted way and passes Holm's adjustment.
    is_acceptable boolean not null, -- Whether quality stays within the margin, here and at every weaker strength.
    is_recommended boolean not null, -- Whether this is the largest gain that is both.
    is_tied boolean not null, -- Whether it is both, and can't be told apart from the recommended one.
    is_collapsed boolean not null, -- Whether quality is worse by more than the margin, with one-sided 95% confidence.
    goal varchar not null,
    is_negative boolean not null,
    largest_loss double, -- The largest estimated loss on any quality scale, as a multiple of its margin, or in points if that is 0.
    largest_loss_scale varchar -- The quality scale with that loss.
)
