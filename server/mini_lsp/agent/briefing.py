"""What is appended before a step: the user's messages, and whatever has changed since the last."""

import asyncio
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from mini_lsp.agent.request import Request
from mini_lsp.agent.task import Task, skill_note
from mini_lsp.base.errors import MiniError
from mini_lsp.base.events import Notice
from mini_lsp.base.paths import real
from mini_lsp.context import Scene
from mini_lsp.context.focus import gather
from mini_lsp.context.skills import Skill
from mini_lsp.text import decoding
from mini_lsp.text.display import visible
from mini_lsp.workspace.diagnostics import unanswered
from mini_lsp.workspace.disk import branch

MODES = {
    "plan": "Read only: change nothing. Tests may run. Answer, or give a plan for the user to accept.",
    "ask": "Edits and commands wait for the user's consent.",
    "edit": "You may edit files and run commands. The user is asked where that is needed.",
    "auto": "You may edit files, and run sandboxed commands.",
}
ONLY_A_QUESTION = "The next message is only a question. Answer it, change nothing for it, and go on with the task."


async def deliver_request(task: Task, request: Request) -> None:
    """The message that starts the task."""
    task.conversation.request(await _introduce(task, request), task.id)
    task.builder.trim(task.conversation)


async def brief(task: Task) -> None:
    while task.reasons:
        task.conversation.tell(f"The user answered: {task.reasons.pop(0)}")
    while task.inbox:
        request = task.inbox[0]  # it stays there until it is delivered, in case the task is cancelled
        words = await _introduce(task, request)
        if request.settings.get("mode") == "plan" and task.settings.mode != "plan":
            task.conversation.tell(ONLY_A_QUESTION)
        task.conversation.steer(words)
        del task.inbox[0]
    await _tell_what_changed(task)


async def _introduce(task: Task, request: Request) -> str:
    """Appends what the user was looking at. Returns their words, which come after that."""
    conversation = task.conversation
    span = request.range.model_dump() if request.range else None
    problems = [problem.model_dump() for problem in request.diagnostics]
    focus = await gather(task.workspace, task.may_read, request.prompt, request.path, span, problems)
    earlier = conversation if task.builder.has("history") else None
    scene = replace(task.scene, settings=task.settings, focus=focus, conversation=earlier)
    parts = await asyncio.to_thread(task.builder.parts, scene, "turn")
    await _tell_what_changed(task)

    words, notes = request.prompt, nested_instructions(task, [part.seen.path for part in parts if part.seen])
    if request.name:
        skill = find_skill(task.scene.skills.values(), request.name)
        notes[skill_note(skill.name)] = skill.block(request.prompt)
        words = f"Follow the skill {request.name}. {request.prompt}".strip()
    for key, text in notes.items():
        conversation.remind(key, text)
    for part in parts:
        if part.key:
            conversation.remind(part.key, part.text)
        else:
            conversation.tell(part.text)
        if part.seen:
            conversation.seen.add(part.seen)
        tell_of_guesses(task, part.guesses)
    return words


async def _tell_what_changed(task: Task) -> None:
    conversation, mode = task.conversation, task.settings.mode
    if not task.tools:
        return
    if mode != "edit" or "mode" in conversation.notes:
        conversation.remind("mode", f"<mode>{mode}. {MODES[mode]}</mode>")
    if (name := branch(task.workspace.root)) and task.builder.has("editor_state"):
        conversation.remind("branch", f"<branch>{name}</branch>")
    _tell_errors(task, await task.errors.late())
    # From here the changes count as seen, so nothing may wait before they are told.
    changes = await conversation.seen.changes(task.workspace, task.may_read)
    if changes:
        lead = "Since you last saw or wrote these files, the user, a formatter or a command has changed them."
        _tell_as_data(task, lead, changes)


async def tell_last_errors(task: Task) -> bool:
    """Before a task ends as done. Says whether the model has more to hear."""
    if task.inbox or not task.errors.active:
        return bool(task.inbox)
    await task.changes.recorded()
    errors = await task.errors.at_end()
    _tell_errors(task, errors)
    if not (errors or task.inbox) and task.errors.unchecked:
        task.emit(Notice(unanswered(task.errors.unchecked), "warning"))
    return bool(errors or task.inbox)


def _tell_errors(task: Task, errors: str) -> None:
    if errors:
        _tell_as_data(task, "From the editor's language servers, about your changes:", f"{errors}\n")


def _tell_as_data(task: Task, lead: str, text: str) -> None:
    task.conversation.tell(f"<changed>\n{lead}\n{text.replace('</changed>', '</changed >')}</changed>")


def tell_of_guesses(task: Task, guesses: Mapping[Path, str]) -> None:
    """The user and the model hear of a file's guessed encoding once in a conversation."""
    told = task.conversation.guesses
    new = [(path, encoding) for path, encoding in guesses.items() if told.get(path) != encoding]
    if new:
        told.update(new[: decoding.NAMES_SHOWN])
        text = visible(decoding.warning({task.workspace.name(path): encoding for path, encoding in new}))
        task.conversation.tell(text)
        task.emit(Notice(text, "warning"))


def nested_instructions(task: Task, paths: Iterable[Path]) -> dict[str, str]:
    """The instructions of these paths' folders that the model has not had, as notes."""
    if not task.builder.has("instructions"):
        return {}
    files = [file for path in paths for file in task.instructions.nested(real(path))]
    while task.instructions.problems:
        task.emit(Notice(task.instructions.problems.pop(0), "warning"))
    notes = {f"instructions {file.path}": file.block for file in files if not task.policy.denies_read(file.path)}
    return {key: text for key, text in notes.items() if key not in task.conversation.notes}


def find_skill(skills: Iterable[Skill], name: str) -> Skill:
    known = {skill.name: skill for skill in skills}
    if name not in known:
        raise MiniError(f"There is no skill {name!r}. The skills are: {', '.join(known) or 'none'}.")
    return known[name]


def load_skill(task: Task, name: str) -> dict[str, str]:
    """One that the model asked for, as a note."""
    skill = find_skill((skill for skill in task.scene.skills.values() if skill.offered), name)
    return {skill_note(skill.name): skill.block("")}


def with_skill(request: Request, scene: Scene) -> Request:
    """A prompt that starts with `/name` runs that skill. Any other `/` is a path."""
    if request.name:
        find_skill(scene.skills.values(), request.name)
    elif (match := re.match(r"\s*/(\S+)\s*(.*)", request.prompt, re.DOTALL)) and match[1] in scene.skills:
        return request.model_copy(update={"name": match[1], "prompt": match[2]})
    return request
