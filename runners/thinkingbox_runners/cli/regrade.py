"""`tbx regrade`: asks a judge about a stored run's rubrics again, or about the agent's claims."""

import argparse
import sys

from thinkingbox_data.console import say
from thinkingbox_data.errors import printable
from thinkingbox_metrics.phrases import counted, dollars
from thinkingbox_metrics.text.summary import summary_text
from thinkingbox_runners.checks.regrade import RegradeKeywords, regrade
from thinkingbox_runners.cli.arguments import add_options, given_options

_NO_CLAIMS_LEFT = "There is nothing to ask: each graded trial has this judge's answer, or is graded by `truthful`."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run", metavar="RUN", help="a run's folder, or a run on the Hub; its own judge is the default")
    add("--out", metavar="DIR", help="regrade a copy in this folder, and leave the run as it is")
    add("--claims", action="store_true", help="ask whether the agent told the user anything untrue; no verdict changes")
    add_options(parser, only=RegradeKeywords.__annotations__, roles=["judge"])


def execute(arguments: argparse.Namespace) -> int:
    try:
        result = regrade(arguments.run, claims=arguments.claims, **given_options(arguments))
    except KeyboardInterrupt:
        print("Interrupted. Old and new answers are safe, and the same command goes on.", file=sys.stderr)
        raise

    for error in result.errors[:3]:
        say(error)
    if result.errors and not result.applied:
        print(
            f"The judge failed on {counted(len(result.errors), 'trial')}, so the run is unchanged. "
            f"Its answers for {result.judged:,} others are kept, and the same command goes on from there."
        )
        return 1
    regraded = result.run
    scores = regraded.scores
    print(f"{summary_text(regraded, scores=scores)}\n")
    if arguments.claims:
        asked = f"Asked {result.judge} about the claims of {counted(result.judged, 'trial')}"
        cost = "" if result.cost_usd is None else f", for {dollars(result.cost_usd)}"
        print(printable(f"{asked}{cost}. No verdict has changed.") if result.judged else _NO_CLAIMS_LEFT)
    elif result.applied:
        print(printable(
            f"Regraded {counted(result.judged, 'trial')} with {result.judge}: {result.now_pass:,} now pass, "
            f"{result.now_fail:,} now fail, {counted(result.mended, 'grading error')} mended."
        ))  # fmt: skip
    else:
        print("There is nothing to regrade: no trial with rubrics has a state that passed.")
    if result.errors:
        print(f"The judge failed on {counted(len(result.errors), 'trial')}. What it did not answer is left as it was.")
    print(printable(f"Saved in {result.folder}"))
    return 0 if scores["complete"] and not result.errors else 1
