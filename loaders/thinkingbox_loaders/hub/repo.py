"""A repository that is being pushed to, as it stood at one commit."""

import hashlib
import re
from collections.abc import Callable, Collection
from functools import cached_property
from pathlib import Path
from typing import Literal

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, RepoFile, errors
from huggingface_hub.utils import disable_progress_bars  # type: ignore[attr-defined]

from thinkingbox_data.errors import InputError
from thinkingbox_data.systems.scenario_files import file_digest
from thinkingbox_data.tasks import Json
from thinkingbox_loaders.datasets.cards import CARD, parse_card
from thinkingbox_loaders.files import read_text
from thinkingbox_loaders.hub.card_edits import edited_card

REPEAT = "Nothing is lost, and the push can be repeated."

Kind = Literal["dataset", "space", "model"]
Upload = dict[str, Path | bytes]  # local files or their content, by their path in the repository

# What people put in a repository before it has any data.
_PAPERWORK = re.compile(r"\.[^/]+|[^/]+\.md|(licen[cs]e|notice|citation)[^/]*|eval\.yaml", re.IGNORECASE)


class HubRepo:
    def __init__(self, repo_id: str, commit: str | None, kind: Kind = "dataset") -> None:
        self.repo_id = repo_id
        self.commit = commit
        self._kind = kind
        self._api = HfApi()
        self.url = f"{self._api.endpoint}/{'' if kind == 'model' else f'{kind}s/'}{repo_id}"

    @classmethod
    def open(cls, repo_id: str, private: bool, kind: Kind = "dataset") -> "HubRepo":
        """Open a repository, or create it. We never change its visibility, so one with the other kind is refused."""
        api = HfApi()
        if not api.repo_exists(repo_id, repo_type=kind):
            sdk = "static" if kind == "space" else None
            api.create_repo(repo_id, repo_type=kind, private=private, exist_ok=True, space_sdk=sdk)
        info = api.repo_info(repo_id, repo_type=kind)
        if private and info.private is False:
            raise InputError(f"{repo_id} is public. To publish there, pass --public (in Python, private=False).")
        if not private and info.private:
            raise InputError(f"{repo_id} is private. Leave out --public, or make it public in its settings on the Hub.")
        return cls(repo_id, info.sha, kind)

    @cached_property
    def files(self) -> dict[str, RepoFile]:
        entries = self._api.list_repo_tree(self.repo_id, repo_type=self._kind, revision=self.commit, recursive=True)
        return {entry.path: entry for entry in entries if isinstance(entry, RepoFile)}

    def download(self, name: str) -> Path:
        with disable_progress_bars():
            return Path(self._api.hf_hub_download(self.repo_id, name, repo_type=self._kind, revision=self.commit))

    @cached_property
    def card(self) -> str:
        return read_text(self.download(CARD)) if CARD in self.files else ""

    def card_with(self, metadata: Json, body: str) -> bytes:
        """The card's file with this front matter and body. It keeps the line endings that it was saved with."""
        has_crlf = CARD in self.files and b"\r\n" in self.download(CARD).read_bytes()
        return edited_card(self.card, metadata, body).replace("\n", "\r\n" if has_crlf else "\n").encode()

    @property
    def metadata(self) -> Json:
        return self._parsed_card[0]

    @property
    def body(self) -> str:
        return self._parsed_card[1]

    @cached_property
    def _parsed_card(self) -> tuple[Json, str]:
        return parse_card(self.card, f"{self.repo_id}/{CARD}")

    @property
    def is_blank(self) -> bool:
        """Whether it holds no data yet. It may have a card and a licence."""
        return all(map(_PAPERWORK.fullmatch, self.files)) and not self.metadata.keys() & {"configs", "dataset_info"}

    def sha256(self, name: str) -> str:
        return lfs.sha256 if (lfs := self.files[name].lfs) else sha256_of(self.download(name))

    def holds(self, upload: Upload) -> bool:
        """Whether all these files are there already, with the same content."""
        return all(name in self.files and _is_same(path, self.files[name]) for name, path in upload.items())

    def tagged(self, tag: str | None, is_same: Callable[["HubRepo"], bool]) -> str | None:
        """The commit that the tag names, if it exists. A tag is never moved, so other content there is refused."""
        if tag is None:
            return None
        try:
            commit = self._api.dataset_info(self.repo_id, revision=tag).sha
        except errors.RevisionNotFoundError:
            return None
        if not is_same(HubRepo(self.repo_id, commit)):
            raise InputError(f"In {self.repo_id}, {tag} already names other content. Choose a new tag.")
        return commit

    def write(self, upload: Upload, message: str, remove: Collection[str] = ()) -> str:
        """Make one commit, and return it. The Hub refuses it if another has come in since we opened the repository."""
        operations: list[CommitOperationAdd | CommitOperationDelete] = [
            *(CommitOperationAdd(name, path) for name, path in upload.items()),
            *(CommitOperationDelete(name) for name in remove),
        ]
        return self._api.create_commit(
            self.repo_id, operations, commit_message=message, repo_type=self._kind, parent_commit=self.commit
        ).oid

    def tag(self, tag: str | None, commit: str | None) -> None:
        if tag and commit:
            self._api.create_tag(self.repo_id, tag=tag, revision=commit, repo_type=self._kind)


def sha256_of(content: Path | bytes) -> str:
    return hashlib.sha256(content).hexdigest() if isinstance(content, bytes) else file_digest(content)


def files_in(folder: Path, prefix: str = "") -> Upload:
    return {prefix + path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*")) if path.is_file()}


def _is_same(content: Path | bytes, remote: RepoFile) -> bool:
    if remote.lfs:
        return sha256_of(content) == remote.lfs.sha256
    if isinstance(content, Path) and content.stat().st_size != remote.size:
        return False
    data = content if isinstance(content, bytes) else content.read_bytes()
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest() == remote.blob_id
