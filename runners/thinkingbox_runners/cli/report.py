"""`tbx report`: writes one HTML page about one or more runs."""

import argparse

from thinkingbox_data.errors import printable
from thinkingbox_loaders.opening import load_runs
from thinkingbox_loaders.report_file import write_report
from thinkingbox_runners.cli.source_flags import add_source_arguments, source_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("runs", metavar="RUN", nargs="+", help="a run, or a table of outcomes")
    add("--out", "-o", default="report.html", metavar="FILE", help="the page to write (default: %(default)s)")
    add(
        "--published",
        action=argparse.BooleanOptionalAction,
        help="show the benchmark's published results too (default: when a run has all 507 tasks)",
    )
    add_source_arguments(parser)


def execute(arguments: argparse.Namespace) -> int:
    runs = load_runs(arguments.runs, **source_options(arguments))
    print(printable(str(write_report(runs, arguments.out, published=arguments.published))))
    return 0
