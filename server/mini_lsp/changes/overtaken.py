"""Which text a command had read, where the user saved the file before the command wrote it. Pure."""

from collections import Counter
from collections.abc import Sequence

from mini_lsp.text.lines import split_lines
from mini_lsp.text.splices import splices

MOST_COMPARED = 50


def text_read(texts: Sequence[str], written: str) -> str:
    """`texts` are the file's, in order, each but the first saved by the user.

    It is the one most like `written`, but none from before a save of which `written` has a trace. The command may
    have sorted or formatted the saved lines, which makes an earlier text seem closer.
    """
    in_written = _essences(written)
    candidates = [texts[-1]]
    for earlier in reversed(texts[-MOST_COMPARED:-1]):
        if _has_trace(in_written, _essences(earlier), _essences(candidates[-1])):
            break
        candidates.append(earlier)

    def distance(text: str) -> int:
        return sum(len(splice.removed) + len(splice.added) for splice in splices(text, written))

    return min(candidates, key=distance) if len(candidates) > 1 else candidates[0]


def missing_lines(first: str, saved: str, written: str) -> list[int]:
    """The numbers of the lines that `saved` has gained since `first`, and that `written` has in no like form."""
    in_saved = _essences(saved)
    missing = (in_saved - _essences(first)) & (in_saved - _essences(written))
    return [number for number, line in enumerate(split_lines(saved)) if _essence(line) in missing]


def _has_trace(written: Counter[str], before: Counter[str], after: Counter[str]) -> bool:
    """Whether it has a line that the save added, or else lacks all that the save removed."""
    if added := after - before:
        return any(written[line] >= after[line] for line in added)
    removed = before - after
    return bool(removed) and all(written[line] <= after[line] for line in removed)


def _essences(text: str) -> Counter[str]:
    """Of the lines that have a letter or digit. Brackets alone are no sign of anything."""
    return Counter(_essence(line) for line in split_lines(text) if any(map(str.isalnum, line)))


def _essence(line: str) -> str:
    return "".join(line.casefold().split())
