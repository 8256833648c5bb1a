"""`tbx show`: prints one trial, with what went wrong and then the conversation."""

import argparse

from thinkingbox_loaders.opening import load_run
from thinkingbox_runners.cli.source_flags import add_source_arguments, source_options
from thinkingbox_runners.flags import add_allow_code


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run", metavar="RUN", help="a run's folder, a run on the Hub, or a `tb infer` file")
    add("task_ref", metavar="TASK_REF", help="the task's name: whole, or the part after the colon")
    add("--trial", type=int, metavar="N", help="the trial's number, from 0 (default: the first that failed)")
    add(
        "--against",
        type=int,
        metavar="N",
        help="the number of the trial to compare it with (default: the nearest that passed)",
    )
    add("--expected", action="store_true", help="print the expected calls or rules, and the user's private facts")
    add("--db", metavar="FILE", help="also write the database that the trial left")
    add("--full", action="store_true", help="do not shorten long tool answers, values or lists of calls")
    add_source_arguments(parser)
    add_allow_code(parser)


def execute(arguments: argparse.Namespace) -> int:
    run = load_run(arguments.run, **source_options(arguments))
    if arguments.db:
        run.database(arguments.task_ref, arguments.trial, path=arguments.db, allow_code=arguments.allow_code)
    run.show(
        arguments.task_ref, arguments.trial, against=arguments.against, expected=arguments.expected, full=arguments.full
    )
    if arguments.db:
        print(f"\nThe trial's database is in {arguments.db}")
    return 0
