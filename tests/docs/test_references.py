"""The reference pages list all that exists, and nothing that doesn't."""

import pkgutil
import re
import tomllib
from importlib.util import find_spec
from pathlib import Path

import pytest
import typer

from humaneval_steer import Study, stats
from humaneval_steer.cli import app
from humaneval_steer.settings import Settings, resolve
from humaneval_steer.warehouse import catalog
from tests.docs.pages import DOCS, ROOT, code, prose, read, sections

PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]


def flags(text):
    return set(re.findall(r"`(--?[a-z][a-z-]*)", text))


def first_column(text):
    return set(re.findall(r"^\| `(\w+)` \|", text, re.MULTILINE))


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", prose(page.read_text(encoding="utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_verb_and_flag_is_listed():
    page = read("reference/commands.md")
    common = flags(page.partition("\n## ")[0])
    actual = {
        verb: {flag for parameter in command.params for flag in parameter.opts if flag[0] == "-"} - common
        for verb, command in typer.main.get_command(app).commands.items()
    }
    assert {verb: flags(text) for verb, text in sections(page).items()} == actual


def test_every_setting_is_listed_with_its_default():
    listed = {
        section: tomllib.loads("\n".join(f"{key} = {default}" for key, default in rows))
        for section, text in sections(read("reference/settings.md")).items()
        if (rows := re.findall(r"^\| `(\w+)` \| `(.+?)` \|", text, re.MULTILINE))
    }
    defaults = Settings().model_dump(mode="json")
    defaults["power"]["fee"] = round(defaults["power"]["fee"], 3)
    assert listed == defaults


def test_the_settings_in_the_manual_are_accepted(write):
    examples = [block for page in PAGES for block in code(page.read_text(encoding="utf-8"), "toml")]
    for example in examples:
        assert resolve({}, write(example, "study.toml"), {}).settings.model_fields_set


def test_every_public_member_of_study_is_listed():
    listed = set(re.findall(r"`(\w+)[(`]", prose(read("reference/python.md"))))
    assert {name for name in dir(Study) if not name.startswith("_")} - listed == set()


def test_every_relation_is_listed_under_its_layer():
    listed = {
        (name, heading.lower())
        for heading, text in sections(read("reference/relations.md")).items()
        for name in first_column(text)
    }
    assert listed == {(relation.name, relation.layer) for relation in catalog.relations().values()}


def test_the_functions_named_for_the_papers_exist():
    named = re.findall(r"`(Study|stats)\.(\w+)`", read("reference/methods.md"))
    assert named
    assert [name for owner, name in named if not hasattr({"Study": Study, "stats": stats}[owner], name)] == []


def test_every_work_in_the_bibliography_is_cited():
    listed = re.findall(r"^- (\w+),.*?\((\d{4})\)", read("reference/bibliography.md"), re.MULTILINE)
    pages = [*PAGES, *(ROOT / "humaneval_steer/report").rglob("*.py")]
    manual = " ".join(
        " ".join(page.read_text(encoding="utf-8").split()) for page in pages if page.stem != "bibliography"
    )
    assert listed
    assert [work for work in listed if not re.search(r"{}\b.{{0,40}}{}".format(*work), manual)] == []


def test_the_source_files_named_exist():
    named = re.findall(r"`([a-z_/]+/[a-z0-9_]+\.(?:py|sql|toml))`", read("architecture.md"))
    assert named
    assert [
        name for name in named if not any((f / name).exists() for f in (ROOT, ROOT / "humaneval_steer"))
    ] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page.read_text(encoding="utf-8"))):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_useful_queries_give_rows_on_the_example(example):
    queries = code(read("reference/relations.md"), "sql")
    assert queries
    assert [query for query in queries if example.sql(query).is_empty()] == []


def test_the_python_examples_run(example):
    page = read("reference/python.md").partition("\n## Steering\n")[0]
    names = {}
    for block in code(page, "python"):
        exec(block, names)
    assert Path("reports/report.html").exists()
    assert names["stricter"].settings.exclusions.speed_share == 0.5
    assert example.settings.exclusions.speed_share == 0.2  # A what-if stores nothing.
    assert names["kernel"].score(names["rows"]) > 0.9


def test_the_steering_example_runs(tiny_models):
    (block,) = code(sections(read("reference/python.md"))["Steering"], "python")
    names = {}
    exec(block, names)
    assert names["steered"].tolist() != names["plain"].tolist()


def test_the_dotted_names_in_the_manual_can_be_imported():
    manual = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)
    names = set(re.findall(r"`(humaneval_steer(?:\.\w+)+)`", manual))
    for module, members in re.findall(r"^from (humaneval_steer[\w.]*) import (.+)$", manual, re.MULTILINE):
        names |= {f"{module}.{member}" for member in members.split(", ")}
    assert names
    for name in sorted(names):
        if find_spec("torch") or not name.startswith("humaneval_steer.steering"):
            pkgutil.resolve_name(name)
