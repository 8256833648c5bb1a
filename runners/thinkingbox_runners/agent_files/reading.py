"""Reads an agent's file. Whatever is wrong with it gets one message, with the line."""

import math
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from thinkingbox_data.errors import InputError, quoted
from thinkingbox_data.systems.placeholders import names_in, variables_in
from thinkingbox_data.systems.scenario_files import file_digest
from thinkingbox_data.tasks import Json, Server
from thinkingbox_loaders.datasets.yaml_suites.systems.scenario import path_text
from thinkingbox_loaders.datasets.yaml_suites.systems.servers import command_words, headers, word
from thinkingbox_loaders.datasets.yaml_suites.values import Value, read_yaml
from thinkingbox_loaders.files import user_path
from thinkingbox_loaders.redaction.servers import SpelledSecrets
from thinkingbox_runners.agent_files.description import AgentFile, texts_in
from thinkingbox_runners.agent_files.sources import matching, named_sources

REPLY_SECONDS = 300
START_SECONDS = 60

_OF_A_SERVICE = ("headers", "send", "reply", "start_timeout")
_OF_A_COMMAND = ("env", "home", "empty_folder", "start_timeout")
_KEYS = ("command", "env", "url", *_OF_A_SERVICE, "stdin", "home", "empty_folder", "timeout", "files")
_SPOKEN = {"message", "messages", "prompt"}  # what the user says is in these
# For each program that runs a word of its command line as code: what stands between its name and that word.
_BEFORE_CODE = {
    r"(ba|z|da|k|a|fi)?sh": r"(.* )?-[a-z]*c( -\S*)*",
    r"python[\d.]*": r"(-[WX] \S+ |-\S+ )*-[A-Za-z]*c",
    r"node|bun|perl|ruby": r"((-[rI]|--require|--import) \S+ |-\S+ )*(-[a-z]*[ep]|--eval|--print)",
}
_USUAL_BODY = {"session": "{session}", "message": "{message}"}


def read_agent_file(typed: str | Path) -> AgentFile:
    path = user_path(typed)
    if not os.path.isfile(path):
        raise InputError(f"There is no file {path}, which --agent names.")
    file = read_yaml(path)
    fields, folder = file.record([], _KEYS), path.parent.resolve()
    _require_one_kind(file, fields)
    env = fields["env"].fields(kind="NAME") if "env" in fields else {}
    if name := next((it for it in env if not it or "=" in it or not it.isprintable()), None):
        raise env[name].error(f"{quoted(name)} is no name for a variable.")
    spelled = Server(
        command=command_words(fields["command"]) if "command" in fields else [],
        env={name: word(text) for name, text in env.items()},
        url=fields["url"].text().strip() if "url" in fields else "",
        headers=headers(fields.get("headers")),
    )
    send = _json(fields["send"]) if "send" in fields else _USUAL_BODY if spelled.url else None
    stdin = word(fields["stdin"]) if "stdin" in fields else ""
    home = _home(fields["home"]) if "home" in fields else None
    variables = _variables(fields, spelled.model_dump() | {"send": send, "stdin": stdin, "home": home})
    secrets = SpelledSecrets(list(variables))
    agent = AgentFile(
        path=str(typed),
        folder=folder,
        reach=secrets.taken_from(spelled),
        send=secrets.taken_from_json(send),
        reply=tuple(re.findall(r"[^.\[\]]+", fields["reply"].text().strip().removeprefix("$")))
        if "reply" in fields
        else (),
        stdin=stdin,
        home=secrets.taken_from_json(home),
        empty_folder="empty_folder" in fields and fields["empty_folder"].truth(),
        timeout=_seconds(fields.get("timeout"), REPLY_SECONDS),
        start_timeout=_seconds(fields.get("start_timeout"), START_SECONDS),
        sources=_sources(file, fields.get("files"), spelled, folder),
        variables=variables | secrets.found,
        places={key: str(value.error("")).removesuffix(": ") for key, value in fields.items()},
    )
    _require_the_request(agent)
    _require_text_is_not_code(agent)
    if spelled.url:
        _require_an_address(agent)
    return agent


def _require_one_kind(file: Value, fields: Mapping[str, Value]) -> None:
    if not fields.keys() & {"command", "url"}:
        raise file.error("command must be given or, for a service that runs already, url.")
    for key, value in fields.items():
        if key in _OF_A_SERVICE and "url" not in fields:
            raise value.error("This is for a service, which has a `url`. A program's reply is what it prints.")
        if key in _OF_A_COMMAND and "command" not in fields:
            raise value.error("This is for an agent that we start, and there is no `command`.")
        if key == "stdin" and "url" in fields:
            raise value.error("This is for a program that runs once. A service gets its messages in `send`.")


