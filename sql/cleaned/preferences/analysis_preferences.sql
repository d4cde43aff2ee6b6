-- One row per vote and scale that is analysed: those of included people, of people who are not named, and of judges.
select
    source,
    raters.rater,
    -- Votes on the same two texts are alike, as a prompt's are. A ranking's pairs stay together by their screen.
    coalesce(
        named_votes.prompt,
        case when screen is null and first_length + second_length is not null then 'texts ' || item end
    ) as prompt, -- The prompt. Where a file gives only the texts, each pair of them stands for one.
    scale, first, second, outcome, screen, first_length, second_length, item
from named_votes
left join raters using (attempt)
where attempt is null or raters.is_included
