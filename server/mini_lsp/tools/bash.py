import asyncio
from contextlib import nullcontext
from dataclasses import replace

from pydantic import Field, field_validator

from mini_lsp.base.errors import MiniError
from mini_lsp.base.paths import inside
from mini_lsp.changes.task import JOBS
from mini_lsp.execution.capture import SHOWN
from mini_lsp.execution.first_process import FirstProcess
from mini_lsp.execution.hints import hints
from mini_lsp.execution.launch import Launch
from mini_lsp.execution.new_protected import NewProtectedFiles
from mini_lsp.execution.overlay import Overlay
from mini_lsp.execution.process import Process
from mini_lsp.execution.watchdog import Watchdog
from mini_lsp.policy.effects import Effects
from mini_lsp.policy.policy import Policy
from mini_lsp.policy.shell.programs import analyse
from mini_lsp.policy.shell.readers import script_only_reads
from mini_lsp.text.display import shorten
from mini_lsp.tools import Action, Arguments, Output, Scope, Tool
from mini_lsp.tools.job import job_report
from mini_lsp.tools.landed import land_changes

LONGEST = 3600
COMMAND_LIMIT = 100_000
"""Bytes. Linux takes no longer argument."""
FIRST_LOOK = 0.5
"""Seconds, so that a background command which fails at once says so at once."""
DESCRIPTION = (
    "Run a command in the project, with no stdin. timeout is in seconds. It may be sandboxed: no network, "
    "secrets, or writes to .git or outside the project. For those set outside, which asks the user. "
    "Set background for a server."
)
ONLY_IN_SANDBOX = "\n[Only sandboxed commands can connect to it. For the user's browser, start it with outside.]"


class Bash(Arguments):
    command: str
    timeout: float = Field(120, allow_inf_nan=False)
    outside: bool = False
    background: bool = False

    @field_validator("timeout")
    @classmethod
    def in_seconds(cls, timeout: float) -> float:
        """Claude Code's is in milliseconds. As seconds, a round number of this size would be past the limit."""
        return timeout / 1000 if timeout > LONGEST and timeout % 1000 == 0 else timeout


async def declare(args: Bash, scope: Scope) -> Action:
    if "\0" in args.command or len(args.command.encode()) > COMMAND_LIMIT:
        raise MiniError(f"A command cannot hold a NUL or over {COMMAND_LIMIT:,} bytes. Use write for long text.")

    effects = Effects(command=args.command, outside=args.outside, background=args.background)

    async def run() -> Output:
        policy = scope.policy  # before any wait, so it is the one that the gate judged by
        if overlay := scope.sandbox.overlay_for(effects, policy.settings):
            return await _run_on_overlay(args, scope, policy, overlay)
        return await (_start_job if args.background else _run_on_disk)(args, scope, policy)

    return Action(f"$ {args.command}", effects, run, uses_overlay=True)


async def _run_on_overlay(args: Bash, scope: Scope, policy: Policy, overlay: Overlay) -> Output:
    workspace, remarks = scope.workspace, []
    if scope.jobs.any_running and (unsaved := await workspace.saving.save_own()):
        remarks.append(f"Jobs see the disk, not the unsaved changes in: {', '.join(map(workspace.name, unsaved))}")
    async with overlay.mounted(policy.access, only_reads=script_only_reads(analyse(args.command))) as options:
        launch = await asyncio.to_thread(scope.sandbox.launch, args.command, policy, outside=False, overlay=options)
        listings = {} if launch.only_reads else policy.survey.listings()
        watchdog = Watchdog(policy.settings.commands, scope.sandbox.written_places())
        process, finished = await _run_watched(args, scope, launch, watchdog)
        if watchdog.reason:
            remarks.append(f"Stopped, and its changes dropped: {watchdog.reason}.")
            if watchdog.is_for_disk:
                await asyncio.to_thread(scope.sandbox.free_disk, watchdog.started)
        elif not launch.only_reads:
            try:
                in_plan = policy.settings.mode == "plan"
                remarks += await land_changes(args.command, overlay, scope, listings, in_plan=in_plan)
            except MiniError as error:
                remarks.append(f"Not all of its changes landed. {error}")
    if unseen := ", ".join(sorted(overlay.open_files.left_out)):
        remarks.append(f"The command saw the disk, not the unsaved changes in: {unseen}")
    status = process.status if finished else None
    output = await _result(args, scope, policy, launch, await process.take(), status, remarks)
    return replace(output, ok=output.ok and not watchdog.reason)


async def _run_watched(args: Bash, scope: Scope, launch: Launch, watchdog: Watchdog) -> tuple[Process, bool]:
    """Also says whether it finished in time. By then none of its processes is left to write."""
    with FirstProcess() as first:
        argv = first.reported_by(launch.argv)
        process = await Process.start(argv, launch.env, scope.workspace.root, scope.show, [first.descriptor])
        watching = asyncio.create_task(watchdog.watch(process))
        try:
            finished = await process.wait(min(args.timeout, LONGEST))
        finally:
            watching.cancel()
            await process.stop()
            if launch.on_overlay:
                await first.ended()
    await watchdog.check_disks(process)
    return process, finished


async def _prepare(args: Bash, scope: Scope, policy: Policy) -> tuple[Launch, NewProtectedFiles]:
    launch = await asyncio.to_thread(scope.sandbox.launch, args.command, policy, outside=args.outside)
    return launch, NewProtectedFiles(scope.workspace, policy.survey, launch, scope.ask, scope.emit)


async def _start_job(args: Bash, scope: Scope, policy: Policy) -> Output:
    launch, protected = await _prepare(args, scope, policy)
    if not launch.only_reads:
        await scope.changes.cannot_follow(JOBS)
    process = await Process.start(launch.argv, launch.env, scope.workspace.root, None)
    if not launch.confined:
        process.end_with_server()
    number = scope.jobs.add(process, protected, policy.access)
    report = await job_report(scope, number, FIRST_LOOK) + launch.closed_note(ok=False)
    return Output(report + ONLY_IN_SANDBOX if launch.confined and process.status is None else report)


async def _run_on_disk(args: Bash, scope: Scope, policy: Policy) -> Output:
    workspace, limit = scope.workspace, min(args.timeout, LONGEST)
    unsaved = ", ".join(workspace.name(path) for path in await workspace.unsaved() if inside(path, workspace.root))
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
    settled = await protected.settle(appeared)
    remarks = await scope.changes.after_command()
    if unsaved:
        remarks.append(f"The command saw the disk, not the user's unsaved changes in: {unsaved}")
    printed = await process.take() + settled
    return await _result(args, scope, policy, launch, printed, process.status if finished else None, remarks)


async def _result(
    args: Bash, scope: Scope, policy: Policy, launch: Launch, printed: str, status: int | None, remarks: list[str]
) -> Output:
    """`status` is None at the time limit."""
    ok = status == 0
    advice = hints(launch, shorten(printed, SHOWN), ok=ok) + launch.closed_note(ok=ok)
    text = await scope.sandbox.saved.cut(printed, SHOWN, policy.access)
    if status is None:
        text += f"\n[Stopped at the time limit of {min(args.timeout, LONGEST):g} s.]"
    elif not ok:
        text += f"\n[Exit status {status}.]"
    text += advice + "".join(f"\n[{remark}]" for remark in remarks)
    return Output(text.lstrip("\n"), ok)


TOOL = Tool("bash", DESCRIPTION, Bash, declare)
