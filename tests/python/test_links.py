"""Every relative link in the README and under docs/ leads to a file, and to a heading in it."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    """As GitHub makes them, but for the number that it gives a repeated heading."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Each relative link as it is written, with its file and its anchor."""
    for link in re.findall(r"\]\(([^):]+)\)", re.sub(r"`[^`]*`", "", prose(page))):
        path, _, anchor = link.partition("#")
        yield link, page.parent / path if path else page, anchor


def dead_links(page):
    return [
        link
        for link, target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]


def test_every_link_resolves():
    assert [f"{page.name}: {link}" for page in PAGES for link in dead_links(page)] == []


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) - {target for _, target, _ in links(PAGES[0])} == set()


def test_dead_links_are_found(folder):
    page = folder / "page.md"
    page.write_text(
        "# Use `--this`, too\n```\n# code\n[a](fenced.md)\n```\n"
        "[`a`](#use---this-too) [b](page.md) `[c](quoted.md)` [d](https://example.org)\n"
        "[`e`](gone.md) [f\ng](page.md#code)\n"
    )
    assert dead_links(page) == ["gone.md", "page.md#code"]
