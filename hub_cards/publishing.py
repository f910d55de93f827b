"""Send a staged folder to the Hub as one commit, so that a repo never holds half of an upload."""

import hashlib
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, get_token
from huggingface_hub.errors import RepositoryNotFoundError
from huggingface_hub.utils import validate_repo_id

from numeral_arith.errors import InputError, first_line
from numeral_arith.hub_cards.retries import patiently

# Says in one line what a repo holds. Only the same thing is sent over it without `overwrite`.
MARKER = ".numeral-arith"
# What the Hub puts into a new repo.
_SEEDED = {".gitattributes"}
_SEEDED_IN_A_SPACE = {*_SEEDED, "README.md", "index.html", "style.css"}
# Files of ours whose names can change between uploads. Anything else that the owner has added stays.
_REPLACED = ("data/*", "predictions/*", "model*.safetensors*", "vocabulary_mapping.json", "task.json", "lengths.json")


@dataclass(frozen=True)
class Repo:
    id: str
    type: str
    content: str

    def __post_init__(self) -> None:
        try:
            validate_repo_id(self.id)
        except ValueError as error:
            raise InputError(f"{self.id!r} cannot name a repo: {first_line(error)}") from None

    @property
    def path(self) -> str:
        """The repo's address below the Hub's own."""
        return self.id if self.type == "model" else f"{self.type}s/{self.id}"


class Publisher:
    def __init__(self, token: str | None = None, public: bool = False, overwrite: bool = False) -> None:
        if not (token or get_token()):
            raise InputError("publishing needs a Hub token with write access; run `hf auth login`, or set HF_TOKEN")
        self._api, self._public, self._overwrite = HfApi(token=token), public, overwrite

    def user(self) -> str:
        return str(patiently("signing in", self._api.whoami)["name"])

    def url(self, repo: Repo) -> str:
        return f"{self._api.endpoint}/{repo.path}"

    def published(self, repo: Repo) -> dict[str, str]:
        """The hash of each file, if the repo is one of ours and as public as it is meant to be. One request."""

        def look() -> dict[str, str]:
            try:
                info: Any = self._api.repo_info(repo.id, repo_type=repo.type, files_metadata=True)
            except RepositoryNotFoundError:
                return {}
            hashes = {
                file.rfilename: file.lfs.sha256 if file.lfs else file.blob_id or "" for file in info.siblings or ()
            }
            return hashes if MARKER in hashes and bool(info.private) != self._public else {}

        return patiently(f"looking at {repo.path}", look)

    def prepare(self, repo: Repo) -> None:
        """Create the repo if need be, and make sure that it may be written to."""
        patiently(f"preparing {repo.path}", lambda: self._prepare(repo))

    def upload(self, repo: Repo, folder: Path) -> str:
        """Return the repo's URL. The client skips what the Hub already has, so repeating an upload completes it."""
        patiently(f"uploading {repo.path}", lambda: self._upload(repo, folder))
        return self.url(repo)

    def _prepare(self, repo: Repo) -> None:
        # The Gradio widget of `evaluate` no longer works, and loading a module needs only its files.
        sdk = "static" if repo.type == "space" else None
        self._api.create_repo(repo.id, repo_type=repo.type, private=not self._public, space_sdk=sdk, exist_ok=True)
        # `create_repo` is content with a repo that it can only read.
        self._api.auth_check(repo.id, repo_type=repo.type, write=True)
        if not (self._public or self._api.repo_info(repo.id, repo_type=repo.type).private):
            raise InputError(f"{repo.path} is public; confirm that with --public (for a run, --hub_private_repo false)")
        files = set(self._api.list_repo_files(repo.id, repo_type=repo.type))
        if self._overwrite or files <= (_SEEDED_IN_A_SPACE if repo.type == "space" else _SEEDED):
            return
        held = "files that numeral-arith did not send"
        if MARKER in files:
            held = Path(self._api.hf_hub_download(repo.id, MARKER, repo_type=repo.type)).read_text("utf-8").strip()
        if held != repo.content:
            raise InputError(f"{repo.path} already holds {held[:200]}; choose another name, or `publish --overwrite`")

    def _upload(self, repo: Repo, folder: Path) -> None:
        files = _files_in(folder)
        stale = map(CommitOperationDelete, _stale(self._api.list_repo_files(repo.id, repo_type=repo.type), files))
        operations: list[Any] = [*stale, *(CommitOperationAdd(name, path) for name, path in files.items())]
        with warnings.catch_warnings():
            # A model's predictions are meant to be beside it.
            warnings.filterwarnings("ignore", ".*commit a data file")
            self._api.create_commit(repo.id, operations, commit_message=f"Publish {repo.content}", repo_type=repo.type)
        if self._public and self._api.repo_info(repo.id, repo_type=repo.type).private:
            self._api.update_repo_settings(repo.id, repo_type=repo.type, private=False)


def is_up_to_date(published: Mapping[str, str], folder: Path) -> bool:
    """Whether uploading `folder` would change nothing in a repo with these hashes."""
    files = _files_in(folder)
    return not _stale(published, files) and all(
        _has_hash(path, published.get(name, "")) for name, path in files.items()
    )


def _files_in(folder: Path) -> dict[str, Path]:
    return {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*")) if path.is_file()}


def _stale(held: Iterable[str], files: Mapping[str, Path]) -> list[str]:
    return [name for name in held if name not in files and any(fnmatch(name, pattern) for pattern in _REPLACED)]


def _has_hash(path: Path, expected: str) -> bool:
    """The Hub gives a large file's SHA-256, and a small one's git hash."""
    start = hashlib.sha256() if len(expected) == 64 else hashlib.sha1(b"blob %d\0" % path.stat().st_size)
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: start).hexdigest() == expected
