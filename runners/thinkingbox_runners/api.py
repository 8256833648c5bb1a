"""`tb.run` and `tb.sweep`, and their async twins."""

from contextlib import ExitStack
from pathlib import Path
from typing import Literal, Unpack, overload

from thinkingbox_data.console import say
from thinkingbox_data.errors import InputError
from thinkingbox_loaders.files import is_run, user_path
from thinkingbox_loaders.gate import Gate
from thinkingbox_loaders.run import Run
from thinkingbox_loaders.runs.folder import RunFolder
from thinkingbox_runners.campaign.budget import Budget
from thinkingbox_runners.campaign.campaign import Campaign
from thinkingbox_runners.campaign.dry_run.result import DryRun
from thinkingbox_runners.campaign.plan import Plan, Tasks, choose_tasks, full_disk_explained, prepare, throttle_for
from thinkingbox_runners.campaign.resume import default_folder, resumed
from thinkingbox_runners.models.settings import ModelSettings
from thinkingbox_runners.options import Options, RunKeywords, SweepKeywords, checked
from thinkingbox_runners.runtime import collected_seldom, run_blocking
from thinkingbox_runners.sweep.contenders import ModelChoices, PromptChoices, contenders
from thinkingbox_runners.sweep.race import Race
from thinkingbox_runners.sweep.result import Sweep
from thinkingbox_runners.sweep.turns import play_sweep
from thinkingbox_runners.trial.participants import Participants


@overload
def run(
    tasks: Tasks = None,
    model: str | ModelSettings | None = None,
    *,
    dry_run: Literal[False] = False,
    **options: Unpack[RunKeywords],
) -> Run: ...
@overload
def run(
    tasks: Tasks = None,
    model: str | ModelSettings | None = None,
    *,
    dry_run: Literal[True],
    **options: Unpack[RunKeywords],
) -> DryRun: ...
@overload
def run(
    tasks: Tasks = None,
    model: str | ModelSettings | None = None,
    *,
    dry_run: bool,
    **options: Unpack[RunKeywords],
) -> Run | DryRun: ...
def run(
    tasks: Tasks = None,
    model: str | ModelSettings | None = None,
    *,
    dry_run: bool = False,
    **options: Unpack[RunKeywords],
) -> Run | DryRun:
    """Play tasks, grade them, and return the stored run. Calling it again with the same arguments resumes the run.

    `tasks` is a `Dataset` of task rows, or the name of a dataset. `model` is `provider/name` or a `ModelSettings`. The
    options are the flags of `tbx run`, such as `trials=20`, `base_url=`, `user_model=`, `concurrency=` and `out=`. With
    `dry_run=True`, no model is called and nothing is stored: it returns a `DryRun`, which describes the run. It works
    inside a running event loop too, as in a notebook.
    """
    return run_blocking(arun(tasks, model, dry_run=dry_run, **options))


@overload
async def arun(
    tasks: Tasks = None,
    model: str | ModelSettings | None = None,
    *,
    dry_run: Literal[False] = False,
    **options: Unpack[RunKeywords],
) -> Run: ...
@overload
async def arun(
    tasks: Tasks = None,
    model: str | ModelSettings | None = None,
    *,
    dry_run: Literal[True],
    **options: Unpack[RunKeywords],
) -> DryRun: ...
@overload
async def arun(
    tasks: Tasks = None,
    model: str | ModelSettings | None = None,
    *,
    dry_run: bool,
    **options: Unpack[RunKeywords],
) -> Run | DryRun: ...
async def arun(
    tasks: Tasks = None,
    model: str | ModelSettings | None = None,
    *,
    dry_run: bool = False,
    **options: Unpack[RunKeywords],
) -> Run | DryRun:
    """The async twin of `run`."""
    chosen = checked({"model": model, **options})
    gate = Gate(chosen["require"], chosen["junit"])
    participants = Participants.of(chosen)
    whole, played = choose_tasks(tasks, chosen)
    gate.check_plan(played.tasks, chosen["trials"], chosen["stop_early"])
    with prepare(whole, played, chosen) as prepared:
        plan = Plan.of(whole, prepared, participants, chosen)
        own_code = bool(participants.agent or participants.approve)
        path = user_path(chosen["out"]) if chosen["out"] else default_folder(plan.info, own_code)
        if dry_run:
            from thinkingbox_runners.campaign.dry_run.describing import describe  # it imports the HTTP clients

            return await describe(plan, path)
        with collected_seldom(), plan.stored_in(path) as folder:
            await _play_campaign(plan, folder)
    result = Run(path)
    result.findings = gate.enforce(result)
    return result


