"""`tbx verify`: replays a run's calls, and confirms its verdicts."""

import argparse

from thinkingbox_runners.checks.verify import verify
from thinkingbox_runners.flags import add_allow_code


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run", metavar="RUN", help="a run's folder, a run on the Hub, or a `tb infer` file")
    add("--dataset", metavar="D", help="compare the run's tasks with these (default: the source that it records)")
    add_allow_code(parser)


def execute(arguments: argparse.Namespace) -> int:
    print(result := verify(arguments.run, arguments.dataset, arguments.allow_code))
    return 0 if result.holds else 1
