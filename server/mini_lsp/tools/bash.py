import asyncio
import re
from contextlib import nullcontext

from pydantic import Field

from mini_lsp.base.errors import MiniError
from mini_lsp.changes.task import JOBS
from mini_lsp.execution.new_protected import NewProtectedFiles
from mini_lsp.execution.process import Process
from mini_lsp.execution.sandbox import Launch
from mini_lsp.policy.effects import Effects
from mini_lsp.policy.policy import Policy
from mini_lsp.tools import Action, Arguments, Output, Scope, Tool

LONGEST = 3600
COMMAND_LIMIT = 100_000
"""Bytes. Linux takes no longer argument."""
FIRST_LOOK = 0.5
"""Seconds, so that a background command which fails at once says so at once."""
DESCRIPTION = (
    "Run a command in the project's folder, with no stdin. timeout is in seconds. It may be sandboxed: no network, no "
    "secrets, no writes to .git or outside the project. For those set outside, which asks the user. "
    "Set background for a server or watcher."
)
BLOCKED = re.compile(
    r"(?i)denied|permitted|read-only|no such|not ?found|network|connect|resol|fetch|download|lock|busy"
)
SANDBOXED = (
    "\n[It ran in the sandbox, which hides {hidden}the network and files outside the project, and makes .git and "
    "installed dependencies read-only. If that is the cause, run it with outside.]"
)


class Bash(Arguments):
    command: str
    timeout: float = Field(120, allow_inf_nan=False)
    outside: bool = False
    background: bool = False


async def declare(args: Bash, scope: Scope) -> Action:
    if "\0" in args.command or len(args.command.encode()) > COMMAND_LIMIT:
        raise MiniError(f"A command cannot hold a NUL or over {COMMAND_LIMIT:,} bytes. Use write for long text.")

    async def run() -> Output:
        policy = scope.policy  # before any wait, so it is the one that the gate judged by
        return await (_start_job if args.background else _run_to_end)(args, scope, policy)

    return Action(f"$ {args.command}", Effects(command=args.command, outside=args.outside), run)


async def _prepare(args: Bash, scope: Scope, policy: Policy) -> tuple[Launch, NewProtectedFiles]:
    launch = await asyncio.to_thread(scope.sandbox.launch, args.command, policy, outside=args.outside)
    return launch, NewProtectedFiles(scope.workspace, policy.survey, launch, scope.ask, scope.emit)


async def _start_job(args: Bash, scope: Scope, policy: Policy) -> Output:
    launch, protected = await _prepare(args, scope, policy)
    if not launch.only_reads:
        await scope.changes.cannot_follow(JOBS)
    process = await Process.start(launch.argv, launch.env, scope.workspace.root, None)
    number = scope.jobs.add(process, protected, policy.access)
    return Output(await scope.jobs.report(number, FIRST_LOOK, scope.current_policy) + launch.closed_note(ok=False))


async def _run_to_end(args: Bash, scope: Scope, policy: Policy) -> Output:
    workspace, limit = scope.workspace, min(args.timeout, LONGEST)
    unsaved = ", ".join(map(workspace.name, await workspace.unsaved()))
    launch, protected = await _prepare(args, scope, policy)
    recording = scope.changes.command(args.command, snapshots=scope.settings.snapshots, is_confined=launch.confined)
    async with nullcontext() if launch.only_reads else recording:
        process = await Process.start(launch.argv, launch.env, workspace.root, scope.show)
        try:
            with workspace.editor.save_turns.beside(process.set_paused):
                finished = await process.wait(limit)
        except asyncio.CancelledError:
            await process.stop()
            await protected.warn()
            raise
        await process.stop()
        appeared = await protected.find()  # which may unlock folders, so that a revert must know of it
    text = process.take() + await protected.settle(appeared)

    ok = finished and process.status == 0
    if not ok:
        text += f"\n[Exit status {process.status}.]" if finished else f"\n[Stopped at the time limit of {limit:g} s.]"
    if not ok and launch.confined and (launch.hidden or BLOCKED.search(text)):
        hidden = "".join(f"{name}, " for name in launch.hidden[:10])
        text += SANDBOXED.format(hidden=hidden)
    text += launch.closed_note(ok=ok)
    for remark in await scope.changes.after_command():
        text += f"\n[{remark}]"
    if unsaved:
        text += f"\n[The command saw the disk, not the user's unsaved changes in: {unsaved}]"
    return Output(text.lstrip("\n"), ok)


TOOL = Tool("bash", DESCRIPTION, Bash, declare)
