"""`tbx record`: adds a task from a trial, or brings tasks up to date."""

import argparse
import json
import sys
from contextlib import suppress

from thinkingbox_data.console import say
from thinkingbox_data.errors import InputError, quoted
from thinkingbox_runners.authoring.players import McpClient, NotRecorded
from thinkingbox_runners.authoring.recording import record
from thinkingbox_runners.cli.arguments import add_options, given_options

_OF_A_RUN = (
    *("base_url", "config", "agent", "preflight", "play_user", "system_prompt"),
    *("seed", "max_steps", "allow_tools", "deny_tools", "search", "search_model"),
)
_OWN = ("scenario", "user_context", "setup", "run", "task", "trial", "dry_run")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("suite", metavar="SUITE", help="a YAML suite's folder")
    add("--id", help="the new task's name; with --update, the name of the one task to update")
    add("--query", metavar="TEXT", help="the user's first message (with --from, by default that trial's)")
    add("--user-context", metavar="TEXT", help="what the user knows and wants")
    add("--setup", metavar="SQL", help="SQL to run on the trial's copy of the database, before it starts")
    add("--context", action="append", metavar="NAME=VALUE", help="what the application knows; repeat it for more")
    add("--scenario", metavar="NAME", help="the scenario's folder, where the suite has several")
    add("--update", action="store_true", help="rewrite the rules that a task's expected calls no longer meet")
    add("--dry-run", action="store_true", help="show the task or the edits, and write nothing")

    about = "With no --model, --agent or --from, the tools are served: over stdio, or at a terminal over HTTP."
    add = parser.add_argument_group("A person at an MCP client", about).add_argument
    add("--http", action="store_true", help="serve over streamable HTTP, on loopback")
    add(
        "--port",
        type=int,
        metavar="N",
        help=f"the port to listen on (default: {McpClient.port}); 0 takes any free port",
    )

    add = parser.add_argument_group("A trial of a stored run").add_argument
    add("--from", dest="run", metavar="RUN", help="take a trial of this run, and play nothing")
    add("--task", metavar="TASK_REF", help="the task's name: whole, or the part after the colon")
    add("--trial", type=int, metavar="N", help="the trial's number, from 0")
    add("--allow-code", action="store_true", help="run the SQL and calls of a run from elsewhere")
    add_options(parser, only=_OF_A_RUN, roles=("agent", "user"))


def _named_value(pair: str) -> tuple[str, object]:
    """Read NAME=VALUE. The value is JSON where it can be, so that 31 is a number and 007 is text."""
    name, equals, text = pair.partition("=")
    if not (name and equals):
        raise InputError(f"--context takes NAME=VALUE, as in customer=31, and not {quoted(pair)}.")
    with suppress(ValueError):
        if json.dumps(value := json.loads(text), allow_nan=False) == text or not isinstance(value, int | float):
            return name, value
    return name, text


def execute(arguments: argparse.Namespace) -> int:
    options = given_options(arguments) | {name: getattr(arguments, name) for name in _OWN}
    options["context"] = dict(map(_named_value, arguments.context)) if arguments.context else None
    client, has_player = None, any(options[name] for name in ("model", "agent", "config", "run"))
    if arguments.play_user and not has_player:
        raise InputError("--play-user needs an agent to talk to. Name one with --model or --agent.")
    awaits_person = not has_player and not arguments.update
    if arguments.http or arguments.port is not None or (awaits_person and sys.stdin.isatty()):
        client = McpClient(McpClient.port if arguments.port is None else arguments.port, takes_signals=True)
    elif awaits_person:
        client = McpClient(None, takes_signals=True)
    if arguments.update:
        update = record(arguments.suite, arguments.id, arguments.query, update=True, mcp=client, **options)
        print(update)
        return 1 if update.stale else 0
    try:
        recording = record(arguments.suite, arguments.id, arguments.query, mcp=client, **options)
    except NotRecorded as error:
        say(f"tbx record: {error}")
        return 1
    (say if client and client.port is None else print)(str(recording))  # over stdio, stdout belongs to the client
    return 0
