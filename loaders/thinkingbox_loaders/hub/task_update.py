"""Works out what a push of tasks changes in a repository. It replaces or removes only what an earlier push wrote."""

import re
from dataclasses import dataclass, field
from itertools import combinations, combinations_with_replacement

import yaml

from thinkingbox_data.errors import InputError
from thinkingbox_data.tasks import TEST_SPLIT, Json
from thinkingbox_loaders.datasets.cards import CARD, yaml_text
from thinkingbox_loaders.datasets.folder import FILES, LICENCE, VERSION_KEY, data_files, file_of
from thinkingbox_loaders.datasets.out_folder import BODY_KEY, body_digest
from thinkingbox_loaders.datasets.stored_files import is_stored_file
from thinkingbox_loaders.datasets.writing import table_config
from thinkingbox_loaders.hub.card_edits import START, merged_metadata, paragraphs, with_our_text
from thinkingbox_loaders.hub.eval_yaml import EVAL_FILE
from thinkingbox_loaders.hub.repo import HubRepo, Upload, sha256_of

RECORD = ".thinkingbox.yaml"  # what the last push wrote: each file's SHA-256, and our part of the front matter

_MOST_SPLITS_TRIED = 8
_MOST_PARAGRAPHS_TRIED = 100
_STOCK_PARAGRAPH = re.compile(
    r"\| Config \| Rows \| What a row holds \|\n\|---\|---\|---\|\n"
    r"\| `tasks` \| \d+( in `test`)? \| A request, what the user knows, rows to add, and the expected calls \|\n"
    r"\| `scenarios` \| \d+ \| A company: its policy, documents, base rows and tools \|\n"
    r"\| `agents` \| 1 \| The prompts for the agent, the simulated user and the judge \|"
)


@dataclass
class TaskUpdate:
    add: Upload = field(default_factory=dict)
    remove: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)  # people's files, which stand where ours would


def holds_our_tasks(repo: HubRepo) -> bool:
    return RECORD in repo.files or (FILES["tasks"] in repo.files and VERSION_KEY in repo.metadata)


def task_update(repo: HubRepo, upload: Upload, card: tuple[Json, str]) -> TaskUpdate:
    """Plan the commit that puts a dataset's files and its card in the repository."""
    files, metadata = _written(repo)
    update, ours = TaskUpdate(), {}

    def is_ours(name: str) -> bool:
        return name in files and files[name] == repo.sha256(name)

    for name, content in upload.items():
        is_there = repo.holds({name: content})
        if name not in repo.files or is_ours(name) or (is_there and name not in (LICENCE, EVAL_FILE)):
            ours[name] = sha256_of(content)
            update.add |= {} if is_there else {name: content}
        elif name not in (LICENCE, EVAL_FILE):
            raise InputError(
                f"In {repo.repo_id}, {name} is not as a push left it, and would be lost. "
                "Rename or delete it on the Hub, or push to another repository."
            )
        elif not is_there:
            update.kept.append(name)
        elif RECORD not in repo.files and f"The terms of use are in {name}." in repo.body:  # an earlier release's
            ours[name] = sha256_of(content)
    update.remove = [name for name in files if name in repo.files and name not in upload and is_ours(name)]

    merged, metadata = merged_metadata(metadata, repo.metadata, card[0], required=("configs", VERSION_KEY))
    _refuse_other_data_files(repo, merged, card[0])
    record = yaml_text({"files": ours, "front_matter": metadata})
    texts = {CARD: repo.card_with(merged, _body(repo, card[1])), RECORD: record.encode()}
    update.add |= {name: text for name, text in texts.items() if not repo.holds({name: text})}
    return update


def _body(repo: HubRepo, text: str) -> str:
    body, new = repo.body, paragraphs(text)
    signed = [] if START in body else _signed_paragraphs(paragraphs(body), repo.metadata.get(BODY_KEY))

    def is_ours(paragraph: str) -> bool:
        is_stock = paragraph in new or bool(_STOCK_PARAGRAPH.fullmatch(paragraph))
        return paragraph in signed or (is_stock and VERSION_KEY in repo.metadata)

    # A dataset that was downloaded from here has people's text in its own card. It is not shown twice.
    theirs = set(paragraphs(with_our_text(body, "", is_ours)))
    return with_our_text(body, "\n\n".join(paragraph for paragraph in new if paragraph not in theirs), is_ours)


