"""The `ingest` verb."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from humaneval_steer.cli.common import DEFAULT_DB, Db, StudyFile, open_study
from humaneval_steer.errors import UserError

app = typer.Typer()

_NUMBER = r"\s*(-?\d*\.?\d+)\s*"
_RANGE = re.compile(rf"(?:(.+)=)?{_NUMBER}(?:,|:|\.\.|-|to){_NUMBER}")


def _column(text: str, metavar: str = "COLUMN") -> Any:
    return typer.Option(help=text, metavar=metavar)


@app.command()
def ingest(
    files: Annotated[
        list[Path] | None,
        typer.Argument(help="Ratings, exports, scores or triplets; or folders of them."),
    ] = None,
    report: Annotated[bool, typer.Option("--report", help="Also write the report.")] = False,
    out: Annotated[Path | None, typer.Option(help="Write the report here.")] = None,
    replace: Annotated[
        bool,
        typer.Option("--replace", help="Replace what these files brought before, and conflicting values."),
    ] = False,
    add: Annotated[bool, typer.Option("--add", help="Accept files that look like copies of others.")] = False,
    remove: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="Take out what a file brought.")
    ] = None,
    rater: Annotated[str | None, _column("Who rated.")] = None,
    stimulus: Annotated[str | None, _column("The id of the text.")] = None,
    prompt: Annotated[str | None, _column("The prompt or source that texts share.")] = None,
    factors: Annotated[str | None, _column("The experimental factors.", "A,B")] = None,
    scale: Annotated[str | None, _column("What was rated, in a long file.")] = None,
    rating: Annotated[str | None, _column("The rating, in a long file or as the only scale.")] = None,
    scales: Annotated[str | None, _column("The scales of a wide file.", "A,B")] = None,
    ignore: Annotated[str | None, _column("Columns to leave out.", "A,B")] = None,
    first: Annotated[str | None, _column("In a file of votes, what was shown first.", "A,B")] = None,
    second: Annotated[str | None, _column("What was shown second.", "A,B")] = None,
    winner: Annotated[str | None, _column("The votes, with one column for each scale.", "A,B")] = None,
    outcomes: Annotated[str | None, _column("The codes of those votes.", "FIRST,SECOND,TIE")] = None,
    ranking: Annotated[
        str | None, _column("Ranks, or lists such as A > B, to break into votes.", "A,B")
    ] = None,
    stack: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Columns to stack, as in 'fluency_{system}' or rater=ann,bob."),
    ] = None,
    from_path: Annotated[
        str, typer.Option(metavar="PATTERN", help="What a file's path says, as in '{system}.csv'.")
    ] = "",
    no_rater: Annotated[bool, typer.Option("--no-rater", help="The ratings have no rater ids.")] = False,
    average_repeats: Annotated[
        bool, typer.Option("--average-repeats", help="Average one rater's ratings of one text.")
    ] = False,
    scored: Annotated[str | None, _column("The scales that scores without a scale stand for.", "A,B")] = None,
    ranges: Annotated[
        list[str] | None,
        typer.Option(
            "--range", metavar="[SCALE=]LOW,HIGH", help="The possible ratings. Repeat it for each scale."
        ),
    ] = None,
    baseline: Annotated[
        list[str] | None,
        typer.Option(metavar="FACTOR=LEVEL", help="What to compare with. Default: a strength of 0, or none."),
    ] = None,
    lower_is_better: Annotated[
        str | None, _column("Scales or scores on which lower is better.", "A,B")
    ] = None,
    higher_is_better: Annotated[
        str | None, _column("Those on which higher is, despite the name.", "A,B")
    ] = None,
    quality: Annotated[str | None, _column("The scales or scores that measure quality.", "A,B")] = None,
    sheet: Annotated[str | None, typer.Option(help="The sheet of a workbook.")] = None,
    encoding: Annotated[
        str | None, typer.Option(help="The encoding of the files that are not UTF-8, such as mac_roman.")
    ] = None,
    scorer: Annotated[str | None, typer.Option(help="Who made the scores. Default: the file's name.")] = None,
    codebook: Annotated[Path | None, typer.Option(help="What the columns of your own survey mean.")] = None,
    source: Annotated[
        str | None, typer.Option(help="Whose votes or triplets: human, or a model's name.")
    ] = None,
    dimension: Annotated[str | None, typer.Option(help="What the triplets were judged on.")] = None,
    db: Db = DEFAULT_DB,
    study: StudyFile = None,
) -> None:
    """Load ratings, exports, scores and triplets, then analyse."""
    declared = dict(map(_parse_range, ranges or []))
    opened = open_study(db, study)
    if report or out:
        opened.prepare_report(out)
    opened.ingest(
        *files or [],
        rater=rater,
        stimulus=stimulus,
        prompt=prompt,
        factors=factors,
        scale=scale,
        rating=rating,
        scales=scales,
        ignore=ignore,
        first=first,
        second=second,
        winner=winner,
        outcomes=outcomes,
        ranking=ranking,
        range=declared.pop("", None),
        ranges=declared,
        baseline=dict(map(_parse_baseline, baseline)) if baseline else None,
        lower_is_better=lower_is_better,
        higher_is_better=higher_is_better,
        quality=quality,
        stack=stack or (),
        from_path=from_path,
        no_rater=no_rater,
        average_repeats=average_repeats,
        scored=scored,
        replace=replace,
        add=add,
        remove=remove or (),
        sheet=sheet,
        encoding=encoding,
        scorer=scorer,
        codebook=codebook,
        source=source,
        dimension=dimension,
    )
    if report or out:
        opened.report(out)


def _parse_range(text: str) -> tuple[str, tuple[float, float]]:
    match = _RANGE.fullmatch(text)
    if not match:
        raise UserError(
            f"--range {text} is not a range. Write it as 0,7 or, for one scale, valence=-100,100."
        )
    return match[1] or "", (float(match[2]), float(match[3]))


def _parse_baseline(text: str) -> tuple[str, str]:
    factor, _, level = text.partition("=")
    if not level:
        raise UserError(f"--baseline {text} names no level. Write it as FACTOR=LEVEL, as in system=base.")
    return factor, level
