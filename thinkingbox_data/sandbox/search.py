"""Search over a scenario's policy documents."""

import asyncio
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

from thinkingbox_data.sandbox.store import Store
from thinkingbox_data.sandbox.tools import Tool
from thinkingbox_data.tasks import Document, Json

DEFAULT_RESULTS = 3
MAX_RESULTS = 10

_QUERIES_KEPT = 1024  # for each scenario; a task's trials often ask the same
# The model handles one query at a time, on a thread of its own. Queries that queued in asyncio's thread pool would hold
# up everything else that needs the pool.
_MODEL_THREAD = ThreadPoolExecutor(1, "tbx-search")

# Given the documents' texts, a ranker returns a function from a query to its distance from each of them.
Distances = Callable[[str], Sequence[float]]
Ranker = Callable[[Sequence[str]], Distances]


def bm25(texts: Sequence[str]) -> Distances:
    # BM25Plus, since plain Okapi gives a word no weight, or a negative one, once half the documents have it. With only
    # ten documents, that is common.
    from rank_bm25 import BM25Plus

    index = BM25Plus([_words(text) or [""] for text in texts], delta=0)
    return lambda query: [1 / (1 + float(score)) for score in index.get_scores(_words(query))]


def _words(text: str) -> list[str]:
    # Some official documents spell their line breaks as a backslash and an n, which would stick to the next word.
    return re.findall(r"[^\W_]+", text.replace("\\n", " ").casefold())


class PolicyIndex:
    """Searches a scenario's policy documents. The index is built at the first query, and shared by all its trials."""

    def __init__(self, documents: Sequence[Document], ranker: Ranker = bm25) -> None:
        self._documents = documents
        self._ranker = ranker
        self._prepared: dict[str, Sequence[float]] = {}

    @cached_property
    def _distances(self) -> Distances:
        return self._ranker([document.text for document in self._documents])

    async def prepare(self, query: str) -> None:
        """Work out a query's distances in advance, off the event loop, so that other trials go on meanwhile.

        This does nothing for BM25, which needs no model.
        """
        if self._ranker is bm25 or not self._documents or query in self._prepared:
            return
        distances = await asyncio.wrap_future(_MODEL_THREAD.submit(self._measure, query))
        self._prepared[query] = distances
        if len(self._prepared) > _QUERIES_KEPT:
            del self._prepared[next(iter(self._prepared))]

    def _measure(self, query: str) -> Sequence[float]:
        return self._prepared.get(query) or self._distances(query)

    def __call__(self, query: str, limit: int) -> list[Json]:
        if not self._documents:
            return []
        ranked = sorted(zip(self._measure(query), self._documents, strict=True), key=lambda pair: pair[0])
        return [
            {
                "source": document.source,
                "score": round(1 - distance, 6),
                "vector_distance": round(distance, 6),
                "text": document.text,
            }
            for distance, document in ranked[:limit]
        ]


class SearchTool(Tool):
    """The policy search tool. Its `query` goes to `PolicyIndex.prepare` first, and a replay skips it."""


def policy_search_tool(name: str = "search_policy") -> Tool:
    def search(db: Store, query: str, max_results: int | None = DEFAULT_RESULTS) -> Json:
        """Find the company's policy documents on a subject. Gives whole documents, best match first, ten at most."""
        limit = min(max_results, MAX_RESULTS) if max_results and max_results > 0 else DEFAULT_RESULTS
        return {"snippets": db.search(query, limit)}

    return SearchTool(name, search, writes=False, irreversible=False, extra="forbid")
