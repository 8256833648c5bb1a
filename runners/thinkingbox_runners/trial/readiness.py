"""Whether a run has the models and the tools that its tasks need."""

from collections.abc import Mapping, Sequence

from thinkingbox_data.console import say
from thinkingbox_data.grading.rules import rules_of
from thinkingbox_data.seams import Backend
from thinkingbox_data.tasks import Suite, Task
from thinkingbox_metrics.phrases import listed
from thinkingbox_runners.models.roles import Roles


def require_models(suite: Suite, roles: Roles) -> None:
    """Raise an error if a task needs a judge and the run has none. Warn if a scripted agent has no calls to play.

    A scripted agent may do without a judge, since its score says nothing of any real agent.
    """
    script = roles.agent.name if roles.agent and roles.agent.provider == "scripted" else None
    if not (script or roles.judge) and (task := next((it for it in suite.tasks if rules_of(it).asks_judge), None)):
        problem = "A rule has a question for the judge, and this run has none. Name one with --judge-model."
        raise suite.error(task.task_ref, (rules_of(task).outcomes or ())[0].name.partition("[")[0], problem)
    if not (script or roles.judge) and (task := next((it for it in suite.tasks if it.truthful), None)):
        problem = "Only a judge can tell a false claim, and this run has none. Name one with --judge-model."
        raise suite.error(task.task_ref, "truthful", problem)
    unscripted = [it.task_ref for it in suite.tasks if not it.expected_calls and rules_of(it).asks_for_calls]
    if unscripted and script not in (None, "noop"):
        say(
            f"Warning: scripted/{script} plays a task's expected_calls, so it does nothing on "
            f"{listed(unscripted, most=1)}, where there are none. Add them, or name a real model with --model."
        )


def needed_tools(task: Task, backend: Backend) -> list[str]:
    """List the tools that a task may need: those that its rules and expected calls name.

    If the rules ask for changed rows and no expected calls say how, every tool that may write is listed too.
    """
    rules, hints = rules_of(task), backend.annotations
    names = {*rules.must_call, *(call.tool for call in task.expected_calls)}
    if not task.expected_calls and any(rule.least and not rule.optional for rule in rules.row_rules):
        names |= {it.name for it in backend.tools if not (it.name in hints and hints[it.name].read_only_hint)}
    return [tool.name for tool in backend.tools if tool.name in names]


def warn_of_left_out_tools(by_task: Mapping[str, Sequence[str]]) -> None:
    if task_refs := [task_ref for task_ref, tools in by_task.items() if tools]:
        tools = dict.fromkeys(name for task_ref in task_refs for name in by_task[task_ref])
        say(
            f"Warning: --allow-tools or --deny-tools leaves out {', '.join(tools)}, which {listed(task_refs, most=1)} "
            "may need. A failure there may be no fault of the agent's."
        )