def _require_the_request(agent: AgentFile) -> None:
    reach = agent.reach
    at_start = _SPOKEN.intersection(names_in(*reach.command, *reach.env.values(), agent.stdin))
    if not reach.url and not at_start:
        raise agent.error("command", 'The program would not get the request. Put "{prompt}" or "{message}" in it.')
    if reach.url and not _SPOKEN.intersection(names_in(reach.url, *texts_in(agent.send))):
        raise agent.error("send", 'The service would not hear the user. Put "{message}" or "{messages}" in it.')
    if _SPOKEN.intersection(names_in(*reach.headers.values())):
        raise agent.error("headers", "A header cannot carry all that a user may say. Put the message in `send`.")
    if not reach.url and "port" in agent.placeholders:
        raise agent.error("command", "It is given a {port}, but there is no `url` at which to reach it.")


def _require_text_is_not_code(agent: AgentFile) -> None:
    """Refuse a command that puts a task's text in the program's name, or in a script such as that of `sh -c`.

    There the text would be run as code.
    """
    command = agent.reach.command
    for name in names_in(*command[:1], *_scripts_in(command)):
        if name in {*_SPOKEN, "instructions", "policy"} or name.startswith("context."):
            advice = 'Give it as a word of its own, or in `env`, and let a shell read it as "$1" or "$NAME".'
            raise agent.error("command", f"{{{name}}} is a task's text, and here it would run as code. {advice}")


def _scripts_in(command: list[str]) -> Iterator[str]:
    """The words of a command that a shell or an interpreter would run as code, also behind `env` or `uv run`."""
    for at, program in enumerate(command):
        for name, flags in _BEFORE_CODE.items():
            if re.fullmatch(name, os.path.basename(program)):
                rest = command[at + 1 :]
                after_flags = [text for end, text in enumerate(rest) if re.fullmatch(flags, " ".join(rest[:end]))]
                yield from [text for text in after_flags if not text.startswith("-")][:1]


def _require_an_address(agent: AgentFile) -> None:
    reach = agent.reach
    if not re.match(r"https?://[^/\s]\S*$|\$\{\w+\}\S*$", reach.url, re.IGNORECASE):
        raise agent.error("url", "Expected a URL such as http://127.0.0.1:{port}/chat.")
    if reach.command:
        if "port" not in names_in(reach.url) or "port" not in names_in(*reach.command, *reach.env.values()):
            problem = 'Each trial starts this service, so each needs a port of its own. Put "{port}" in `url`'
            raise agent.error("url", f"{problem}, and in `command` or `env`.")
    elif name := next((it for it in ("port", "home") if it in agent.placeholders), None):
        raise agent.error("url", f"With no `command` the service runs already, so it can be given no {{{name}}}.")
    elif not {"mcp_url", "database", "folder"} & set(agent.placeholders):
        problem = "With no `command`, all trials share this service, so it would act on records that we do not watch."
        raise agent.error("url", f'{problem} Hand it "{{mcp_url}}" or "{{database}}" in `send` or `headers`.')


def _json(value: Value) -> Any:
    """Read a YAML value as JSON. An unquoted `{placeholder}`, which YAML takes for a mapping, is read as text."""
    if value.is_list:
        return [_json(item) for item in value.items()]
    if not value.is_mapping:
        return value.typed({})
    fields = value.fields()
    if len(fields) == 1 and all(it.is_empty and not it.node.value and names_in(f"{{{n}}}") for n, it in fields.items()):
        return word(value)
    return {name: _json(item) for name, item in fields.items()}


def _home(value: Value) -> Json:
    files = value.fields(kind="path")
    for name, content in files.items():
        if os.path.isabs(name) or ".." in Path(name).parts or not Path(name).name or not name.isprintable():
            raise content.error("Give a file's path inside the home folder, such as .config/agent.json.")
    return {name: _json(it) if it.is_mapping or it.is_list else word(it) for name, it in files.items()}


def _variables(fields: Mapping[str, Value], settings: Mapping[str, Any]) -> dict[str, str]:
    found = {name: key for key, value in settings.items() for name in variables_in(*texts_in(value))}
    for name, key in found.items():
        if name not in os.environ:
            raise fields[key].error(f"${{{name}}} is to come from the environment, where {name} is not set.")
    return {name: os.environ[name] for name in found}


def _seconds(value: Value | None, usual: float) -> float:
    seconds = value.typed({"type": "number"}) if value else usual
    if value and not (isinstance(seconds, int | float) and 0 < seconds < math.inf):
        raise value.error("Expected a number of seconds, above 0.")
    return float(seconds)


def _sources(file: Value, listed: Value | None, reach: Server, folder: Path) -> dict[str, str]:
    try:
        found = named_sources(reach, folder)
        for pattern in (listed.items() if listed.is_list else [listed]) if listed else ():
            if not (matches := matching(path_text(pattern), folder)):
                raise pattern.error(f"No file in {folder} matches {quoted(pattern.text())}.")
            found.update(matches)
        paths = dict(sorted((os.path.relpath(path, folder), path) for path in found))
        return {name: file_digest(path) for name, path in paths.items() if name != file.path.name}
    except OSError as error:
        raise file.error(f"Cannot read {error.filename}: {error.strerror}.") from error
