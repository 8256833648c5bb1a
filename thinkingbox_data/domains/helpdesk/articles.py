"""Search over the help centre's articles."""

import math
import re
from collections.abc import Callable

from thinkingbox_data.domains.helpdesk.tables import Article
from thinkingbox_data.sandbox import Refusal, Store, tool
from thinkingbox_data.tasks import Json

# Over a hundred times the longest query in the benchmark's recorded calls.
MAX_QUERY_CHARS = 10_000
MAX_ARTICLES = 1000
SHARE_OF_WORDS_NEEDED = 0.4

_PHRASE = re.compile(r'(-?)"([^"]+)"')
# Also inside a word: "sign-in" asks for "sign" without "in".
_EXCLUDED_WORD = re.compile(r"-(\w+)")


@tool(writes=False, extra="ignore")
def zendesk_search_articles(
    db: Store,
    query: str,
    locale: str | None = None,
    brand_id: int | None = None,
    category: int | None = None,
    section: int | None = None,
    label_names: str | None = None,
    multibrand: bool | None = None,
) -> Json:
    """Find help centre articles by the words in their title and body.

    A "quoted phrase" must appear, and a word or phrase with a minus before it must not. `label_names` has commas
    between labels, of which an article needs one. `multibrand` looks in every brand, whatever `brand_id` says.
    """
    matches = _matcher(query)
    scope = {"locale": locale, "brand_id": not multibrand and brand_id, "category_id": category, "section_id": section}
    articles = db.where(Article, **{column: value for column, value in scope.items() if value})
    if label_names:
        labels = {label.strip() for label in label_names.split(",")}
        articles = [article for article in articles if labels.intersection(article.label_names)]
    found = [dict(article) for article in articles if matches(f"{article.title} {article.body}".lower())]
    return {"results": found[:MAX_ARTICLES]}


def _matcher(query: str) -> Callable[[str], bool]:
    """Words and phrases are looked for as substrings. One or two words must all appear; of more, a share is enough."""
    if len(query) > MAX_QUERY_CHARS:
        raise Refusal(f"The query is longer than {MAX_QUERY_CHARS:,} characters")
    unquoted = _PHRASE.sub("", query)
    must_appear = [(phrase.strip().lower(), not minus) for minus, phrase in _PHRASE.findall(query)]
    must_appear += [(word.lower(), False) for word in _EXCLUDED_WORD.findall(unquoted)]
    words = _EXCLUDED_WORD.sub("", unquoted).lower().replace("'", "").split()
    needed = len(words) if len(words) <= 2 else math.ceil(SHARE_OF_WORDS_NEEDED * len(words))
    return lambda text: (
        all((part in text) == wanted for part, wanted in must_appear) and sum(word in text for word in words) >= needed
    )
