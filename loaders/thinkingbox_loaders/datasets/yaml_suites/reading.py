"""Reads a suite written in YAML: the starter suite, or a user's own. docs/reference/suites.md gives the format."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache, partial
from pathlib import Path

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from thinkingbox_data.backends import has_registered_backend
from thinkingbox_data.domains import BUILT_IN, get_domain, short_name
from thinkingbox_data.errors import InputError, explain, quoted, unknown
from thinkingbox_data.grading.rules.model import ALWAYS
from thinkingbox_data.sandbox.rows import Key
from thinkingbox_data.sandbox.store import canonical
from thinkingbox_data.sandbox.tools import Domain
from thinkingbox_data.tasks import Home, Json, Place, Prompts, Scenario, Suite, Task, record_digest
from thinkingbox_loaders.datasets.records import json_cell
from thinkingbox_loaders.datasets.yaml_suites.cases import CASES, each_case
from thinkingbox_loaders.datasets.yaml_suites.filling import uses_context, with_context
from thinkingbox_loaders.datasets.yaml_suites.layout import scenario_folders, task_files, warn_of_unread, yaml_file
from thinkingbox_loaders.datasets.yaml_suites.rules import (
    SCENARIO_KEYS,
    TASK_KEYS,
    always_rules,
    scenario_grading,
    task_grading,
)
from thinkingbox_loaders.datasets.yaml_suites.systems.scenario import (
    PART_KEYS,
    SERVER_KEYS,
    context_of,
    setup_sql,
    system_fields,
    task_surroundings,
)
from thinkingbox_loaders.datasets.yaml_suites.systems.travelling import with_files
from thinkingbox_loaders.datasets.yaml_suites.values import Value, read_yaml
from thinkingbox_loaders.files import inside, is_downloaded, read_licence, read_text

STARTER = Path(__file__).resolve().parents[1] / "starter"

# Each prompt, with its placeholders.
_PROMPTS: dict[str, tuple[str, ...]] = {
    "system_instructions": (),
    "user_system_prompt": (),
    "user_prompt_template": ("{transcript}", "{user_context}", "{last_assistant_message}"),
    "judge_system_prompt": (),
    "judge_prompt_template": ("{message}", "{question}"),
}


def is_yaml_suite(folder: Path) -> bool:
    return bool(yaml_file(folder, "suite") or scenario_folders(folder))


def tagged(suite: Suite, name: str) -> Suite:
    """Give the suite a `release_tag` made from a digest of its scenarios and prompts.

    The tag changes when they do, so a task row can never be joined to another version of them.
    """
    setting = "".join(map(record_digest, [suite.prompts, *suite.scenarios.values()]))
    tag = {"release_tag": f"{name}-{hashlib.sha256(setting.encode()).hexdigest()[:8]}"}
    return replace(
        suite,
        tasks=[task.model_copy(update=tag) for task in suite.tasks],
        scenarios={key: scenario.model_copy(update=tag) for key, scenario in suite.scenarios.items()},
        prompts=suite.prompts.model_copy(update=tag),
    )


def read_yaml_suite(folder: Path, source: str, draft: Value | None = None) -> Suite:
    """Read the suite in a folder. A `draft` of one of its files of tasks is read in the place of that file."""
    header = _header(folder)
    name = header["name"].text().strip() if "name" in header else Path(source).name.partition("@")[0]
    prompts = Prompts(agent_id=name, **_prompts(_header(STARTER)) | _prompts(header))
    scenarios: dict[str, Scenario] = {}
    tasks: list[Task] = []
    places: dict[str, Place] = {}
    files: dict[str, Home] = {}
    trusted = not is_downloaded(folder)
    homes, read = scenario_folders(folder), list(filter(None, [yaml_file(folder, "suite")]))
    if folder in homes and len(homes) > 1:
        raise InputError(f"{folder} has a scenario at the top and another in {homes[1].name}/. Give each a folder.")
    for home in homes:
        prefix, scenario_id = (name, name) if home == folder else (home.name, f"{name}_{home.name}")
        file = read_yaml(inside(_scenario_file(home), folder))
        own_system = any(key in file.fields() for key in PART_KEYS)
        scenario, domain = (_system(file, scenario_id, prefix), None) if own_system else _scenario(file, scenario_id)
        places[scenario_id], first = file.place(["state", "documents"]), len(tasks)
        of_tasks = _task_files(home, draft, folder)
        read += [file.path, *(it.path for it in of_tasks)]
        for task, entry in _tasks(_entries(of_tasks, folder), prefix, scenario, domain, file):
            tasks.append(task)
            places[task.task_ref] = entry.place(["state"])
        scenarios[scenario_id], files[scenario_id] = with_files(
            scenario, tasks[first:], file, None if trusted else folder
        )
    warn_of_unread(folder, homes, [*read, *(path for home in files.values() for path in home.paths.values())])
    if not tasks:
        raise InputError(f"{folder} has no tasks. Each scenario needs a scenario.yaml, and a list in tasks.yaml.")

    suite = Suite(
        source=source,
        tasks=tasks,
        scenarios=scenarios,
        prompts=prompts,
        licence=read_licence(folder),
        places=places,
        homes=files,
        trusted=trusted,
    )
    return tagged(suite, name)


def description(folder: Path) -> str:
    header = _header(folder)
    return header["description"].text() if "description" in header else ""


def _task_files(home: Path, draft: Value | None, folder: Path) -> list[Value]:
    """A scenario's files of tasks, of which one may be a draft that is not on disk."""
    paths = task_files(home)
    if draft and draft.path.parent == home and draft.path not in paths:
        paths.insert(0, draft.path)
    if not paths:
        raise InputError(
            f"{home} has no tasks.yaml. A scenario needs scenario.yaml, and tasks.yaml or a tasks/ folder."
        )
    return [draft if draft and draft.path == path else read_yaml(inside(path, folder)) for path in paths]


