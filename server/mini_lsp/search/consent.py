"""What a search may read under the user's ask rules, once the gate has let it through."""

import os
from dataclasses import replace
from pathlib import Path

from mini_lsp.base.paths import real
from mini_lsp.policy.policy import Policy
from mini_lsp.policy.rules import Rules


def after_yes(policy: Policy, top: Path) -> Policy:
    """For one search. The gate has asked about each rule that covers `top`, so those hold back nothing in it."""
    access = policy.access
    others = tuple(rule for rule in access.ask.paths if not access.restriction(Rules(paths=(rule,)), "read", top))
    if others == access.ask.paths:
        return policy
    # As with a skill's folder, `top` can then be read though it is outside the project.
    opened = replace(access, ask=replace(access.ask, paths=others), skills=(*access.skills, real(top)))
    return replace(policy, access=opened)


def left_out(policy: Policy, top: Path) -> list[str]:
    """The note on ask rules, if there are any. It depends on no file in `top`, so it can give none away."""
    rules = " or ".join(dict.fromkeys(rule.text for rule in policy.access.ask.paths if rule.tool == "read"))
    if not rules or os.path.isfile(top):
        return []
    return [f"[Left out: any file under the rule {rules}. Name such a file or folder, and the user is asked.]"]
