"""What the next request would hold, part by part."""

from dataclasses import dataclass

from mini_lsp.text.display import fenced


@dataclass(frozen=True)
class PreviewPart:
    slot: str
    source: str
    tokens: int
    text: str


@dataclass(frozen=True)
class Preview:
    parts: list[PreviewPart]

    @property
    def markdown(self) -> str:
        total = f"About {sum(part.tokens for part in self.parts):,} tokens, at four characters each."
        rows = [f"| {part.slot} | {part.source} | {part.tokens:,} |" for part in self.parts]
        table = "\n".join(["# Context", "", total, "", "| Slot | Source | Tokens |", "|---|---|--:|", *rows])
        sections = [f"## {part.slot}: {part.source}\n\n{fenced(part.text)}" for part in self.parts]
        return "\n\n".join([table, *sections]) + "\n"
