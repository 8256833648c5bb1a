"""Scores in words and table cells, once, for the terminal, the notebook, the card and the report."""

import json
import textwrap
from collections.abc import Sequence
from decimal import Decimal
from html import escape

from thinkingbox_data.errors import printable
from thinkingbox_data.runs import RunInfo
from thinkingbox_data.tasks import Json
from thinkingbox_metrics.score_types import GroupScores, Scores, score_named

Rows = Sequence[Sequence[str]]  # the first is the header

UNAVAILABLE = "n/a"
WIDTH = 110
SIGNATURE_MEANINGS = {
    "tool_usage": "a call failed and was never repaired",
    "no_state_change": "a write was needed and none was made",
    "incomplete_user_resolution": "it ended untidily, or missed a rubric",
    "wrong_state_update": "it finished, with the wrong records",
}
TRAIT_NAMES = {
    "looks_clean": "looked clean at the end",
    "wrong_values": "with wrong values",
    "extra_effects": "with extra effects",
    "missing_effects": "with missing effects",
}
_OWN_COUNTS = {
    "near_misses": ("near miss", "near misses"),
    "rubrics_not_judged": ("trial with rubrics not judged", "trials with rubrics not judged"),
    "retries": ("retry after an error", "retries after errors"),
}
ODDITIES = {
    "unknown_tool": ("call to an unknown tool", "calls to unknown tools"),
    "bad_arguments": ("call with unreadable arguments", "calls with unreadable arguments"),
    "blank_reply": ("blank reply", "blank replies"),
    "repeated_call": ("call sent again for the same answer", "calls sent again for the same answer"),
    "outcome_unknown": ("own call that showed no answer", "own calls that showed no answer"),
    "nobody_to_answer": (
        "question with no user to answer it (give `turns` or --user-model)",
        "questions with no user to answer them (give `turns` or --user-model)",
    ),
    "user_asked_again": ("blank answer of the user asked again", "blank answers of the user asked again"),
    "judge_asked_again": ("unclear answer of the judge asked again", "unclear answers of the judge asked again"),
}


def percent(value: float | None, digits: int = 2) -> str:
    return UNAVAILABLE if value is None else f"{value:.{digits}%}"


def dollars(value: float | None) -> str:
    if value is None:
        return UNAVAILABLE
    if value >= 1 or not value:
        return f"${value:,.2f}"
    return f"${value:.3f}" if value >= 0.01 else f"${Decimal(f'{value:.2g}'):f}"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(items: Sequence[str], most: int = 8) -> str:
    """Join items as in "a, b and c"."""
    shown = [*items[:most], f"{len(items) - most:,} more"] if len(items) > most else items
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def setting(value: object, most: int = 120) -> str:
    """Write a setting's value, cut short if need be: a system prompt can be pages long."""
    return cut(json.dumps(value, ensure_ascii=False, sort_keys=True), most)


def cut(text: str, most: int) -> str:
    """The first `most` characters of a text, with dots after them if there were more."""
    return text if len(text) <= most else f"{text[:most]}..."


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def title(name: str, info: RunInfo, scores: Scores) -> str:
    agent = f"{info.agent_name}, " if info.agent_name and info.agent_name != name else ""
    return f"{name}: {agent}{counted(scores['tasks'], 'task')}, {counted(scores['played'], 'trial')}"


def errors_count(info: RunInfo) -> str:
    """Say how errored trials count in a run's scores."""
    return (
        f"left out, as {info.settings.get('harness')} does"
        if info.settings.get("errors_left_out")
        else "counted as failed"
    )


def trial_kind(row: Json) -> str:
    """What a trial is coloured by."""
    return "errored" if row["status"] == "error" else "passed" if row["passed"] else row["signature"] or "failed"


def shown_k(scores: GroupScores) -> int:
    """The run's k or, while some task has too few trials for it, the largest that all have."""
    k = scores["k"]
    return k if score_named(scores, f"pass@{k}") is not None else scores["min_trials"] or k


