"""What of mini's work has been committed. Blocks."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

from mini_lsp.base.git import Repository
from mini_lsp.changes.entries import Entry, caught_up, unshelved, with_dormant_marks
from mini_lsp.changes.git import Git
from mini_lsp.changes.marks import absent_from
from mini_lsp.changes.versions import Version, of_bytes, same_content

LFS_POINTER = b"version https://git-lfs"


@dataclass(frozen=True)
class LaterCommit:
    """A file in a later commit than the one that its entry knows."""

    head: str
    differs: bool
    """Whether the file differs between the two commits."""
    content: bytes | None
    """Where it differs, and the later commit has it."""


def later(git: Git, heads: Mapping[str, str]) -> dict[str, LaterCommit]:
    """Those of the files whose repository has moved on from the commit that `heads` gives."""
    by_repository: defaultdict[Repository, list[str]] = defaultdict(list)
    for name, found in git.repositories(heads).items():
        if found:
            by_repository[found].append(name)
    result: dict[str, LaterCommit] = {}
    for found, names in by_repository.items():
        head = git.head(found)
        paths = {name: git.path_in(found, name) for name in names if head not in ("", heads[name])}
        changed = {path for name, path in paths.items() if path in git.changed(found, heads[name], head)}
        contents = git.contents(found, head, list(changed)) if changed else {}
        result |= {name: LaterCommit(head, path in changed, contents.get(path)) for name, path in paths.items()}
    return result


def about(git: Git, entry: Entry, commit: LaterCommit) -> LaterCommit:
    """The commit as it bears on the entry. Git knows a deleted file by its home, where any change is its delete."""
    if entry.present is not None or entry.home is None or commit.differs:
        return commit
    at_home = later(git, {entry.home: entry.head}).get(entry.home, commit)
    return replace(at_home, content=None)


def uncommitted(entry: Entry, commit: LaterCommit, now: Version | None) -> Entry | None:
    """What is left of the entry. The commit may be on another branch, with mini's change stashed meanwhile."""
    if not commit.differs:
        return entry
    if entry.present is None and commit.content is None:
        return None  # the delete is committed
    if entry.present is None or commit.content is None:
        return entry
    committed = of_bytes(commit.content, None)
    if entry.marks is None:
        is_comparable = entry.present.kind in ("text", "bytes") and not commit.content.startswith(LFS_POINTER)
        if is_comparable and not same_content(entry.present, committed):
            return entry
        return None
    form = replace(entry.present, text="")
    entry = unshelved(unshelved(entry, committed), now)
    marks = absent_from(entry.marks or (), entry.text, committed.text)
    if len(marks) < len(entry.marks or ()) or not marks:
        entry = replace(entry, before=form, marks=marks, origin=None)
    # A hunk that the user changed and then committed is gone too, unless it comes back as mini wrote it.
    current = caught_up(entry, now)
    return with_dormant_marks(
        entry, replace(current, marks=absent_from(current.marks or (), current.text, committed.text))
    )


def has_part_of(commit: LaterCommit, entry: Entry) -> bool:
    """Whether any of the entry's change is in the commit."""
    if commit.content is not None:
        entry = unshelved(entry, of_bytes(commit.content, None))
    left = uncommitted(entry, commit, entry.present)
    return left is None or left.origin != entry.origin or len(left.marks or ()) < len(entry.marks or ())
