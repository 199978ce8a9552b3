"""For tests that use the safety rules in this process, as a user with an empty home folder."""

import asyncio
import os
from dataclasses import replace

import pytest

from mini_lsp.base.folders import Folders
from mini_lsp.policy.rulebook import Rulebook
from mini_lsp.settings import Layers


@pytest.fixture(autouse=True)
def as_new_user(monkeypatch, home):
    monkeypatch.setenv("HOME", str(home))
    for name in [name for name in os.environ if name.startswith(("XDG_", "ANTHROPIC_"))]:
        monkeypatch.delenv(name)


def policy_for(root, allow=(), ask=(), deny=(), active_skills=(), rulebook=None, **settings):
    permissions = {"allow": list(allow), "ask": list(ask), "deny": list(deny)}
    settings = Layers().add("test", {"permissions": permissions, **settings}).settings
    return (rulebook or Rulebook(root, Folders())).policy(settings, active_skills)


def verdict_on(policy, tool, effects, mode="edit"):
    """A command has a sandbox unless the settings turn it off."""
    policy = replace(policy, settings=policy.settings.model_copy(update={"mode": mode}))
    return asyncio.run(policy.judge(tool, effects, sandboxed=policy.settings.sandbox))
