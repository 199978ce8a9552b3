"""What a project brings to a task: its settings, as far as they are trusted, its instructions and its skills."""

from pathlib import Path

from mini_lsp import settings as layered
from mini_lsp.base.events import Emit, Notice, Question
from mini_lsp.base.messages import Json
from mini_lsp.context import Scene, skills
from mini_lsp.context.instructions import Instructions
from mini_lsp.policy import claude, trust
from mini_lsp.policy.policy import Policy
from mini_lsp.session.questions import Questions
from mini_lsp.settings import Layers, Settings


class Project:
    def __init__(
        self, root: Path, options: tuple[str, Json], instructions: Instructions, policy: Policy, emit: Emit
    ) -> None:
        """`options` are the client's settings, with what to call them in an error."""
        self.root, self.instructions, self.policy = root, instructions, policy
        self.chosen: Json = {}
        """What the user has set since the server started."""
        self.trusted_files: dict[str, bytes] = {}
        self._options, self._emit = options, emit
        self._declined: set[str] = set()
        self._skills: dict[str, dict[str, skills.Skill]] = {}
        self._announced: object = None

    def layers(self, *overrides: Json) -> Layers:
        """Read anew each time, so that an edit takes effect, and trust lapses, with the next task."""
        found = trust.read(self.root)
        trusted = not found.needs_trust or trust.is_trusted(self.root, found)
        self.trusted_files = found.files if trusted else {}
        layers = layered.load(self.root, found.files.get(layered.PROJECT_FILE, b""), trusted=trusted)
        for file in claude.read(self.root):
            layers = layers.add(file.path, {"permissions": file.permissions})
        for source, values in (self._options, ("mini.set", self.chosen), *(("the request", o) for o in overrides)):
            layers = layers.add(source, values) if values else layers
        return layers

    async def seek_trust(self, questions: Questions) -> None:
        found = trust.read(self.root)
        if not found.needs_trust or found.digest in self._declined or trust.is_trusted(self.root, found):
            return
        title = "This project's configuration can run programs and grant rights. Trust it?"
        if (
            await questions.ask(Question(title, found.shown, options=(("yes", "Trust"), ("no", "Go on without"))))
        ).option == "yes":
            trust.trust(self.root, found)
        else:
            self._declined.add(found.digest)
            self._emit(
                Notice(f"Going on without {' and '.join(found.files)}. `mini-lsp trust` changes that.", "warning")
            )

    def reload(self) -> None:
        """Blocks."""
        self.instructions, self._skills = Instructions(self.root), {}

    def scene(self, settings: Settings) -> Scene:
        """Blocks the first time. `news` then tells what could not be loaded."""
        if (key := repr((settings.skills.dirs, settings.skills.catalog))) not in self._skills:
            self._skills[key], problems = skills.discover(self.root, settings.skills.dirs, settings.skills.catalog)
            self.instructions.problems += problems
        files = [file for file in self.instructions.files if not self.policy.denies_read(file.path)]
        return Scene(self.root, settings, files, self._skills[key])

    def news(self) -> list[Notice]:
        """What the user should hear about the instruction files and the rules, once. Blocks."""
        notices = [Notice(problem, "warning") for problem in self.instructions.problems]
        self.instructions.problems.clear()
        if (unknown := self.unknown_rules()) and trust.unknown_rules_changed(self.root, unknown):
            notices += [Notice(warning, "warning") for warning in unknown.values()]
        in_use, on_disk = self.instructions.files, Instructions(self.root).files
        files = {file.path: file.text for file in in_use}
        if files and trust.instructions_changed(self.root, files):
            notices.append(Notice(f"Following the instructions in {self._names(list(files))}."))
        if on_disk not in (in_use, self._announced):
            names = self._names(sorted({file.path for file in {*in_use} ^ {*on_disk}}))
            notices.append(Notice(f"{names} changed. That takes effect after `mini.new`."))
        self._announced = on_disk
        return notices

    def unknown_rules(self) -> dict[Path, str]:
        """A warning for each of Claude Code's files that has any."""
        return {file.path: file.warning for file in claude.read(self.root) if file.unknown}

    def _names(self, paths: list[Path]) -> str:
        return ", ".join(str(path.relative_to(self.root) if path.is_relative_to(self.root) else path) for path in paths)
