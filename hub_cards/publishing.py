"""Send a staged folder to the Hub as one commit, so that a repo never holds half of an upload."""

import logging
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, TypeVar

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, get_token
from huggingface_hub.utils import validate_repo_id

from numeral_arith.errors import InputError, first_line

logger = logging.getLogger(__name__)

T = TypeVar("T")
# Says in one line what a repo holds. Only the same thing is sent over it without `overwrite`.
MARKER = ".numeral-arith"
_WAITS = (2.0, 10.0, 30.0)
# What the Hub puts into a new repo.
_SEEDED = {".gitattributes"}
_SEEDED_IN_A_SPACE = {*_SEEDED, "README.md", "index.html", "style.css"}
# Files of ours whose names can change between uploads. Anything else that the owner has added stays.
_REPLACED = ("data/*", "predictions/*", "model*.safetensors*", "vocabulary_mapping.json")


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
        return str(_patiently("signing in", self._api.whoami)["name"])

    def prepare(self, repo: Repo) -> None:
        """Create the repo if need be, and make sure that it may be written to."""
        _patiently(f"preparing {repo.path}", lambda: self._prepare(repo))

    def upload(self, repo: Repo, folder: Path) -> str:
        """Return the repo's URL. The client skips what the Hub already has, so repeating an upload completes it."""
        _patiently(f"uploading {repo.path}", lambda: self._upload(repo, folder))
        return f"{self._api.endpoint}/{repo.path}"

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
        files = {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*")) if path.is_file()}
        stale = [
            CommitOperationDelete(name)
            for name in self._api.list_repo_files(repo.id, repo_type=repo.type)
            if name not in files and any(fnmatch(name, pattern) for pattern in _REPLACED)
        ]
        operations: list[Any] = [*stale, *(CommitOperationAdd(name, path) for name, path in files.items())]
        with warnings.catch_warnings():
            # A model's predictions are meant to be beside it.
            warnings.filterwarnings("ignore", ".*commit a data file")
            self._api.create_commit(repo.id, operations, commit_message=f"Publish {repo.content}", repo_type=repo.type)
        if self._public and self._api.repo_info(repo.id, repo_type=repo.type).private:
            self._api.update_repo_settings(repo.id, repo_type=repo.type, private=False)


def _patiently(doing: str, call: Callable[[], T]) -> T:
    """Try again after a rate limit, a server's fault or a broken connection."""
    for wait in (*_WAITS, None):
        try:
            return call()
        except InputError:
            raise
        except Exception as error:  # The client raises its HTTP library's errors too, and wraps some in RuntimeError.
            causes: list[Any] = [cause for cause in (error, error.__cause__) if cause]
            responses = [cause.response for cause in causes if getattr(cause, "response", None) is not None]
            status = responses[0].status_code if responses else None
            reason = f"status {status}" if status else first_line(causes[-1])
            if status in (401, 403):
                raise InputError(
                    f"{doing} was refused ({reason}); the token must be valid, with write access there"
                ) from None
            broken = any(base.__name__ == "TransportError" for cause in causes for base in type(cause).__mro__)
            if not (broken or status == 429 or (status or 0) >= 500):
                raise InputError(f"{doing} failed: {' '.join(str(error).split())[:400]}") from None
            if wait is None:
                raise ConnectionError(f"{doing} failed ({reason}); nothing is lost, so run the command again") from None
            logger.warning("%s failed (%s); trying again in %.0f s", doing.capitalize(), reason, wait)
            time.sleep(wait)
    raise AssertionError
