"""For tests that use the safety rules in this process, as a user with an empty home folder."""

import os

import pytest

from mini_lsp.base.folders import Folders
from mini_lsp.policy.policy import Policy
from mini_lsp.settings import Layers


@pytest.fixture(autouse=True)
def as_new_user(monkeypatch, home):
    monkeypatch.setenv("HOME", str(home))
    for name in [name for name in os.environ if name.startswith(("XDG_", "ANTHROPIC_"))]:
        monkeypatch.delenv(name)


def policy_for(root, allow=(), ask=(), deny=(), **settings):
    policy = Policy(root, Folders())
    permissions = {"allow": list(allow), "ask": list(ask), "deny": list(deny)}
    policy.configure(Layers().add("test", {"permissions": permissions, **settings}).settings)
    return policy
