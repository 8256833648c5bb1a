"""A ranking as text: for the terminal, a notebook, a spreadsheet, a model card or a paper."""

from collections.abc import Callable, Sequence
from typing import Literal

from thinkingbox_data.tasks import Json
from thinkingbox_metrics import phrases
from thinkingbox_metrics.score_types import score_named
from thinkingbox_metrics.standings import wording
from thinkingbox_metrics.standings.columns import score_columns
from thinkingbox_metrics.standings.entries import Curve, RunEntry, Section
from thinkingbox_metrics.text import markup
from thinkingbox_metrics.text.answer import ranking_answer

Format = Literal["csv", "markdown", "latex"]

_CURVE_WIDTH = 50


def plain_text(sections: Sequence[Section]) -> str:
    blocks = [phrases.wrapped(ranking_answer(sections))]
    for section in sections:
        warnings = (phrases.wrapped(warning, "! ") for warning in wording.warnings(section))
        blocks.append("\n".join([f"{wording.heading(section, sections)}.", *warnings]))
        blocks.append(phrases.text_table(*_table(section)))
        blocks += map(_curve_text, section.curves)
    return "\n\n".join([*blocks, phrases.labelled_lines(list(wording.terms(sections, brief=True).items()))])


def notebook_html(sections: Sequence[Section]) -> str:
    text = phrases.html_text
    parts = [f"<p>{text(ranking_answer(sections))}</p>"]
    for section in sections:
        parts.append(f"<p><b>{wording.heading(section, sections)}</b></p>")
        parts += [f"<p>&#9888; {text(warning)}</p>" for warning in wording.warnings(section)]
        parts.append(phrases.html_table(*_table(section)))
        for curve in section.curves:
            parts += [f"<p>Checkpoints of {text(curve.title)}</p>", phrases.html_table(_curve_rows(curve), left=(2,))]
    terms = (f"<b>{term}:</b> {text(meaning)}" for term, meaning in wording.terms(sections, brief=True).items())
    return phrases.html_block([*parts, f"<p><small>{'<br>'.join(terms)}</small></p>"])


def markdown(sections: Sequence[Section]) -> str:
    blocks = []
    for section in sections:
        blocks += [f"**{wording.heading(section, sections)}**", markup.markdown_table(*_table(section))]
        blocks += [f"> **Note:** {markup.markdown_text(warning)}" for warning in wording.warnings(section)]
    terms = wording.terms(sections, brief=True).items()
    return "\n\n".join([*blocks, "\n".join(f"- **{term}:** {meaning}" for term, meaning in terms)])


def latex(sections: Sequence[Section]) -> str:
    """One `tabular` for each section. The warnings and terms are comments, from which to write a caption."""

    def comments(*lines: str) -> str:
        return "\n".join(f"% {markup.latex_text(line)}" for line in lines)

    blocks = [
        f"{comments(wording.heading(it, sections), *wording.warnings(it))}\n{markup.latex_table(*_table(it))}"
        for it in sections
    ]
    terms = wording.terms(sections, brief=True).items()
    return "\n\n".join([*blocks, comments(*(f"{term}: {meaning}" for term, meaning in terms))])


def csv(sections: Sequence[Section]) -> str:
    """One table for all sections, with numbers as numbers. Its columns are the same whatever the runs."""
    rows = [
        {"group": group, "rank": place, **_cells(entry, section)}
        for group, section in enumerate(sections, start=1)
        for place, entry in enumerate(section.runs, start=1)
    ]
    return markup.csv_table([rows[0].keys(), *(row.values() for row in rows)])


WRITERS: dict[Format, Callable[[Sequence[Section]], str]] = {"csv": csv, "markdown": markdown, "latex": latex}


def _table(section: Section) -> tuple[phrases.Rows, list[int]]:
    """The cells of the brief table, and which of its columns hold words."""
    entries = section.entries
    names = [entry.name + (f" ({', '.join(entry.tags)})" if entry.tags else "") for entry in entries]
    figures = {
        column.title: [
            column.text(it) if column.is_cost else phrases.with_interval(it.shown, column.key) for it in entries
        ]
        for column in score_columns(section)
        if column.in_brief
    }
    words = {}
    if wording.is_tested(section):
        words["Against the best"] = [wording.against_best(entry, section) for entry in entries]
    if any(entry.verified is not None for entry in entries):
        words["Verified"] = ["yes" if entry.verified else "no" for entry in entries]
    columns = {"#": [str(place + 1) for place in range(len(entries))], "Run": names, **figures, **words}
    left = [at for at, title in enumerate(columns) if title == "Run" or title in words]
    return [list(columns), *zip(*columns.values(), strict=True)], left


def _cells(entry: RunEntry, section: Section) -> Json:
    shown, k = entry.shown, section.k
    cells: Json = {"name": entry.name, "agent": entry.run.info.agent_name, "tasks": shown["tasks"], "k": k}
    for title, key in (("pass@1", "pass@1"), ("pass^k", f"pass^{k}"), ("pass@k", f"pass@{k}"), ("retention",) * 2):
        low, high = shown["intervals"].get(key) or (None, None)
        cells |= {title: score_named(shown, key), f"{title}_low": low, f"{title}_high": high}
    return cells | {
        "cost_usd": shown["cost_usd"],
        "cost_per_success_usd": shown["cost_per_success_usd"],
        "tied_with_best": entry.tied_with_best,
        "behind_on": " and ".join(entry.gap.behind_on if entry.gap else []),
        "ahead_on": " and ".join(entry.gap.ahead_on if entry.gap else []),
        "verified": entry.verified,
        "notes": " ".join([*wording.cautions(section), *(notice["message"] for notice in entry.scores["notices"])]),
    }


def _curve_text(curve: Curve) -> str:
    return f"Checkpoints of {phrases.one_line(curve.title)}\n{phrases.text_table(_curve_rows(curve), left=(2,))}"


def _curve_rows(curve: Curve) -> phrases.Rows:
    rows = [["step", "pass@1", ""]]
    for step, entry in curve.points:
        bar = "#" * round((entry.scores["pass@1"] or 0) * _CURVE_WIDTH)
        rows.append([f"{step:,}", phrases.percent(entry.scores["pass@1"]), bar + " best" * (entry is curve.best)])
    return rows