def sweep(
    tasks: Tasks = None,
    model: ModelChoices = None,
    *,
    system_prompt: PromptChoices = None,
    race: bool = False,
    **options: Unpack[SweepKeywords],
) -> Sweep:
    """Play every model with every prompt on the same tasks, and rank them. The same call resumes.

    `model` and `system_prompt` are lists. A `vllm/` model may be a pattern of checkpoint folders, and None among the
    prompts stands for the dataset's own. Each combination is an ordinary run, in a folder under `out`. With `race`, one
    that is clearly behind is played no further. The other options are those of `run`; `budget` covers the whole sweep.
    """
    return run_blocking(asweep(tasks, model, system_prompt=system_prompt, race=race, **options))


async def asweep(
    tasks: Tasks = None,
    model: ModelChoices = None,
    *,
    system_prompt: PromptChoices = None,
    race: bool = False,
    **options: Unpack[SweepKeywords],
) -> Sweep:
    """The async twin of `sweep`."""
    field = contenders(model, system_prompt, dict(options))
    chosen = field[0].options
    out = _sweep_folder(chosen)
    whole, played = choose_tasks(tasks, chosen)
    names, task_refs = [contender.name for contender in field], [task.task_ref for task in played.tasks]
    judged = Race(names, task_refs, chosen["trials"], chosen["stop_early"]) if race else None
    with collected_seldom(), full_disk_explained(out), ExitStack() as stack:
        by_prompt = {contender.options["system_prompt"]: contender.options for contender in field}
        prepared = {prompt: stack.enter_context(prepare(whole, played, each)) for prompt, each in by_prompt.items()}
        plans = {
            RunFolder(out / it.name): Plan.of(whole, prepared[it.options["system_prompt"]], it.participants, it.options)
            for it in field
        }
        # Nothing is written until each folder is known to be free, or to hold its own run.
        earlier = {folder: resumed(stack.enter_context(folder).path, plan.info) for folder, plan in plans.items()}
        for folder, plan in plans.items():
            plan.write(folder, earlier[folder])
        complete = await play_sweep(plans, judged)
    runs = [Run(folder.path) for folder in plans]
    return Sweep(out, runs, complete, judged.stopped if judged else {}, judged.winner if judged else None)


def _sweep_folder(options: Options) -> Path:
    if options["require"] or options["junit"]:
        raise InputError("A sweep has no gate. Put --require or --junit to `tbx score` of one of its runs.")
    if not options["out"]:
        raise InputError("A sweep needs a folder for its runs. Name one with out=.")
    if is_run(out := user_path(options["out"])):
        raise InputError(f"{out} is a run, and a sweep's folder holds runs. Name another folder with --out.")
    return out


async def _play_campaign(plan: Plan, folder: RunFolder) -> None:
    campaign = Campaign(plan, folder, throttle_for(plan.options), Budget(plan.options["budget"]))
    remaining, graded = campaign.schedule.remaining, campaign.already_graded
    if not remaining:
        say(f"{folder.path} is complete: nothing is left to play. For a fresh run, name another folder with --out.")
        return
    say(f"Resuming {folder.path}: {graded:,} trials graded, {remaining:,} to go." if graded else f"Run: {folder.path}")
    await campaign.play()