def _scenario_file(home: Path) -> Path:
    if not (path := yaml_file(home, "scenario")):
        raise InputError(f"{home} has no scenario.yaml. A scenario needs both scenario.yaml and tasks.yaml.")
    return path


def _header(folder: Path) -> dict[str, Value]:
    path = yaml_file(folder, "suite")
    return read_yaml(inside(path, folder)).record([], ["name", "description", "prompts"]) if path else {}


def _prompts(header: dict[str, Value]) -> Json:
    given = header["prompts"].record([], list(_PROMPTS)) if "prompts" in header else {}
    for name, value in given.items():
        if missing := [field for field in _PROMPTS[name] if field not in value.text()]:
            raise value.error(f"The template must have {' and '.join(missing)} in it.")
    return {name: value.text() for name, value in given.items()}


def _system(file: Value, scenario_id: str, name: str) -> Scenario:
    if "domain" in file.fields():
        key = next(key for key in PART_KEYS if key in file.fields())
        raise file.fields()["domain"].error(f"`{key}` takes the place of `domain`. Keep one of them.")
    fields = file.record([], [*PART_KEYS, *SERVER_KEYS, "policy", "now", "context", "files", *SCENARIO_KEYS])
    return Scenario(
        scenario_id=scenario_id,
        domain=name,
        policy=fields["policy"].text() if "policy" in fields else "",
        now=_now(fields["now"]) if "now" in fields else "",
        **system_fields(file, fields),
        **scenario_grading(fields),
    )


def _scenario(file: Value, scenario_id: str) -> tuple[Scenario, Domain | None]:
    for key in file.fields().keys() & SERVER_KEYS:
        problem = "A server needs a `database`, a `folder` or `services`, which take the place of `domain`."
        raise file.fields()[key].error(problem)
    if file.is_empty:
        raise file.error("database or domain must be given.")
    fields = file.record(["domain", "now", "policy"], ["documents", "state", "context", "files", *SCENARIO_KEYS])
    name, now = short_name(fields["domain"].text()), _now(fields["now"])
    if has_registered_backend(name):  # it keeps its own records, so there are no rows or documents to read
        file.record(["domain", "now", "policy"], SCENARIO_KEYS)
        policy = fields["policy"].text()
        return Scenario(scenario_id=scenario_id, domain=name, policy=policy, now=now, **scenario_grading(fields)), None
    try:
        domain = get_domain(name)
    except InputError as error:
        raise fields["domain"].error(error) from error
    documents = fields["documents"].fields(kind="document") if "documents" in fields else {}
    sources = [{"name": title, "snippets": [text.text()]} for title, text in documents.items()]
    scenario = Scenario(
        scenario_id=scenario_id,
        domain=BUILT_IN[name][0] if name in BUILT_IN else name,
        world_state_json=json_cell({scenario_id: {"sources": sources}}),
        available_tools=list(domain.tools),
        policy=fields["policy"].text(),
        base_state_json=json_cell(_state(fields.get("state"), domain)),
        now=now,
        **scenario_grading(fields),
    )
    return scenario, domain


def _now(value: Value) -> str:
    """Read `now` and normalise its spelling, so that the digest is the same whenever the time and offset are."""
    try:
        now = datetime.fromisoformat(value.text())
    except ValueError:
        raise value.error(f"{quoted(value.text())} is not a time such as 2025-10-01T13:00:00Z.") from None
    return now.isoformat() if now.utcoffset() else f"{now.replace(tzinfo=None).isoformat()}Z"


def _entries(files: Sequence[Value], folder: Path) -> Iterator[Value]:
    """The tasks in some files, with one for each case."""
    for file in files:
        for number, entry in enumerate(file.items(), start=1):
            yield from each_case(entry.owned_by(f"task {entry.peek('id') or f'number {number}'}"), folder)


