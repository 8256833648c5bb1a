import pytest

from support.outcomes import run_of, trial
from thinkingbox_data.errors import InputError
from thinkingbox_metrics.flaky import task_breakdown, why_data, why_text

SKIPPED = {"kind": "missing_effect", "table": "refunds", "key": {"id": "R1"}, "expected": {}, "expected_tool": "refund"}


def wrong_status(ref, number, value="solved", call=8, also=()):
    calls = [{"tool": "read" if at < call else "update", "arguments": {}, "answer": "{}"} for at in range(call + 1)]
    place = {"table": "tickets", "key": {"id": "7"}, "field": "status"}
    difference = place | {"kind": "wrong_value", "actual": value, "expected": "hold", "call": call}
    return trial(ref, number, calls=calls, diff=[difference, *also])


def test_trials_are_grouped_by_end_state_whichever_call_led_there():
    records = [
        *(trial("shop:a", number, True) for number in range(2)),
        *(wrong_status("shop:a", number, call=call) for number, call in [(2, 8), (3, 8), (4, 2)]),
        wrong_status("shop:a", 5, "open"),
        trial("shop:a", 6, diff=[SKIPPED]),
        trial("shop:a", 7, state_passed=True, rubrics=[{"question": "Is a date given?", "passed": False}]),
        trial("shop:a", 8, status="error"),
        trial("shop:b", 0),
    ]
    assert task_breakdown(run_of(records), "a").splitlines() == [
        "shop:a: 2 of 9 trials passed",
        "   2 passed",
        "   3 left `status` solved instead of hold in tickets 7, written by call 3 or 9 [trials 2, 3, 4]",
        "   1 left `status` open instead of hold in tickets 7, written by call 9 [trial 5]",
        "   1 never added refunds R1 (refund) [trial 6]",
        "   1 left the right records, but the judge said no to: Is a date given? [trial 7]",
        "   1 errored, and so went ungraded [trial 8]",
    ]
    with pytest.raises(InputError, match="Unknown task"):
        task_breakdown(run_of(records), "c")


def test_the_fields_of_one_row_are_told_together():
    place = {"kind": "missing_effect", "table": "shop_models_orders", "key": {"id": "O1"}, "expected_tool": "ship"}
    diff = [place | {"field": name, "actual": None, "expected": 1} for name in "abcd"]
    assert why_data(run_of([trial("t", 0, True), trial("t", 1, diff=diff)]))["flaky_tasks"]["t"][1]["ending"] == (
        "skipped a change to orders O1 (ship), "
        "leaving `a` null instead of 1, `b` null instead of 1, `c` null instead of 1, and 1 more"
    )


def test_fields_and_tools_are_ranked_by_the_trials_that_they_cost():
    records = [wrong_status("a", 0), trial("a", 1, True), wrong_status("a", 2, also=[SKIPPED]), wrong_status("b", 0)]
    why = why_data(run_of(records))
    assert why["fields"] == [
        {"name": "tickets.status", "trials": 3, "alone": 2, "tasks": 2},
        {"name": "refunds (missing row)", "trials": 1, "alone": 0, "tasks": 1},
    ]
    assert [(tool["name"], tool["trials"]) for tool in why["tools"]] == [("update", 3), ("refund", 1)]
    assert list(why["flaky_tasks"]) == ["a"]
    early = why_data(run_of(records, trials=20, stop_early=2))
    assert [(tool["name"], tool["trials"]) for tool in early["tools"]] == [("update", 2)]


def test_a_failed_correction_takes_the_blame_from_the_call_before_it():
    record = wrong_status("a", 0)
    record.diff[0].expected_tool = "hold_ticket"
    assert why_data(run_of([record]))["tools"][0]["name"] == "update"
    record.calls = [*record.calls, {"tool": "hold_ticket", "arguments": {}, "answer": "{}", "failed": True}]
    assert why_data(run_of([record]))["tools"][0]["name"] == "hold_ticket"


def test_a_models_value_cannot_steer_the_terminal():
    assert r"\x1b[2J" in why_text(run_of([wrong_status("a", 0, "\x1b[2J"), trial("a", 1, True)]))
