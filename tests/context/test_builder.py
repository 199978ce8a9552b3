import re
import subprocess
import sys
from pathlib import Path

import pytest

from mini_lsp.context import ContextBuilder, Persona, Runtime, Scene
from mini_lsp.context.skills import Skill
from mini_lsp.settings import Settings

CHAT = ["persona", "instructions", "history", "editor_state"]
REACT = ["persona", "protocol", "tools", "instructions", "history", "orientation", "editor_state"]
SKILL = [*REACT[:4], "skills_summary", "active_skills", *REACT[4:]]
OWN, RUNTIMES = ContextBuilder([Persona()]), ContextBuilder([])


@pytest.mark.parametrize(
    ("site", "names"),
    [
        ({"builder": OWN, "runtime": Runtime(RUNTIMES)}, ["persona"]),
        ({"runtime": Runtime(RUNTIMES, use_skills=True), "allow_skills": True}, []),
        ({"runtime": Runtime(use_skills=True), "allow_skills": True}, SKILL),
        ({"runtime": Runtime(use_skills=True), "tools": ["read"]}, REACT),
        ({"allow_skills": True, "prefer_react": True}, REACT),
        ({"runtime": Runtime(use_skills=True)}, CHAT),
    ],
)
def test_resolve_for_llm_picks_in_order(site, names):
    assert [provider.name for provider in ContextBuilder.resolve_for_llm(**site).providers] == names


def test_skills_come_from_an_explicit_set_or_from_the_settings():
    skill = Skill("tidy", "Tidies up", Path("/skills/tidy"), "The body", True)

    def system(builder, **skills):
        scene = Scene(Path("/p"), Settings.model_validate({"skills": skills}), skills={"tidy": skill} if skills else {})
        return [word for word in ("Tidies up", "The body") if word in str(builder.prefix(scene).system)]

    assert system(ContextBuilder.for_skill([skill], active=[skill])) == ["Tidies up", "The body"]
    assert system(ContextBuilder.for_skill(), active=["tidy"], include_summary=False) == ["The body"]
    assert system(ContextBuilder.for_skill(), active=["tidy"], include_active=False) == ["Tidies up"]


def test_the_example_prints_the_prompt_at_all_three_depths():
    example = Path(__file__).parents[2] / "examples/context.py"
    depths = subprocess.run([sys.executable, example], capture_output=True, text=True, check=True).stdout.split("===")[
        1:
    ]
    assert [re.findall(r"\[system: (\S+)\]", depth) for depth in depths] == [
        ["prompt.persona", "protocol"],
        ["protocol", "persona"],
        ["persona", "glossary"],
    ]