def _tasks(
    entries: Iterable[Value], prefix: str, scenario: Scenario, domain: Domain | None, scenario_file: Value
) -> Iterator[tuple[Task, Value]]:
    seen: dict[str, Value] = {}
    start = ["state"] if domain else ["setup", "services"]
    varies = uses_context(scenario_file.fields().get(ALWAYS))
    always = {} if varies else always_rules(scenario_file)
    for entry in entries:
        context = context_of(entry, scenario_file)
        entry = with_context(entry, context, entry.fields().keys() - {"context", "services", "state"})
        if varies:
            always = always_rules(with_context(scenario_file, context, {ALWAYS}))
        fields = entry.record(
            ["id", "query"], ["user_context", *start, "context", "rubrics", "metadata", CASES, *TASK_KEYS]
        )
        task_id = fields["id"].text().strip()
        if task_id in seen:
            raise fields["id"].error(f"An earlier task has this id, in {seen[task_id].path.name}.")
        seen[task_id] = entry
        calls = fields["expected_calls"].items() if "expected_calls" in fields else []
        rubrics = fields["rubrics"].items() if "rubrics" in fields else []
        labels = fields["metadata"].fields() if "metadata" in fields else {}
        task = Task(
            task_ref=f"{prefix}:{task_id}",
            domain=scenario.domain,
            scenario_id=scenario.scenario_id,
            query=fields["query"].text(),
            user_context=fields["user_context"].text() if "user_context" in fields else "",
            initial_state_patch_json=json_cell(_state(fields.get("state"), domain) if domain else {}),
            setup=setup_sql(fields["setup"]) if "setup" in fields else "",
            expected_tool_interactions_json=json_cell([_call(call, domain) for call in calls]),
            rubrics_json=json_cell([rubric.text() for rubric in rubrics]),
            metadata_json=json_cell({name: label.typed({}) for name, label in labels.items()}),
            **task_surroundings(fields, scenario, context),
            **task_grading(entry, always),
        )
        yield task, entry


def _state(state: Value | None, domain: Domain) -> dict[str, list[Json]]:
    tables: dict[str, list[Json]] = {}
    for name, rows in (state.fields(domain.tables, "table") if state else {}).items():
        by_key: dict[Key, Json] = {}
        for values, blame in _rows(rows, domain.tables[name]):
            try:
                key, _ = canonical(domain.tables[name], values)
            except ValueError as error:
                raise blame(explain(error)) from error
            if key in by_key:
                raise blame(f"An earlier row has the same key, {quoted(', '.join(key))}.")
            by_key[key] = values
        tables[name] = list(by_key.values())
    return tables


def _rows(rows: Value, table: type[BaseModel]) -> Iterator[tuple[Json, Callable[[object], InputError]]]:
    """Yield a table's rows, each with a function that builds an error at its file and line.

    The rows are in the YAML or in a .jsonl file that it names, which is quicker to read for a large table.
    """
    if rows.is_list or rows.is_mapping or rows.is_blank or not rows.text().lower().endswith((".jsonl", ".ndjson")):
        yield from ((_arguments(row, table), row.error) for row in rows.items())
        return
    path, columns = inside(rows.path.parent / rows.text(), rows.path.parent), _schema(table)["properties"]

    def blame(number: int, problem: object) -> InputError:
        return InputError(f"{path}, line {number}: {problem}")

    for number, line in enumerate(read_text(path).split("\n"), start=1):
        if line.strip():
            try:
                values = from_json(line, allow_inf_nan=False)
            except ValueError:
                values = None
            if not isinstance(values, dict):
                raise blame(number, "Expected one row, as a JSON object.")
            for stray in values.keys() - columns.keys():
                raise blame(number, unknown("field", stray, columns))
            yield values, partial(blame, number)


def _call(call: Value, domain: Domain | None) -> Json:
    fields = call.record(["tool"], ["arguments", "fails"])
    name = fields["tool"].text()
    ending = {"fails": True} if "fails" in fields and fields["fails"].truth() else {}
    if not domain:  # its server has not been asked for its tools yet
        given = fields["arguments"].fields() if "arguments" in fields else {}
        return {"tool": name, "parameters": {key: value.typed({}) for key, value in given.items()}} | ending
    if name not in domain.tools:
        raise fields["tool"].error(unknown("tool", name, domain.tools))
    model = domain.tools[name].arguments
    arguments = _arguments(fields["arguments"], model) if "arguments" in fields else {}
    try:
        model.model_validate(arguments)
    except ValidationError as error:
        raise fields.get("arguments", call).error(f"{name} would refuse this: {explain(error)}") from error
    return {"tool": name, "parameters": arguments} | ending


def _arguments(value: Value, model: type[BaseModel]) -> Json:
    if not value.is_mapping:
        raise value.error("Expected `field: value` pairs.")
    typed: Json = value.typed(_schema(model))
    return typed


@cache
def _schema(model: type[BaseModel]) -> Json:
    """A model's JSON schema, with each field listed under its name as well as its alias."""
    schema = model.model_json_schema()
    properties = schema.get("properties", {})
    for name, field in model.model_fields.items():
        if field.alias in properties:
            properties[name] = properties[field.alias]
    return schema
