import asyncio
import re
from contextlib import nullcontext

from pydantic import Field

from mini_lsp.base.errors import MiniError
from mini_lsp.changes.task import JOBS
from mini_lsp.execution.process import Process
from mini_lsp.policy.effects import Effects
from mini_lsp.tools import Action, Arguments, Output, Scope, Tool
from mini_lsp.tools.job import Jobs
from mini_lsp.tools.newcomers import Newcomers

LONGEST = 3600
COMMAND_LIMIT = 100_000
"""Bytes. Linux takes no longer argument."""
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


def tool(jobs: Jobs) -> Tool[Bash]:
    async def declare(args: Bash, scope: Scope) -> Action:
        if "\0" in args.command or len(args.command.encode()) > COMMAND_LIMIT:
            raise MiniError(f"A command cannot hold a NUL or over {COMMAND_LIMIT:,} bytes. Use write for long text.")
        effects = Effects(command=args.command, outside=args.outside)
        return Action(f"$ {args.command}", effects, lambda: _run(args, scope, jobs))

    return Tool("bash", DESCRIPTION, Bash, declare)


async def _run(args: Bash, scope: Scope, jobs: Jobs) -> Output:
    workspace, limit = scope.workspace, min(args.timeout, LONGEST)
    await scope.changes.before_command(scope.settings.question_timeout)
    unsaved = ", ".join(map(workspace.name, await workspace.unsaved()))
    launch = await asyncio.to_thread(scope.policy.launch, args.command, outside=args.outside)
    only_reads = launch.confined and launch.protected is None
    newcomers = Newcomers(scope, launch)
    if args.background:
        if not only_reads:
            await scope.changes.cannot_follow(JOBS)
        started = await jobs.add(await Process.start(launch.argv, launch.env, workspace.root, None), newcomers)
        return Output(started.text + launch.closed_note(ok=False))

    watching = scope.changes.command(args.command, snapshots=scope.settings.snapshots)
    async with nullcontext() if only_reads else watching:
        process = await Process.start(launch.argv, launch.env, workspace.root, scope.show)
        try:
            finished = await process.wait(limit)
        except asyncio.CancelledError:
            await process.stop()
            await newcomers.warn()
            raise
        await process.stop()
        appeared = await newcomers.find()  # which may unlock folders, so that a revert must know of it
    text = process.take() + await newcomers.settle(appeared)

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
