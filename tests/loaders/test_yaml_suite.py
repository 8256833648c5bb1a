import json

import pytest

from support.yaml_suites import SCENARIO, TASKS, write_suite
from thinkingbox_data.errors import InputError
from thinkingbox_loaders.suites import load_suite


def test_a_suite_becomes_records(town):
    suite = load_suite("town")
    borrow, discard = suite.tasks
    assert (suite.source, borrow.task_ref, discard.task_ref) == (str(town), "desk:borrow", "desk:010")
    assert borrow.expected_calls[0].arguments == {"isbn": "007", "member": "2025-01-31"}
    assert (discard.patch, discard.rubrics) == (
        {"books": [{"isbn": "3", "title": "Atlas"}]},
        ["Does it name the atlas?"],
    )
    scenario = suite.scenarios[borrow.scenario_id]
    assert scenario.base_state["books"][0]["price"] == "890.00"
    assert [document.source for document in scenario.documents] == ["Fines.md"]
    assert "<DONE>" in suite.prompts.system_instructions


def test_the_starter_suite_builds_and_uses_the_official_domain_names(tbx):
    tbx("build", "starter", "--out", "built")
    starter = load_suite()
    assert (starter.source, starter.digest) == ("starter", load_suite("built").digest)
    assert starter.scenarios["starter_retail"].domain == "retail_and_ecommerce"


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace('"', ""),
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: f"# My notes\n\n---\n{text}\n---\n",
        lambda text: text.replace("rare: true", "rare: Yes").replace("pages: 12", "pages: 012"),
        lambda text: text.replace("domain: library", "domain: library  # the 2nd one"),
        lambda text: text.replace("- id: borrow\n", "- id: borrow\n  state:\n  rubrics:\n"),
        lambda text: text.replace('{isbn: "3", title: Atlas}', '{<<: &atlas {isbn: "3", title: Old}, title: Atlas}'),
    ],
    ids=["no quotes", "windows", "document marks", "yes and zeros", "comment", "blank fields", "merge"],
)
def test_yaml_as_people_type_it_gives_the_same_suite(town, tmp_path, save):
    typed = write_suite(tmp_path / "typed", save(SCENARIO), save(TASKS), save("name: town\n"))
    assert load_suite(typed).digest == load_suite(town).digest


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        ("2025-10-01 13:00", "2025-10-01T13:00:00Z"),
        ("2025-10-01T13:00:00+00:00", "2025-10-01T13:00:00Z"),
        ("2025-10-01T18:30+0530", "2025-10-01T18:30:00+05:30"),
    ],
)
def test_now_has_one_spelling_and_keeps_its_offset(tmp_path, typed, stored):
    suite = load_suite(write_suite(tmp_path / "s", SCENARIO.replace('"2025-10-01T13:00:00Z"', typed)))
    assert suite.scenarios["town_desk"].now == stored


def test_in_a_field_of_no_fixed_type_only_json_spellings_change_type(tmp_path):
    details = "details: {a: no, b: true, c: 7, d: 007, e: 1.5, f: 12:30, g: 2025-01-31, h: null, 5: .inf}, title: Moss"
    suite = load_suite(write_suite(tmp_path / "s", SCENARIO.replace("title: Moss", details)))
    assert suite.scenarios["town_desk"].base_state["books"][1]["details"] == (
        {"a": "no", "b": True, "c": 7, "d": "007", "e": 1.5, "f": "12:30", "g": "2025-01-31", "h": None, "5": ".inf"}
    )


