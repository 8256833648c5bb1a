"""Turns a run's options into a checked plan, and opens the folder and the runner that its campaign needs."""

from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from thinkingbox_data.console import say
from thinkingbox_data.errors import InputError, import_extra
from thinkingbox_data.runs import RunInfo
from thinkingbox_data.tasks import Json, Suite
from thinkingbox_data.trials import Role
from thinkingbox_loaders.datasets.pins import OFFICIAL_DIGEST
from thinkingbox_loaders.files import is_out_of_space
from thinkingbox_loaders.own_folders import former_reading
from thinkingbox_loaders.runs.folder import RunFolder, has_trials
from thinkingbox_loaders.runs.stored import SUITE_FOLDER
from thinkingbox_loaders.suites import load_suite, suite_of
from thinkingbox_runners.campaign.departures import departures_as_played
from thinkingbox_runners.campaign.resume import is_begun, resumed
from thinkingbox_runners.campaign.run_info import as_first_stored, describe_run
from thinkingbox_runners.campaign.runner import TrialRunner, open_local_runner
from thinkingbox_runners.campaign.selection import select
from thinkingbox_runners.campaign.throttle import Throttle
from thinkingbox_runners.models.local.facts import with_facts
from thinkingbox_runners.options import Options, trial_options
from thinkingbox_runners.trial.participants import Participants
from thinkingbox_runners.trial.prepared import PreparedSuite
from thinkingbox_runners.trial.readiness import require_models

Tasks = Iterable[Mapping[str, Any]] | str | Path | None


@dataclass(frozen=True)
class Plan:
    """A run that has been checked as far as it can be before anything is written or spent."""

    prepared: PreparedSuite
    participants: Participants
    options: Options
    info: RunInfo

    @classmethod
    def of(cls, whole: Suite, prepared: PreparedSuite, participants: Participants, options: Options) -> "Plan":
        require_models(prepared.suite, participants.roles)
        if (as_asked := participants.roles.as_the_protocol_asks()) != participants.roles:
            earlier = cls.of(whole, prepared, replace(participants, roles=as_asked), options)
            if is_begun(earlier.info, options["out"]):  # a run keeps the sampling that it began with
                return earlier
        trials, stop_early = options["trials"], options["stop_early"]
        info = describe_run(whole, prepared, participants, trials, stop_early)
        if (former := former_reading(whole)) and is_begun(begun := as_first_stored(info, former), options["out"]):
            info = begun
        if file := participants.agent_file:
            file.check(prepared)
        if not (file.has_own_tools if file else participants.agent or info.scripted):
            prepared.require_tools()
        return cls(prepared, participants, options, info)

    @contextmanager
    def stored_in(self, path: Path, grows: bool = False) -> Iterator[RunFolder]:
        """Lock the run's folder for the block, and begin the run in it or resume it.

        With `grows`, the run keeps the number of trials that it has reached, if that is more than the plan's.
        """
        with full_disk_explained(path), RunFolder(path) as folder:
            if grows and has_trials(path):
                self.info.trials = max(self.info.trials or 0, folder.info.trials or 0)
            self.write(folder, resumed(path, self.info))
            yield folder

    def write(self, folder: RunFolder, stored: RunInfo | None) -> None:
        """Write the run's record and its tasks. `stored` is what `resumed` found in the folder."""
        for spot in self.info.blind_spots:
            say(f"Not watched in {spot}")
        self._write_info(folder, stored or self.info)
        if not stored or not (folder.path / SUITE_FOLDER).is_dir():
            folder.write_suite(self.prepared.suite)

    @asynccontextmanager
    async def open_runner(self, folder: RunFolder, throttle: Throttle) -> AsyncIterator[TrialRunner]:
        opened: AbstractAsyncContextManager[TrialRunner]
        if self.options["ray"] is None:
            opened = open_local_runner(
                self.prepared, self.participants, folder.path, folder.scratch, throttle.push_back
            )
        else:
            import_extra("ray", "ray")
            from thinkingbox_runners.campaign.ray.pool import WorkerPool

            opened = WorkerPool(self.options["ray"], self.prepared, self.participants, folder.path, throttle.push_back)
        async with opened as runner:
            self.note_provenance(folder, runner.provenance)
            try:
                yield runner
            finally:  # with no preflight, a refused setting shows only during the trials
                adapted = {
                    role: {"adapted": it["adapted"]} for role, it in runner.provenance.items() if "adapted" in it
                }
                if adapted:
                    self.note_provenance(folder, adapted)

    def note_provenance(self, folder: RunFolder, provenance: dict[Role, Json]) -> None:
        """Add what the models' servers say of themselves to the run's record."""
        info = folder.info
        for role, facts in provenance.items():
            info.models[role] = with_facts(info.models[role], facts, role, folder.path, say)
        self._write_info(folder, info)

    def _write_info(self, folder: RunFolder, info: RunInfo) -> None:
        folder.write_info(info.model_copy(update={"departures": departures_as_played(self.info, info)}))


def choose_tasks(tasks: Tasks, options: Options) -> tuple[Suite, Suite]:
    """Load the dataset, and select its tasks. Returns the whole suite, and a suite of only the tasks to play."""
    if tasks is None or isinstance(tasks, str | Path):
        whole = load_suite(tasks or options["dataset"] or "starter", options["split"])
        rows = list(whole.tasks)
    else:
        whole, rows = suite_of(tasks, options["dataset"], options["split"])
    chosen = select(rows, options["domain"], options["task_refs"], options["limit"], options["seed"] or 0)
    return whole, whole.with_tasks(chosen)


@contextmanager
def prepare(whole: Suite, played: Suite, options: Options) -> Iterator[PreparedSuite]:
    with PreparedSuite(played, trial_options(options), options["allow_code"]) as prepared:
        prepared.check(sound=set(whole.tasks) if whole.digest == OFFICIAL_DIGEST else ())
        yield prepared


def throttle_for(options: Options) -> Throttle:
    return Throttle(1 if options["play_user"] else options["concurrency"])


@contextmanager
def full_disk_explained(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not is_out_of_space(error):
            raise
        raise InputError(
            f"There is no room to write in {path} ({error}). Finished trials are safe, and the same command resumes."
        ) from error
