"""The benchmark's own grader."""

from dataclasses import dataclass

from thinkingbox_data.grading.changes import Names
from thinkingbox_data.grading.near_miss import is_near_miss
from thinkingbox_data.grading.verdict import differences
from thinkingbox_data.sandbox.environment import DomainEnvironment, Environment
from thinkingbox_data.sandbox.sandbox import Sandbox
from thinkingbox_data.seams import Grader as Grader
from thinkingbox_data.seams import Verdict as Verdict
from thinkingbox_data.trials import Difference, Trial


@dataclass(frozen=True)
class ExactGrader:
    """Passes a trial whose database is the one that the expected calls leave."""

    expected: Sandbox
    ignored: Names | None = None

    async def grade(self, trial: Trial, environment: Environment) -> Verdict:
        assert isinstance(environment, DomainEnvironment)
        diff = differences(environment.sandbox, self.expected, trial.effects, self._is_ignored)
        return Verdict(diff, near_miss=bool(diff) and is_near_miss(environment.sandbox, self.expected, self.ignored))

    def _is_ignored(self, difference: Difference) -> bool:
        if not self.ignored:
            return False
        table, column = difference.table, difference.field
        if column and self.ignored.paths_in(table, column):
            sides = (difference.actual, difference.expected)
            one, other = (self.ignored.rest_of(table, column, {column: it}) for it in sides)
            if one == other:
                return True
        return self.ignored.has(table, column)
