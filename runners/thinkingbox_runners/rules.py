"""The settings, other than dataset and models, that can change a verdict. A run is resumed only under the same."""

import hashlib
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt

Fault = Literal["unavailable", "rate_limit", "timeout"]
Share = Annotated[float, Field(ge=0, le=1)]

MAX_USER_REPLIES = 10
DEFAULT_MAX_STEPS = 100


class Rules(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    seed: int | None = None
    max_steps: PositiveInt = DEFAULT_MAX_STEPS
    search: Literal["bm25", "e5"] = "bm25"
    search_model: str | None = None

    allow_tools: tuple[str, ...] = ()
    deny_tools: tuple[str, ...] = ()
    classify_errors: bool = False
    check_before_closing: bool = False
    approve: str | None = None  # "judge", or the name of the user's function
    faults: dict[Fault, Share] = {}

    def seed_for(self, *purpose: object) -> int:
        """A seed of its own for each trial and use, the same in every process."""
        digest = hashlib.sha256(repr((self.seed or 0, *purpose)).encode()).digest()
        return int.from_bytes(digest[:4]) >> 1  # 31 bits, which every provider takes