def score_rows(scores: Scores, other_ks: Sequence[int] = ()) -> Rows:
    """Make the table of scores, by domain and then overall. Each share has its 95% interval beside it."""
    k = shown_k(scores)
    sizes = sorted({k, *other_ks} - {1})
    shares = ["pass@1", *(f"pass{mark}{size}" for size in sizes for mark in "@^")]
    counts = [f"{k}/{k}"] if score_named(scores, f"{k}/{k}") is not None else []
    groups = list(scores["by_domain"].items())
    if len(groups) != 1:
        groups.append(("all", scores))
    rows = [["domain", "tasks", *shares, *counts]]
    for name, group in groups:
        cells = [with_interval(group, share) for share in shares] + [f"{score_named(group, it):,}" for it in counts]
        rows.append([name, f"{group['tasks']:,}", *cells])
    return rows


def score_legend(scores: Scores) -> str:
    """Explain the headings of `score_rows`."""
    k = shown_k(scores)
    meanings = ["A trial is one try at a task", "pass@1: one trial passes"]
    if k > 1:
        meanings += [f"pass@{k}: at least one of {k} does", f"pass^{k}: all {k} do"]
    if score_named(scores, f"{k}/{k}") is not None:
        meanings.append(f"{k}/{k}: the tasks that passed every trial")
    return ". ".join(
        [*meanings, "In brackets: the 95% interval, where the score is likely to lie on other such tasks."]
    )


def failure_rows(scores: Scores) -> Rows:
    """Make the table of failures by signature. It is empty where no failure has one."""
    rows = [
        [name, f"{count:,}", percent(scores["signatures"][name], 1), SIGNATURE_MEANINGS.get(name, "")]
        for name, count in scores["signature_counts"].items()
    ]
    return rows and [["signature", "failures", "share", "meaning"], *rows]


def facts(scores: Scores) -> list[tuple[str, str]]:
    """Labelled lines for under the tables. What did not happen is left out."""
    traits = scores["failure_traits"]
    tokens = [_usage(role, usage) for role, usage in scores["tokens"].items() if usage]
    no_model = scores["scripted"] and not tokens and scores["cost_usd"] == 0
    lines = {
        "Failures": [
            f"{traits[name]:,} {words} ({traits[name] / traits['failures']:.0%})"
            for name, words in TRAIT_NAMES.items()
            if traits
        ]
        + (["these overlap, since one failure can have several"] if traits else []),
        "False claims": _false_claims(scores),
        "Retention": _retention(scores),
        "Stopped early": _early_stop(scores),
        "Endings": [f"{count:,} {ending}" for ending, count in scores["endings"].items()]
        if scores["endings"].keys() - {"done"}
        else [],
        "Also": _oddities(scores),
        "Replies": _reply_times(scores),
        "Tokens": tokens,
        "Cost": ["none: no model was called"] if no_model else _costs(scores),
        "Departures": scores["departures"],
    }
    return [(label, "; ".join(parts)) for label, parts in lines.items() if parts]


def text_table(rows: Rows, left: Sequence[int] = (0,)) -> str:
    """Lay out a table for the terminal. Columns are flush right, but for those in `left`."""
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = [
        "  ".join(cell.ljust(widths[at]) if at in left else cell.rjust(widths[at]) for at, cell in enumerate(row))
        for row in cells
    ]
    return "\n".join(line.rstrip() for line in [lines[0], "-" * max(map(len, lines)), *lines[1:]])


def labelled_lines(lines: Sequence[tuple[str, str]]) -> str:
    """Paragraphs for the terminal, each hanging from its label."""
    width = max(len(label) for label, _ in lines) + 2
    return "\n".join(wrapped(text, label.ljust(width)) for label, text in lines)


def html_table(rows: Rows, left: Sequence[int] = (0,)) -> str:
    def line(row: Sequence[str], tag: str) -> str:
        cells = (
            f'<{tag} style="text-align:{"left" if at in left else "right"}">{html_text(cell)}</{tag}>'
            for at, cell in enumerate(row)
        )
        return f"<tr>{''.join(cells)}</tr>"

    body = "".join(line(row, "td") for row in rows[1:])
    return f"<table><thead>{line(rows[0], 'th')}</thead><tbody>{body}</tbody></table>"


