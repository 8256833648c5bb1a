"""Updates our part of a card on the Hub, and leaves all that people have written in it."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import yaml

from thinkingbox_data.tasks import Json
from thinkingbox_loaders.datasets.cards import front_matter_text, yaml_text

START, END = "<!-- thinkingbox-data: start -->", "<!-- thinkingbox-data: end -->"

_DIGESTS = re.compile(r"<!-- thinkingbox-data wrote: ([0-9a-f ]*) -->")
_BLANK_LINES = re.compile(r"(\n(?:[ \t]*\n)+)")
_COMMENT = re.compile(r"(?:^|(?<=\s))#.*", re.MULTILINE)
_ABSENT: Any = object()


def with_our_text(body: str, text: str, is_ours: Callable[[str], bool]) -> str:
    """Put `text` in a card's body, between two marker comments, in place of the paragraphs that we wrote before.

    A comment lists their digests. A paragraph that somebody has added or edited among them moves below the markers.
    Earlier releases wrote no such list, and then `is_ours` decides for each paragraph.
    """
    before, start, rest = body.partition(START)
    inside, _, after = rest.partition(END) if start else (body, "", "")
    listed = _DIGESTS.search(inside)
    unseen = Counter(listed[1].split() if listed else ())
    kept = [""]  # people's text, cut at each paragraph of ours
    pieces = _BLANK_LINES.split(_DIGESTS.sub("", inside))
    for paragraph, gap in zip(pieces[::2], [*pieces[1::2], ""], strict=True):
        digest = _digest(paragraph)
        if paragraph.strip() and (unseen[digest] > 0 if listed else is_ours(paragraph.strip())):
            unseen[digest] -= 1
            kept.append("")
        else:
            kept[-1] += paragraph + gap
    if not start:
        before, after = kept.pop(0), ""
    ours = paragraphs(text)
    digests = f"<!-- thinkingbox-data wrote: {' '.join(map(_digest, ours))} -->"
    parts = [before, START, *ours, digests, END, *kept, after]
    return "\n\n".join(part.strip("\n") for part in parts if part.strip()) + "\n"


def paragraphs(text: str) -> list[str]:
    """A text's paragraphs, without the comments that `with_our_text` adds."""
    plain = _DIGESTS.sub("", text).replace(START, "").replace(END, "")
    return [paragraph.strip("\n") for paragraph in _BLANK_LINES.split(plain)[::2] if paragraph.strip()]


def merged_metadata(written: Json, current: Json, new: Json, required: tuple[str, ...] = ()) -> tuple[Json, Json]:
    """Apply our changes, from `written` to `new`, to the `current` front matter. Where both differ, people's edit wins.

    Returns the front matter, and the part of it that is ours. What people have deleted stays deleted, except under
    the `required` keys.
    """
    return _merged_entries(written, current, new, lambda key: key in required)


def edited_card(card: str, metadata: Json, body: str) -> str:
    """The card with this front matter and body. Entries whose value stays keep their spelling and their comments."""
    old = front_matter_text(card)
    with suppress(yaml.YAMLError):
        if yaml.safe_load(spliced := _spliced(old, metadata)) == metadata:
            return f"---\n{spliced}---\n\n{body}"
    # Front matter in braces, or with anchors, cannot be cut into entries.
    return f"---\n{_comments(old)}{yaml_text(metadata)}---\n\n{body}"


def _merged(written: Any, current: Any, new: Any, restore: bool) -> tuple[Any, Any]:
    if current == written or (restore and current is _ABSENT):
        return new, new
    kind = type(current)
    if kind not in (dict, list) or not all(it is _ABSENT or type(it) is kind for it in (written, new)):
        return current, written
    # Two default configs are an error, so ours is not put back.
    merged, ours = _merged_entries(
        _keyed(written), _keyed(current), _keyed(new), lambda key: restore and key != "default"
    )
    if kind is list:
        return current if merged == _keyed(current) else list(merged.values()), list(ours.values()) or _ABSENT
    return merged, ours or _ABSENT


def _merged_entries(written: Json, current: Json, new: Json, restore: Callable[[str], bool]) -> tuple[Json, Json]:
    merged, ours = {}, {}
    for key in current | new:
        before, now, after = (entries.get(key, _ABSENT) for entries in (written, current, new))
        merged[key], ours[key] = _merged(before, now, after, restore(key))
        if isinstance(ours[key], dict) and isinstance(merged[key], dict):  # a list's item is found again by its name
            ours[key] |= {name: merged[key][name] for name in ("config_name", "split") if name in merged[key]}
    return _present(merged), _present(ours)


def _present(entries: Json) -> Json:
    return {key: value for key, value in entries.items() if value is not _ABSENT}


def _keyed(value: Any) -> Json:
    """A list as a mapping: configs and splits go by their names, and other items by their values."""
    if not isinstance(value, list):
        return {} if value is _ABSENT else dict(value)
    return {repr(it.get("config_name", it.get("split", it)) if isinstance(it, dict) else it): it for it in value}


def _spliced(old: str, metadata: Json) -> str:
    lines, values, root = old.splitlines(keepends=True), yaml.safe_load(old) or {}, yaml.compose(old)
    starts = [key.start_mark.line for key, _ in root.value] if root else []
    text = "".join(lines[: starts[0]] if starts else lines)
    for key, start, end in zip(values, starts, [*starts[1:], None], strict=False):
        entry = "".join(lines[start:end])
        if metadata.get(key, _ABSENT) == values[key]:
            text += entry
        else:
            text += (yaml_text({key: metadata[key]}) if key in metadata else "") + _comments(entry)
    return text + "".join(yaml_text({key: value}) for key, value in metadata.items() if key not in values)


def _comments(text: str) -> str:
    return "".join(f"{comment}\n" for comment in _COMMENT.findall(text))


def _digest(paragraph: str) -> str:
    return hashlib.sha256(paragraph.strip().encode()).hexdigest()[:8]
