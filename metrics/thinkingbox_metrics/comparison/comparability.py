"""Which runs sat the same exam, so that their scores may stand in one ranking.

The exam is the tasks, the simulated user, the judge and the environment. The agent's model, prompt, sampling and
remedies are what is being compared. Trial counts may differ, since pass@1 does not depend on them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from thinkingbox_data.runs import RunInfo
from thinkingbox_data.trials import Role
from thinkingbox_metrics import published
from thinkingbox_metrics.phrases import counted, setting
from thinkingbox_metrics.scores import Outcomes

_EXAM_SETTINGS = ("harness", "search", "search_model", "faults")
_NOT_ALWAYS_RECORDED = ("benchmark", "scorer", "threshold")
_DATABASE_FINGERPRINTS = ("database of ", "schema of the database of ")
_EXAMINERS: dict[Role, str] = {"user": "simulated user", "judge": "judge"}


@dataclass
class Group:
    members: list[int]  # places in the list of runs
    difference: str = ""  # what sets it apart from the first group


def comparable_groups(runs: Sequence[Outcomes]) -> list[Group]:
    """Group runs so that each can be compared with all others of its group. Groups keep the order of the runs."""
    groups: list[Group] = []
    for place, run in enumerate(runs):
        causes = []
        for group in groups:
            differences = (_difference(runs[member], run) for member in group.members)
            if not (cause := next(filter(None, differences), None)):
                group.members.append(place)
                break
            causes.append(cause)
        else:
            groups.append(Group([place], f"Not comparable with the first group: {causes[0]}." if causes else ""))
    return groups


def exam_difference(a: RunInfo, b: RunInfo) -> str | None:
    """Name the first difference in how two runs were tested on the same tasks. What is not recorded is ignored."""
    if a.dataset and b.dataset and a.scripted != b.scripted:
        return "only one of the agents is a script that reads the answers"
    if a.dataset and b.dataset and a.dataset.played_digest != b.dataset.played_digest:
        return "the tasks have the same names, but not the same content"
    if difference := database_difference(a, b):
        return difference
    names = [*_EXAM_SETTINGS] if is_recorded(a) and is_recorded(b) else []
    names += [name for name in _NOT_ALWAYS_RECORDED if name in a.settings and name in b.settings]
    for name in names:
        if (was := _setting(a, name)) != (now := _setting(b, name)):
            return f"{name} is {now} against {was}"
    for role, title in _EXAMINERS.items():
        was, now = _model(a, role), _model(b, role)
        both_recorded = (a.dataset and b.dataset) or (role in a.models and role in b.models)
        if both_recorded and was != now and not a.scripted and not (plays_itself(a, role) and plays_itself(b, role)):
            return f"the {title} is {now} against {was}"
    return None


def database_difference(a: RunInfo, b: RunInfo) -> str | None:
    """Name a database whose content differed. One on a server is no part of the dataset, so that cannot show it."""
    shared = (name for name in a.resume_key if name.startswith(_DATABASE_FINGERPRINTS) and name in b.resume_key)
    return next((f"the {name} is not the same" for name in shared if a.resume_key[name] != b.resume_key[name]), None)


def is_recorded(info: RunInfo) -> bool:
    """Whether a run says how its trials were played. A plain table does not."""
    return bool(info.dataset) or "harness" in info.settings


def plays_itself(info: RunInfo, role: Role) -> bool:
    """Whether the agent's model also took this role, as it does by default."""
    return role in info.models and _model(info, role) == info.agent_name


def _difference(a: Outcomes, b: Outcomes) -> str | None:
    tasks_a, tasks_b = a.scorable.keys(), b.scorable.keys()
    if tasks_a != tasks_b:
        return f"{counted(len(tasks_b), 'task')} against {len(tasks_a):,}, with {len(tasks_a & tasks_b):,} in common"
    return exam_difference(a.info, b.info)


def _setting(info: RunInfo, name: str) -> str:
    value = info.settings.get(name)
    return "unset" if value in (None, {}, []) else setting(value)


def _model(info: RunInfo, role: Role) -> str:
    return str(info.models.get(role, {}).get("model", "none"))


def published_difference(run: Outcomes) -> str | None:
    """Name the first thing that sets a run apart from the published results. A setting that is not recorded counts."""
    info, settings = run.info, run.info.settings
    if info.scripted:
        return "the agent is a script that reads the answers"
    if len(run.scorable) != published.TASKS:
        return f"{counted(len(run.scorable), 'task')} against {published.TASKS}"
    if not info.dataset:
        return "the file does not record which tasks were played, or how"
    if info.dataset.played_digest != published.TASKS_DIGEST:
        return "these are not the official tasks"
    if run.k != published.TRIALS:
        return f"{counted(run.k, 'trial')} of each task against {published.TRIALS}"
    for role, title in _EXAMINERS.items():
        if published.USER_AND_JUDGE not in (name := _model(info, role)).casefold():
            return f"the {title} is {name} against {published.USER_AND_JUDGE}"
    if settings.get("search") != "e5" or settings.get("search_model") not in (None, published.SEARCH_MODEL):
        return f"policy search did not use {published.SEARCH_MODEL}"
    return "faults were injected" if settings.get("faults") else None