def html_text(text: str) -> str:
    return escape(one_line(text))


def html_block(parts: Sequence[str]) -> str:
    """Join parts into a block for a notebook. Its classes keep text between dollar signs from being typeset."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def wrapped(text: str, first: str = "") -> str:
    """A paragraph for the terminal, hanging from `first`."""
    return textwrap.fill(
        one_line(text), WIDTH, initial_indent=first, subsequent_indent=" " * len(first), break_on_hyphens=False
    )


def with_interval(scores: GroupScores, name: str) -> str:
    bounds = scores["intervals"].get(name)
    return percent(score_named(scores, name)) + (f" [{100 * bounds[0]:.1f}, {100 * bounds[1]:.1f}]" if bounds else "")


def _false_claims(scores: Scores) -> list[str]:
    if not (found := scores["false_claims"]):
        return []
    judge, unasked = listed(found["judges"]) or "the run's judge", scores["played"] - found["asked"]
    return [
        f"in {found['trials']:,} of {counted(found['asked'], 'trial')} ({percent(found['share'], 1)}), the agent told "
        f"the user something that the records contradict, as {judge} reads them",
        *([f"{counted(unasked, 'trial')} not checked"] if unasked else []),
    ]


def _reply_times(scores: Scores) -> list[str]:
    """A script's time says nothing."""
    p50, p95 = scores["seconds"]["p50"], scores["seconds"]["p95"]
    if scores["scripted"] or p50 is None or p95 is None:
        return []
    return [f"the agent answered the user within {p50:,.1f} s half of the time, and {p95:,.1f} s 95% of it"]


def _retention(scores: Scores) -> list[str]:
    if (k := scores["k"]) == 1:
        return ["none: one trial of a task cannot show whether a pass would be repeated"]
    known = scores["retention"] is not None
    return [f"{with_interval(scores, 'retention')} of pass@1 is left when all {k} trials must pass"] if known else []


def _early_stop(scores: Scores) -> list[str]:
    if not (first := scores["stop_early"]):
        return []
    planned = scores["played"] + scores["unplayed"] + scores["saved"]
    return [
        f"{scores['saved']:,} of {planned:,} trials saved",
        f"pass@1, failures and cost per success come from the first {counted(first, 'trial')} of each task",
    ]


def _oddities(scores: Scores) -> list[str]:
    """The counts that have no notice of their own."""
    noticed = {notice["kind"] for notice in scores["notices"]}
    counts = {name: int(score_named(scores, name) or 0) for name in _OWN_COUNTS} | scores["counts"]
    nouns = _OWN_COUNTS | ODDITIES
    shown = {name: n for name, n in counts.items() if n and name.partition(": ")[0] not in noticed}  # "kind: detail"
    return [counted(n, *nouns.get(name, (name, name))) for name, n in shown.items()]


def _usage(role: str, usage: dict[str, int]) -> str:
    cached = f" ({usage['cached']:,} cached)" if usage["cached"] else ""
    reasoning = f" ({usage['reasoning']:,} reasoning)" if usage["reasoning"] else ""
    return f"{role} {usage['input']:,} in{cached}, {usage['output']:,} out{reasoning}"


def _costs(scores: Scores) -> list[str]:
    if scores["cost_usd"] is None:
        some = 0 < scores["unpriced"] < scores["played"] - scores["errored"]
        return [f"unknown (no price for {counted(scores['unpriced'], 'trial')})" if some else "unknown"]
    if not scores["cost_usd"]:
        return [dollars(0)]
    costs = [f"{dollars(scores['cost_usd'])} in all", f"{dollars(scores['cost_per_success_usd'])} per success"]
    dependable = f"{dollars(scores['cost_per_dependable_task_usd'])} per dependable task (one that passed every trial)"
    return [*costs, dependable] if scores["k"] > 1 else costs
