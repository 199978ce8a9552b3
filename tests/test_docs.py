"""The manual cannot drift from the code."""

import json
import re
from pathlib import Path

import pytest

from mini_lsp import settings
from mini_lsp.base import events
from mini_lsp.lsp import commands

TOP = Path(__file__).parents[1]
PAGES = [TOP / "README.md", *sorted((TOP / "docs").glob("*.md"))]


def quoted(page):
    return set(re.findall(r"`([^`\n]+)`", (TOP / "docs" / page).read_text()))


def test_every_setting_is_documented_and_the_schema_is_current():
    assert {key for key, _ in settings.dotted_keys()} <= quoted("settings.md")
    assert json.loads((TOP / "docs/settings.schema.json").read_text()) == settings.Settings.model_json_schema()


def test_every_command_query_and_event_is_served_and_documented():
    served = {*commands.CommandName, *commands.QUERIES}
    assert served | {kind.type for kind in events.Event.__subclasses__()} <= quoted("protocol.md")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
