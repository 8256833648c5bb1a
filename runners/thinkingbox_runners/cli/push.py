"""`tbx push`: uploads a task dataset or a run to the Hub."""

import argparse

from thinkingbox_data.errors import InputError
from thinkingbox_loaders.files import user_path
from thinkingbox_loaders.hub.names import parse_hub_name
from thinkingbox_loaders.hub.push import push_dataset, push_run
from thinkingbox_loaders.hub.traces import USUAL_SAMPLE
from thinkingbox_loaders.opening import load_run
from thinkingbox_loaders.runs.stored import INFO_FILE
from thinkingbox_loaders.suites import locate


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="DIR", help="a run, a dataset folder, or a YAML suite")
    add("repo", metavar="REPO", help="the dataset repository, as owner/name; it is created if need be")
    add("--tag", metavar="T", help="tag the commit; an existing tag is never moved")
    add("--public", action="store_true", help="let anyone read the repository (default: private)")
    add = parser.add_argument_group("for a run").add_argument
    add("--name", help="the run's name in the repository (default: its folder's, numbered if that is taken)")
    add(
        "--eval-results",
        nargs="?",
        const=True,
        default=False,
        metavar="MODEL",
        help="also write the scores to the repository of the model that played, or of this owner/name",
    )
    add(
        "--traces",
        nargs="?",
        type=int,
        const=USUAL_SAMPLE,
        default=0,
        metavar="N",
        help=f"also add N trials ({USUAL_SAMPLE}) as sessions for the Hub's trace viewer",
    )


def execute(arguments: argparse.Namespace) -> int:
    """Upload the dataset or run, and print the name that opens it again. Nothing else goes to stdout."""
    path, on_hub = user_path(arguments.source), parse_hub_name(arguments.source)
    is_run_on_hub = not path.exists() and on_hub and on_hub.path and "/" not in on_hub.path
    options = {"private": not arguments.public, "tag": arguments.tag}
    if (path / INFO_FILE).is_file() or path.is_file() or is_run_on_hub:
        options |= {"name": arguments.name, "eval_results": arguments.eval_results, "traces": arguments.traces}
        print(push_run(load_run(arguments.source), arguments.repo, **options))
    elif arguments.name or arguments.eval_results or arguments.traces:
        raise InputError(f"--name, --eval-results and --traces are for a run, and {path} has no {INFO_FILE}.")
    else:
        print(push_dataset(locate(arguments.source), arguments.repo, **options))
    return 0
