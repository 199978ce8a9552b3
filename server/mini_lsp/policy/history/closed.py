"""Why a git store is closed, and what the user and the model are told about that."""

import os
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from mini_lsp.base.paths import inside
from mini_lsp.policy import rules
from mini_lsp.policy.access import Access
from mini_lsp.policy.effects import Verdict
from mini_lsp.policy.paths import secret_targets, secrets_among

MOST_NAMED = 5


@dataclass(frozen=True, order=True)
class Withheld:
    path: str
    """Where the file is, or was, in the work tree."""
    rule: str = ""
    """The rule that covers it; none for a secret."""
    denied: bool = False


def withheld(names: Iterable[str], places: Sequence[Path], access: Access) -> Iterator[Withheld]:
    """A file is restricted under any of the store's work trees, and is named and allowed under the first."""
    starts = [os.path.join(place, "") for place in places]
    paths = {name: [start + name.replace("/", os.sep) for start in starts] for name in names}
    secrets = {*secrets_among(path for each in paths.values() for path in each), *secret_targets(str(access.root))}
    for each in paths.values():
        path = each[0]
        if rule := access.deny.for_path("read", *each) or access.deny.for_path("history", *each):
            if rule.tool == "history" or not access.written.for_path("history", path):
                yield Withheld(path, rule.text, denied=True)
        elif access.allow.for_path("history", path):
            continue
        elif rule := access.ask.for_path("read", *each) or access.ask.for_path("history", *each):
            yield Withheld(path, rule.text)
        elif not secrets.isdisjoint(each) and not access.allows_secret(Path(path)):
            yield Withheld(path)


@dataclass(frozen=True)
class Closed:
    store: Path
    top: Path
    access: Access
    files: tuple[Withheld, ...] = ()
    """Empty where mini could not tell what the store holds."""

    @property
    def denied(self) -> list[Withheld]:
        return [file for file in self.files if file.denied]

    @property
    def is_waived(self) -> bool:
        """Whether a rule opens all of its history, so that not knowing what it holds is no obstacle."""
        return any(rule.text in self._rules(()) for rule in self.access.allow.paths)

    def verdict(self, detail: str) -> Verdict:
        if self.denied:
            return Verdict("deny", f"Git history holds {self._holds()}. {self._way_out()}")
        text = f"Let the model read git history? It holds {self._holds()}. A yes lasts until mini restarts."
        return Verdict("ask", text, detail, self._rules(self.files), self._rules(self.files))

    @property
    def note(self) -> str:
        """For the result of a command that ran without the store."""
        return f"[The sandbox hid git history, because it holds {self._holds()}. {self._way_out()}]"

    def _way_out(self) -> str:
        if not self.denied:
            is_checked_out = inside(self.top, self.access.root) and os.path.exists(self.top / ".git")
            place = shlex.quote(self.access.show(self.top if is_checked_out else self.store))
            return f"If you need it, run `git -C {place} log -1`, which asks the user."
        return (
            "Do not look for another way to read it. Only the user can open it, with "
            f"{', '.join(self._rules(self.denied))} in the `permissions.allow` setting."
        )

    def _holds(self) -> str:
        if not (files := self.denied or self.files):
            return f"objects in {self.access.show(self.store)} that mini could not check for secret or denied files"
        names = ", ".join(self.access.show(Path(file.path)) for file in files[:MOST_NAMED])
        if len(files) > MOST_NAMED:
            names += f" and {len(files) - MOST_NAMED:,} more"
        causes = {file.rule: None for file in files}
        secret = "is secret" if len(files) == 1 else "are secret"
        verb = "denies" if self.denied else "covers"
        return f"{names}, which " + " or ".join(f"the rule {rule} {verb}" if rule else secret for rule in causes)

    def _rules(self, files: Sequence[Withheld]) -> tuple[str, ...]:
        """One for each file, so that a secret committed later asks again; for many, one for their folder."""
        root = self.access.root
        if 0 < len(files) <= MOST_NAMED and all(file.path.isprintable() for file in files):
            return tuple(rules.for_path("History", Path(file.path), root, folder=False) for file in files)
        folder = Path(os.path.commonpath([os.path.dirname(file.path) for file in files] or [str(self.top)]))
        return (rules.for_path("History", folder if str(folder).isprintable() else self.top, root, folder=True),)