def test_arguments_keep_their_spelling_inside_unions_and_under_aliases(tmp_path):
    tasks = """
    - id: a
      query: Hello
      expected_calls:
        - {tool: zendesk_update_item, arguments: {table: tickets, id: 06, item: {assignee_id: 2, due_at: 2025-10-02}}}
        - {tool: zendesk_get_items, arguments: {table: users, $top: 5, skip: 1}}
    """
    suite = load_suite(write_suite(tmp_path / "s", "{domain: Retail, now: 2025-10-01, policy: Help.}", tasks))
    update, listing = (call.arguments for call in suite.tasks[0].expected_calls)
    assert update == {"table": "tickets", "id": "06", "item": {"assignee_id": "2", "due_at": "2025-10-02"}}
    assert listing == {"table": "users", "$top": 5, "skip": 1}


def test_one_scenario_may_stand_at_the_top(town):
    (town / "desk" / "tasks.yaml").rename(town / "desk" / "Tasks.yml")
    assert [task.task_ref for task in load_suite(town / "desk").tasks] == ["desk:borrow", "desk:010"]


def test_the_tag_changes_with_the_scenarios_and_prompts_but_not_with_the_tasks(town, tmp_path):
    def tag(**files):
        return load_suite(write_suite(tmp_path / "other", **files)).tasks[0].release_tag

    assert tag(tasks=TASKS.replace("atlas", "map")) == tag() == load_suite(town).tasks[0].release_tag
    assert tag(scenario=SCENARIO.replace("Lend any", "Lend no")) != tag()
    assert tag(header="name: town\nprompts: {system_instructions: Be brief.}") != tag()


