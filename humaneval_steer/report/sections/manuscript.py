"""The results in APA style, to take into a paper."""

from humaneval_steer.report.blocks import Block, Details, Heading, Paragraph, Section, Verbatim
from humaneval_steer.report.data import Data
from humaneval_steer.report.text.summary import paragraphs

POSITION = 90


def build(data: Data) -> Section | None:
    written = paragraphs(data)
    if not written:
        return None
    mark = "[Simulated data] " * data.is_simulated
    texts: list[Block] = [
        block for topic, text in written.items() for block in (Heading(topic), Verbatim(mark + text))
    ]
    whole: list[Block] = [
        Paragraph("This command writes the methods, these results and every table, in Markdown and LaTeX:"),
        Verbatim("humaneval-steer export manuscript"),
    ]
    return Section("For a manuscript", [Details("Results in APA format", texts, is_printed=False), *whole])
