"""Changes the prompt at each of the three depths, and prints it. Calls no model: `python examples/context.py`."""

from collections.abc import Iterator
from pathlib import Path

from mini_lsp.context import ContextBuilder, MessageCount, Part, Persona, Scene, ToolProtocol
from mini_lsp.settings import Settings


class Glossary:
    """A provider of your own. In settings: `context.providers = ["persona", "path/to/context.py:Glossary", ...]`."""

    name = "glossary"
    slot = "system"

    def provide(self, scene: Scene) -> Iterator[Part]:
        yield Part("glossary", f"In {scene.root.name}, a 'basket' is an order that is not paid yet.")


def show(title: str, builder: ContextBuilder, **settings: object) -> None:
    print(f"\n=== {title}")
    for slot, part in builder.show(Scene(Path.cwd(), Settings.model_validate(settings))):
        print(f"[{slot}: {part.source}]\n{part.text}")


if __name__ == "__main__":
    show("Depth 1: replace a text", ContextBuilder.for_react(), prompt={"persona": "You review code, tersely."})
    show("Depth 2: choose and order", ContextBuilder([ToolProtocol(), Persona()], filters=[MessageCount(200)]))
    show("Depth 3: add a provider", ContextBuilder([Persona(), Glossary()]))
