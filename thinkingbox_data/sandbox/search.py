"""Search over a scenario's policy documents."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property

from thinkingbox_data.sandbox.store import Store
from thinkingbox_data.sandbox.tools import Tool, tool
from thinkingbox_data.tasks import Document, Json

DEFAULT_RESULTS = 3
MAX_RESULTS = 10

# Given the documents' texts, a ranker returns a function from a query to its distance from each of them.
Distances = Callable[[str], Sequence[float]]
Ranker = Callable[[Sequence[str]], Distances]


def bm25(texts: Sequence[str]) -> Distances:
    # The plain Okapi weight of a word is zero or negative once half the documents have it, and ten documents are few.
    from rank_bm25 import BM25Plus

    index = BM25Plus([_words(text) or [""] for text in texts], delta=0)
    return lambda query: [1 / (1 + float(score)) for score in index.get_scores(_words(query))]


def _words(text: str) -> list[str]:
    # Some official documents spell their line breaks as a backslash and an n, which would stick to the next word.
    return re.findall(r"[^\W_]+", text.replace("\\n", " ").casefold())


class PolicyIndex:
    """Built at the first query, and shared by all the trials of a scenario."""

    def __init__(self, documents: Sequence[Document], ranker: Ranker = bm25) -> None:
        self._documents = documents
        self._ranker = ranker

    @cached_property
    def _distances(self) -> Distances:
        return self._ranker([document.text for document in self._documents])

    def __call__(self, query: str, limit: int) -> list[Json]:
        if not self._documents:
            return []
        ranked = sorted(zip(self._distances(query), self._documents, strict=True), key=lambda pair: pair[0])
        return [
            {
                "source": document.source,
                "score": round(1 - distance, 6),
                "vector_distance": round(distance, 6),
                "text": document.text,
            }
            for distance, document in ranked[:limit]
        ]


def policy_search_tool(name: str = "search_policy") -> Tool:
    @tool(writes=False, name=name)
    def search(db: Store, query: str, max_results: int | None = DEFAULT_RESULTS) -> Json:
        """Find the company's policy documents on a subject. Gives whole documents, best match first, ten at most."""
        limit = min(max_results, MAX_RESULTS) if max_results and max_results > 0 else DEFAULT_RESULTS
        return {"snippets": db.search(query, limit)}

    return search
