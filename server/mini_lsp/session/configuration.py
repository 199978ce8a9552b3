"""The settings of a project, as far as it is trusted. They are read anew each time, so an edit needs no restart."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from mini_lsp.base.errors import MiniError
from mini_lsp.base.events import Ask, Emit, Notice, Question
from mini_lsp.base.messages import Json
from mini_lsp.policy import claude, trust
from mini_lsp.policy.rulebook import Rulebook
from mini_lsp.session.modes import ConversationMode, Modes
from mini_lsp.settings import PROJECT_FILE, Layers, Settings, flatten, load, merge, user_file
from mini_lsp.text.decoding import NotText
from mini_lsp.workspace import disk

TRUST = "This project's configuration can run programs and grant rights. Trust it?"

Source = tuple[str, Json]
"""Some settings, after what to call them in an error."""
Add = Callable[[Layers, str, Json], Layers]


class Configuration:
    def __init__(self, root: Path, options: Source, rulebook: Rulebook) -> None:
        """`options` are the front end's."""
        self._root, self._options, self._rulebook = root, options, rulebook
        self._chosen: Json = {}
        """By `mini.set`, except for the mode."""
        self.modes = Modes()
        self._declined: set[str] = set()
        self._last_read: Layers | None = None
        """The files, when all of them could last be read. It is only ever shown."""

    def layers(self, *above: Source) -> Layers:
        """For the current conversation. Raises if a setting or a rule is wrong."""
        return self.layers_with(self.modes.current, *above)

    def layers_with(self, mode: ConversationMode, *above: Source) -> Layers:
        """For a conversation with that mode."""
        layers = self._over(self._read_files(), mode, above, Layers.add)
        self._rulebook.policy(layers.settings)
        return layers

    @property
    def settings(self) -> Settings:
        """For a task that brings none of its own."""
        return self.layers().settings

    def shown(self, mode: ConversationMode, *above: Source) -> Settings:
        """As `layers_with`, but it does without what is wrong, which the next task reports."""
        try:
            files = self._read_files()
        except MiniError:
            files = self._last_read or self._user_file_alone()
        return self._over(files, mode, above, _add_what_is_valid).settings

    def choose(self, values: Json) -> None:
        """They hold until the server ends. They are checked alone: a broken file must not keep them from a task."""
        self._rulebook.policy(Layers().add("mini.set", values).settings)
        self._chosen = merge(self._chosen, values)
        if mode := self._chosen.pop("mode", None):
            self.modes.choose(mode)

    def mode_after_plan(self) -> ConversationMode:
        return self.modes.after_plan(self.layers_with(None).settings.mode)

    def mcp_file(self) -> bytes | None:
        """The project's list of MCP servers, if it is trusted."""
        found = trust.read(self._root)
        return found.files.get(trust.MCP_FILE) if self._is_trusted(found) else None

    def awaiting_trust(self) -> trust.ProjectFiles | None:
        found = trust.read(self._root)
        return None if self._is_trusted(found) else found

    def needing_trust(self) -> trust.ProjectFiles | None:
        """Whether or not they have it."""
        found = trust.read(self._root)
        return found if found.needs_trust else None

    def give_trust(self, files: trust.ProjectFiles) -> None:
        trust.trust(self._root, files)

    async def seek_trust(self, ask: Ask, emit: Emit) -> None:
        found = self.awaiting_trust()
        if found is None or found.digest in self._declined:
            return
        answer = await ask(Question(TRUST, found.shown, options=(("yes", "Trust"), ("no", "Go on without"))))
        if answer.option == "yes":
            self.give_trust(found)
        else:
            self._declined.add(found.digest)
            emit(Notice(f"Going on without {' and '.join(found.files)}. `mini-lsp trust` changes that.", "warning"))

    def unknown_rules(self) -> dict[Path, str]:
        """A warning for each of Claude Code's files that has any."""
        return {file.path: file.warning for file in claude.read(self._root) if file.unknown}

    def guesses(self) -> dict[Path, str]:
        """The encoding of each file of configuration that is not UTF-8. Blocks."""
        found = {file.path: file.guess for file in claude.read(self._root) if file.guess}
        for path in user_file(), self._root / PROJECT_FILE, self._root / trust.MCP_FILE:
            with suppress(NotText):  # whoever parses it says so
                if not (file := disk.load(path)).utf8:
                    found[path] = file.encoding
        return found

    def news(self) -> list[Notice]:
        """The unknown rules, unless the user has been told of just these. Blocks."""
        unknown = self.unknown_rules()
        if unknown and trust.unknown_rules_changed(self._root, unknown):
            return [Notice(warning, "warning") for warning in unknown.values()]
        return []

    def _read_files(self) -> Layers:
        found = trust.read(self._root)
        layers = load(self._root, found.files.get(PROJECT_FILE, b""), trusted=self._is_trusted(found))
        for file in claude.read(self._root):
            layers = layers.add(file.path, {"permissions": file.permissions})
        self._last_read = layers
        return layers

    def _user_file_alone(self) -> Layers:
        try:
            return load(self._root, b"", trusted=False)
        except MiniError:
            return Layers()

    def _over(self, files: Layers, mode: ConversationMode, above: Sequence[Source], add: Add) -> Layers:
        layers = files
        for source, values in self._options, ("mini.set", self._chosen):
            if values:
                layers = add(layers, source, values)
        if mode == "accepted":
            mode = "edit" if layers.settings.mode == "plan" else None
        if mode:
            layers = layers.add("mini.set", {"mode": mode})
        for source, values in above:
            if values:
                layers = add(layers, source, values)
        return layers

    def _is_trusted(self, found: trust.ProjectFiles) -> bool:
        return not found.needs_trust or trust.is_trusted(self._root, found)


def _add_what_is_valid(layers: Layers, source: str, values: Json) -> Layers:
    for key, value in flatten(values):
        with suppress(MiniError):
            layers = layers.add(source, {key: value})
    return layers
