"""The manual's links lead somewhere, every page can be found, and the generated reference is current."""

import re
from pathlib import Path

from docs.reference import generate

ROOT = Path(__file__).parents[1]
README, MANUAL = ROOT / "README.md", sorted((ROOT / "docs").rglob("*.md"))
BENCHMARKS = sorted((ROOT / "benchmarks").rglob("*.md"))


def links(page):
    targets = re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text())
    return [
        ((page.parent / path).resolve() if path else page, anchor)
        for path, _, anchor in (t.partition("#") for t in targets)
    ]


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def unlisted(pages, index):
    return {page.resolve() for page in pages if page != index} - {path for path, _ in links(index)}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        (str(page.relative_to(ROOT)), path.name, anchor)
        for page in [README, *MANUAL, *BENCHMARKS, ROOT / "CHANGELOG.md"]
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_the_readmes_list_every_page():
    assert unlisted(MANUAL, README) == set()
    assert unlisted(BENCHMARKS, ROOT / "benchmarks/README.md") == set()


def test_the_generated_reference_is_current():
    stale = [page.name for page, text in generate.pages().items() if page.read_text("utf-8") != text]
    assert stale == [], "Run: python -m docs.reference.generate"