def _signed_paragraphs(found: list[str], digest: object) -> list[str]:
    """Those that an earlier release wrote, going by its digest. People may have written around or among them."""
    cuts = combinations_with_replacement(range(len(found) + 1), 2) if len(found) <= _MOST_PARAGRAPHS_TRIED else [(0, 0)]
    choices = (it for start, end in cuts for it in (found[:start] + found[end:], found[start:end]))
    return next(([text.strip() for text in it] for it in choices if body_digest(" ".join(it)) == digest), [])


def _refuse_other_data_files(repo: HubRepo, merged: Json, ours: Json) -> None:
    listed = {entry["config_name"]: entry.get("data_files") for entry in merged["configs"]}
    for entry in ours["configs"]:
        there = listed[name := entry["config_name"]]
        if not isinstance(there, list) or any(file not in there for file in entry["data_files"]):
            raise InputError(
                f"In the card of {repo.repo_id}, the config `{name}` was pointed at other files, so the pushed ones "
                "would not be loaded. Rename that config on the Hub, or push to another repository."
            )


def _written(repo: HubRepo) -> tuple[dict[str, str], Json]:
    """What pushes have written here: files with their digests, and front matter.

    Earlier releases kept no record, but their cards have a digest of each table.
    """
    files, metadata = _record(repo)
    if VERSION_KEY not in repo.metadata:
        return files, metadata
    configs = {entry["config_name"]: entry for entry in metadata.get("configs", [])}
    for entry in repo.metadata.get("configs", []):
        if entry["config_name"] in FILES and (proven := _as_pushed(repo, entry)):
            configs[entry["config_name"]] = proven
            files |= {file["path"]: repo.sha256(file["path"]) for file in proven["data_files"]}
    for name in filter(is_stored_file, repo.files.keys() - files.keys()):
        if name.partition("/")[2].startswith((digest := repo.sha256(name))[:16]):
            files[name] = digest
    stamps = {key: repo.metadata[key] for key in (VERSION_KEY, BODY_KEY) if key in repo.metadata}
    return files, metadata | stamps | {"configs": list(configs.values())}


def _record(repo: HubRepo) -> tuple[dict[str, str], Json]:
    try:
        record = yaml.safe_load(repo.download(RECORD).read_bytes()) if RECORD in repo.files else {}
        return dict(record.get("files", {})), dict(record.get("front_matter", {}))
    except (yaml.YAMLError, AttributeError, TypeError, ValueError):
        raise InputError(f"In {repo.repo_id}, {RECORD} is damaged. Delete it on the Hub, and push again.") from None


def _as_pushed(repo: HubRepo, entry: Json) -> Json | None:
    """A table's config without the splits that people have added. None if its digest fits none of its files."""
    table, listed = entry["config_name"], entry.get("data_files")
    named = [str(it.get("split")) for it in listed if isinstance(it, dict)] if isinstance(listed, list) else []
    splits = [split for split in named if file_of(table, split) in repo.files]
    if TEST_SPLIT not in splits:
        return None
    if repo.metadata[VERSION_KEY] == 1 and "description" not in entry:  # the first release had one split, and no digest
        return {"config_name": table, "data_files": data_files(table, [TEST_SPLIT])}
    digests = {file_of(table, split): repo.sha256(file_of(table, split)) for split in splits}
    others = [split for split in splits if split != TEST_SPLIT]
    fewer = [it for size in range(len(others)) for it in combinations(others[:_MOST_SPLITS_TRIED], size)]
    candidates = (table_config(table, [*chosen, TEST_SPLIT], digests) for chosen in [others, *fewer])
    return next((it for it in candidates if it["description"] == entry.get("description")), None)
