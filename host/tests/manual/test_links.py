"""Every link within the manual leads to a file, and to a heading if it names one."""

import re
from pathlib import Path

import pytest

from support.tools import REPOSITORY

PAGES = [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/**/*.md")]
LINK = re.compile(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)")


def prose(page: Path) -> str:
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page: Path) -> set[str]:
    """Those that GitHub makes of its headings."""
    headings = re.findall(r"^#+ (.*)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.quick
def test_no_link_is_broken() -> None:
    broken = []
    for page in PAGES:
        for path, anchor in LINK.findall(prose(page)):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.relative_to(REPOSITORY)}: {path}#{anchor}")
    assert broken == []


@pytest.mark.quick
def test_the_readme_leads_to_every_page() -> None:
    linked = {REPOSITORY / path for path, _ in LINK.findall(prose(REPOSITORY / "README.md"))}
    assert set(REPOSITORY.glob("docs/**/*.md")) - linked == set()
