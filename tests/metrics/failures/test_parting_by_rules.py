"""On a team's own database, where one tool takes any SQL, ids are made up, and rules say what is right."""

import pytest

import thinkingbox_data as tb
from support.rules import making
from support.systems import LATE, MARK_LATE, sql, write_suite

LOOK = "SELECT * FROM orders WHERE id = 7"
NOTE = "INSERT INTO notes VALUES ('cy', 'Sorry', 'calm')"


def refund(amount=21, order=7):
    return f"INSERT INTO refunds VALUES (hex(randomblob(4)), {order}, {amount})"


# Trial 0 passes. Each of the others has where it parts from that: the kind, its own call, and that of trial 0.
TRIALS = [
    ([LOOK, refund(20), refund(5, 8), LATE], None),
    ([refund(5, 8), LOOK, "SELEC", LATE, refund(30)], ("different", 4, 1)),
    ([LOOK, LOOK, refund(5, 8), LATE], ("skipped", None, 1)),
    ([refund(), refund(5, 8), LOOK], ("skipped", None, 3)),
    ([refund(), refund(5, 8), LATE.replace("status", "state")], ("failed", 2, 3)),
    ([refund(), refund(5, 8), LATE.replace("'late'", "'lost'")], ("different", 2, 3)),
    ([refund(), "UPDATE orders SET total = 0 WHERE id = 8", refund(5, 8), LATE], ("extra", 1, None)),
    ([refund(), NOTE, "DELETE FROM notes WHERE author = 'cy'", refund(5, 8), LATE], ("extra", 1, None)),
]
EXPECT = [
    MARK_LATE,
    {"added": "refunds", "values": {"order_id": 7, "amount": {"between": [20, 21]}}},
    {"added": "refunds", "values": {"order_id": 8, "amount": 5}},
]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    task = {"id": "late", "query": "Order 7 is late.", "user_context": "You want 21 back."}
    suite = write_suite(folder / "shop", [task | {"expect": EXPECT, "never_writes": ["notes"]}])
    plays = iter(TRIALS)

    async def agent(episode):
        await making(*sql(*next(plays)[0]))(episode)

    return tb.run(suite, agent=agent, trials=len(TRIALS), concurrency=1, out=folder / "run")


def test_each_slip_is_marked(run):
    found = [run.parting("late", number) for number in range(len(TRIALS))]
    assert [one and (one.kind, one.call, one.other_call) for one in found] == [place for _, place in TRIALS]


def test_the_rules_are_shown(run, capsys):
    run.show("late", expected=True)
    out = capsys.readouterr().out
    assert "You want 21 back." in out and "expect[2]: " in out and "never_writes: " in out


@pytest.mark.parametrize(("rules", "is_said"), [({"expected_calls": []}, True), ({"never_writes": ["notes"]}, False)])
def test_nothing_may_change_is_said_only_of_a_task_that_forbids_every_change(rules, is_said, tmp_path, capsys):
    suite = write_suite(tmp_path / "shop", [{"id": "late", "query": "Order 7 is late."} | rules])
    run = tb.run(suite, agent=making(*sql(LATE)), trials=1, out=tmp_path / "run")
    run.show("late", expected=True)
    assert ("nothing may change" in capsys.readouterr().out) == is_said
    assert run.trial("late", 0).passed != is_said


@pytest.mark.parametrize("owner", ["task", "scenario"])
def test_a_forbidden_write_that_was_undone_is_marked_before_a_later_slip(owner, tmp_path):
    forbidden = {"never_writes": ["notes"]}
    of_task, of_scenario = (forbidden, {}) if owner == "task" else ({}, {"always": forbidden})
    task = {"id": "late", "query": "Order 7 is late.", "expect": [MARK_LATE]} | of_task
    plays = iter([[LATE], [NOTE, "DELETE FROM notes WHERE author = 'cy'", LATE.replace("'late'", "'lost'")]])

    async def agent(episode):
        await making(*sql(*next(plays)))(episode)

    suite = write_suite(tmp_path / "shop", [task], **of_scenario)
    found = tb.run(suite, agent=agent, trials=2, concurrency=1, out=tmp_path / "run").parting("late", 1)
    assert (found.kind, found.call) == ("extra", 0)
