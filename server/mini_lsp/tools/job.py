from mini_lsp.policy.effects import Effects
from mini_lsp.tools import Action, Arguments, Output, Scope, Tool

LONGEST_WAIT = 600
TIME_TO_STOP = 5


class Job(Arguments):
    id: int
    wait: float = 0
    stop: bool = False


async def declare(args: Job, scope: Scope) -> Action:
    async def check() -> Output:
        report = await job_report(scope, args.id, min(args.wait, LONGEST_WAIT))
        return Output(report, is_wait=args.wait > 0 and scope.jobs.process(args.id).status is None)

    async def stop() -> Output:
        scope.jobs.process(args.id).kill()
        return Output(await job_report(scope, args.id, TIME_TO_STOP))

    if args.stop:
        return Action(f"Stop job {args.id}", Effects(), stop, in_order=True)
    return Action(f"Check job {args.id}", Effects(), check, in_order=True)


async def job_report(scope: Scope, number: int, wait: float) -> str:
    return await scope.jobs.report(number, wait, scope.current_policy, scope.sandbox.saved)


TOOL = Tool("job", "Get a background command's new output, after up to wait seconds, or stop it.", Job, declare)
