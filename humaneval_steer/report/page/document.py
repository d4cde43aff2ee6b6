"""A whole report."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from humaneval_steer.report import formats, theme
from humaneval_steer.report.blocks import Block, Details, Figure, Finding, Method, Section, Table
from humaneval_steer.report.bundle import vega_bundle
from humaneval_steer.report.conditions import Conditions
from humaneval_steer.report.data import Data, Source
from humaneval_steer.report.page import render as page
from humaneval_steer.report.sections import build_sections
from humaneval_steer.report.text import summary


@dataclass(frozen=True, repr=False)
class Report:
    """The sections of one study's report, by name and in order."""

    title: str
    facts: list[str]
    sections: dict[str, Section]
    is_simulated: bool

    @property
    def findings(self) -> list[Finding]:
        """The opening statements."""
        return [finding for section in self.sections.values() for finding in section.findings]

    @property
    def methods(self) -> list[Method]:
        """The paragraphs of the methods."""
        return [block for block in self._blocks() if isinstance(block, Method)]

    @property
    def figures(self) -> dict[str, Figure]:
        """Every figure, by a name that is safe as a file's."""
        return {block.name: block for block in self._blocks() if isinstance(block, Figure)}

    @property
    def tables(self) -> dict[str, Table]:
        """Every table, by a name that is safe as a file's."""
        return {block.name: block for block in self._blocks() if isinstance(block, Table)}

    def label(self, block: Figure | Table) -> str:
        """`Figure 2` or `Table 5`. Those that are folded away are counted apart, as `Table S1`."""
        in_view = {id(found) for section in self.sections.values() for found in section.blocks}
        is_main = id(block) in in_view
        siblings = self.figures if isinstance(block, Figure) else self.tables
        alike = [name for name, found in siblings.items() if (id(found) in in_view) == is_main]
        return f"{type(block).__name__} {'' if is_main else 'S'}{alike.index(block.name) + 1}"

    def html(self) -> str:
        """The report as one self-contained page."""
        return page.render(self)

    def __repr__(self) -> str:
        return "\n".join([self.title, *(f"- {found.claim} {found.evidence}" for found in self.findings)])

    def _repr_html_(self) -> str:
        return page.framed(self.html())

    def _blocks(self) -> Iterator[Block]:
        return _unfolded(block for section in self.sections.values() for block in section.blocks)


def _unfolded(blocks: Iterable[Block]) -> Iterator[Block]:
    for block in blocks:
        yield from _unfolded(block.blocks) if isinstance(block, Details) else [block]


def _marked_simulated(block: Block) -> Block:
    if isinstance(block, Details):
        return replace(block, blocks=[_marked_simulated(inner) for inner in block.blocks])
    return replace(block, is_simulated=True) if isinstance(block, Figure) else block


def _facts(data: Data) -> list[str]:
    nouns = {"n_raters": "rater", "n_prompts": "prompt", "n_conditions": "condition"}
    sizes = {noun: data.design.get(field) or 0 for field, noun in nouns.items()} | {"scale": len(data.scales)}
    sizes["condition"] = Conditions(data).n_distinct or sizes["condition"]
    facts = [formats.count(n, noun) for noun, n in sizes.items() if n > (noun == "condition")]
    if data.has("provenance"):
        facts.append(f"last changed {max(data['provenance']['created_at']):%Y-%m-%d}")
    return facts


def build_report(source: Source) -> Report:
    """Lay out the result tables in `source`. Nothing is read from it afterwards."""
    vega_bundle()
    data = Data(source)
    with theme.unvalidated():
        sections = build_sections(data)
    methods = [method for section in sections.values() for method in section.methods]
    sections["methods"] = replace(sections["methods"], blocks=[*methods, *sections["methods"].blocks])
    if data.is_simulated:
        for name, section in sections.items():
            sections[name] = replace(section, blocks=[_marked_simulated(block) for block in section.blocks])
    return Report(summary.title(data), _facts(data), sections, data.is_simulated)
