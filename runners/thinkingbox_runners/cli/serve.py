"""`tbx serve`: offers tasks to an outside agent, over MCP or OpenEnv."""

import argparse
from pathlib import Path

from thinkingbox_runners.cli.arguments import add_options, given_options
from thinkingbox_runners.serve.serving import IDLE_TIMEOUT, MAX_EPISODES, PORT, NetworkKeywords, ServeKeywords, serve

_OWN = ("http", "openenv", "print_prompt", *NetworkKeywords.__annotations__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "task_ref",
        nargs="?",
        metavar="TASK_REF",
        help="the task's name, or its part after the colon; optional with --openenv",
    )
    add(
        "--dataset", default="starter", metavar="D", help="the tasks: starter (default), thinkingbox-bench, or a folder"
    )
    add("--out", type=Path, metavar="PATH", help="a run's folder, to add the trial to; or a .json file for one trial")
    add("--print-prompt", action="store_true", help="print the text to give an MCP client, and serve nothing")

    group = parser.add_argument_group("network", "Without --http or --openenv, one trial is served as MCP over stdio.")
    mode = group.add_mutually_exclusive_group()
    mode.add_argument("--http", action="store_true", help="serve one trial as MCP over streamable HTTP")
    mode.add_argument("--openenv", action="store_true", help="serve many episodes to OpenEnv clients")
    add = group.add_argument
    add("--host", help="the address to listen on (default: 127.0.0.1); any but loopback needs a token")
    add("--port", type=int, metavar="N", help=f"the port to listen on (default: {PORT}); 0 takes any free port")
    add("--token", help="the bearer token that clients must send (default: $TBX_SERVE_TOKEN, which is safer)")
    add(
        "--idle-timeout",
        type=float,
        metavar="SECONDS",
        help=f"end an episode that is silent for this long (default: {IDLE_TIMEOUT})",
    )
    add("--keep-open", action="store_const", const=True, help="with --http: go on when an MCP session ends")
    add(
        "--max-episodes",
        type=int,
        metavar="N",
        help=f"with --openenv: the most episodes open at once (default: {MAX_EPISODES})",
    )
    add_options(parser, only=ServeKeywords.__annotations__, roles=("user", "judge"))


def execute(arguments: argparse.Namespace) -> int:
    trial = serve(arguments.task_ref, **given_options(arguments), **{name: getattr(arguments, name) for name in _OWN})
    return 0 if arguments.openenv or arguments.print_prompt or (trial and trial.status == "graded") else 1