DEEP_ALIASES = "- query: [&a0 []" + "".join(f", &a{n + 1} {'[' * 40}*a{n}{']' * 40}" for n in range(30)) + "]"
BOMB = "a: &a [x, x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"{new}: &{new} [{', '.join([f'*{old}'] * 10)}]\n" for old, new in zip("abcdefgh", "bcdefghi", strict=True)
)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("  rubrics:", "  rubric:", "line 17, task 010: Unknown field 'rubric'"),
        ("  rubrics:", "  query: Again\n  rubrics:", "line 17, task 010: 'query' is given twice"),
        ('id: "010"', "id: borrow", "task borrow, id: An earlier task has this id"),
        ('- id: "010"\n ', "-", "task number 2: id must be given"),
        ("title: Atlas", "titel: Atlas", r"task 010, state.books\[1\]: Unknown field 'titel'"),
        ("title: Atlas", "title: Atlas, pages: many", r"task 010, state.books\[1\]: pages: .*'many'"),
        (
            "title: Atlas}",
            "title: Atlas}\n      - {isbn: 3, title: Map}",
            r"books\[2\]: An earlier row has the same key",
        ),
        ("    books:", "    novels:", "task 010, state: Unknown table 'novels'"),
        ("discard_book", "burn_book", r"task 010, expected_calls\[1\].tool: Unknown tool 'burn_book'"),
        ('{isbn: "3"}', '{isbn: "3", why: old}', r"task 010, expected_calls\[1\].arguments: Unknown field 'why'"),
        ('{isbn: "3"}', "{}", "task 010, .*discard_book would refuse this: isbn: Field required"),
        ("Please throw out the atlas.", "", "task 010, query: This is blank"),
        ("the atlas.", "order #1234 today", "task 010, query: YAML drops #1234"),
        ("the atlas.", "this: the atlas", "line 10, is not valid YAML.*colon"),
        ("- Does it name the atlas?", "- Say: is it gone?", r"task 010, rubrics\[1\]: Expected text.*quotes"),
        ("\n    - Does it", " Does it", "task 010, rubrics: Expected a list"),
        ("Please throw", "!Please throw", "task 010, query: YAML reads '!Please' as a tag"),
        ("  rubrics:", "\trubrics:", "line 17, .*not tabs"),
        ('- id: "010"', '---\n- id: "010"', "A second document"),
        ("- id: borrow", "```yaml\n- id: borrow", "line 1, .*Markdown fence"),
        ("id: borrow", "id:\xa0borrow", "no-break space"),
        ("Atlas", "\x00", r"control character \(U\+0000\)"),
        pytest.param(TASKS, BOMB, "over 2,000,000 values", id="aliases"),
        pytest.param(TASKS, "[" * 900 + "]" * 900, "nested over", id="deep"),
        pytest.param(TASKS, DEEP_ALIASES, "nested over", id="deep aliases"),
        pytest.param(TASKS, "- &a x\n- &a y", "line 2, is not valid YAML: found duplicate anchor 'a'", id="anchors"),
        pytest.param(TASKS, "- *a", "line 1, is not valid YAML: found undefined alias 'a'", id="no anchor"),
        pytest.param(TASKS, "&a [*a]", "alias inside its own anchor", id="loop"),
    ],
)
def test_a_fault_in_a_task_is_named_with_its_place(tmp_path, old, new, message):
    assert old in TASKS
    with pytest.raises(InputError, match=rf"desk.tasks\.yaml.*{message}"):
        load_suite(write_suite(tmp_path / "s", tasks=TASKS.replace(old, new)))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            {"scenario": SCENARIO.replace("library", "bakery")},
            "scenario.yaml, line 1, domain: Unknown domain.*--plugin",
        ),
        ({"scenario": SCENARIO.replace("2025-10-01T13:00:00Z", "01/10/2025")}, "line 2, now: '01/10/2025' is not a"),
        ({"scenario": SCENARIO.replace("Moss", "Mosé").encode("cp1252")}, "scenario.yaml, line 10, is not UTF-8"),
        ({"scenario": ""}, "database or domain must be given"),
        ({"tasks": "# none yet"}, "has no tasks"),
        ({"header": "prompts: {judge_prompt_template: 'Is {message} fine?'}"}, "must have {question}"),
    ],
)
def test_a_fault_elsewhere_is_named(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        load_suite(write_suite(tmp_path / "s", **files))


def test_a_scenario_without_its_tasks_is_not_skipped(town):
    (town / "annex").mkdir()
    (town / "annex" / "scenario.yaml").write_text(SCENARIO)
    with pytest.raises(InputError, match=r"annex has no tasks\.yaml"):
        load_suite(town)


def test_build_plays_the_expected_calls_and_keeps_the_earlier_build_when_they_fail(town, tbx):
    assert "Wrote 2 tasks" in tbx("build", town, "--out", "out")
    digest = load_suite("out").digest
    write_suite(town, tasks=TASKS.replace('isbn: "007"', 'isbn: "8"').replace('{isbn: "3"}', '{isbn: "9"}'))
    first, second = tbx("build", town, "--out", "out", status=2).splitlines()
    assert "tasks.yaml, line 7, task borrow, expected_calls: expected call 1 (lend_book) fails" in first
    assert "task 010" in second
    assert load_suite("out").digest == digest


def test_build_replaces_only_its_own_output(town, tbx, tmp_path):
    (town / "README.md").write_text("Mine")
    assert "neither empty nor an earlier build" in tbx("build", town, "--out", town, status=2)
    assert (town / "README.md").read_text() == "Mine"

    tbx("build", town, "--out", "out")
    write_suite(town, header="name: city\ndescription: Two errands.")
    tbx("build", town, "--out", "out")
    assert "# city\n\nTwo errands." in (tmp_path / "out" / "README.md").read_text()


@pytest.mark.parametrize("key", ["database", "files"])
@pytest.mark.parametrize("name", ["9" * 400, "a/" + "9" * 400 + "/*", "~a\0", "a\0/*"])
def test_a_path_that_no_file_could_have_is_refused_with_its_line(tmp_path, key, name):
    (tmp_path / "d.sql").write_text("CREATE TABLE t (id)")
    (tmp_path / "scenario.yaml").write_text(json.dumps({"database": "d.sql", key: name}))
    (tmp_path / "tasks.yaml").write_text("- {id: t, query: q, expect: []}")
    with pytest.raises(InputError, match=f"line 1, {key}: "):
        load_suite(tmp_path)
