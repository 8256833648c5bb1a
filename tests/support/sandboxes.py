"""A quick way to try a domain's tools on a few rows."""

import json

from thinkingbox_data.sandbox.sandbox import Sandbox
from thinkingbox_data.sandbox.world import World
from thinkingbox_data.tasks import Scenario

NOW = "2025-10-01T13:00:00Z"


def sandbox_with(domain, state=None, now=NOW):
    """`state` maps a table, by class or by name, to its rows."""
    tables = {getattr(table, "__table__", table): rows for table, rows in (state or {}).items()}
    scenario = Scenario(scenario_id="test", domain=domain.name, policy="", now=now, base_state_json=json.dumps(tables))
    world = World(scenario, domain)
    return Sandbox(world, world.base_state)


def result_of(sandbox, tool, /, **arguments):
    call = sandbox.call(tool, arguments)
    assert not call.failed, call.answer
    return json.loads(call.answer)


def error_of(sandbox, tool, /, **arguments):
    call = sandbox.call(tool, arguments)
    assert call.failed, call.answer
    return json.loads(call.answer)["error"]
