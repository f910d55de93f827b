"""Ask a model behind an OpenAI-compatible server, through the official client. The key goes to that server alone."""

import json
import logging
import os
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from threading import Event
from typing import Any
from urllib.parse import urlsplit

from numeral_arith.analysis.pretrained.answerer import Keep, Question, Reply
from numeral_arith.analysis.pretrained.prompts import digest
from numeral_arith.errors import InputError, first_line, shortened

logger = logging.getLogger(__name__)

_KEY = "OPENAI_API_KEY"
# The client's own, for a broken connection or a passing fault of the server.
_RETRIES = 2
# In seconds, for a rate limit that outlasts those retries. They add up to ten minutes.
_WAITS = (1, 2, 4, 8, 15, 30, *[60] * 9)
# A shorter key is a placeholder, such as "x", and may be part of any answer.
_SHORTEST_SECRET = 8
_UNFINISHED = ("content_filter", "error", "abort")


class ServedModel:
    def __init__(
        self, name: str, base_url: str, chat: bool, max_new_tokens: int, concurrency: int, extra_body: Mapping[str, Any]
    ) -> None:
        self.chat, self._concurrency, self._url = chat, concurrency, _checked_address(base_url)
        self._key = os.environ.get(_KEY, "").strip()
        if not re.fullmatch("[!-~]*", self._key):
            raise InputError(f"{_KEY} holds a space or a character that no key has; set it again")
        if find_spec("openai") is None:
            raise InputError("--base_url needs openai: pip install 'numeral-arith[openai]'")
        if taken := extra_body.keys() & {"model", "messages", "prompt", "stream", "n"}:
            raise InputError(f"--extra_body cannot set {min(taken)}")
        fields = {"temperature": 0, "max_tokens": max_new_tokens} | ({} if chat else {"stop": ["\nQ:"]})
        self._fields = {field: value for field, value in {**fields, **extra_body}.items() if value is not None}
        self._name, self._stopped, self._has_waited = name, Event(), False

    def identity(self, questions: Sequence[Question]) -> dict[str, str]:
        return {"base_url": self._url, "served_model": self._name, "decoding": digest(sorted(self._fields.items()))}

    def answer(self, questions: Sequence[Question], keep: Keep) -> None:
        """After a fault or Ctrl-C no request starts, and the replies to those under way are still kept."""
        import openai

        def ask(question: Question) -> None:
            try:
                if reply := self._reply(client, question):
                    keep(question, reply)
            except BaseException:
                self._stopped.set()
                raise

        # A redirect would take the request elsewhere, and a proxy could read the key in one that is not encrypted.
        http = openai.DefaultHttpxClient(follow_redirects=False, trust_env=urlsplit(self._url).scheme == "https")
        # The client insists on a key, and most local servers need none.
        client = openai.OpenAI(base_url=self._url, api_key=self._key or "none", max_retries=_RETRIES, http_client=http)
        self._stopped.clear()
        with client, ThreadPoolExecutor(self._concurrency) as pool:
            try:
                list(pool.map(ask, questions))
            except KeyboardInterrupt:
                logger.warning("Stopping once the requests under way are answered")
                raise
            finally:
                self._stopped.set()

    def _reply(self, client: Any, question: Question) -> Reply | None:
        """None if the probe has stopped. A fault that the other questions would meet too is raised."""
        import openai

        for wait in (0, *_WAITS):
            if self._stopped.wait(wait):
                return None
            try:
                return self._read(self._request(client, question))
            except openai.APIStatusError as error:
                if error.status_code != 429 or error.code == "insufficient_quota":
                    return self._refusal(error.status_code, error.body)
            except openai.APIConnectionError as error:
                reason = self._quoted(first_line(error.__cause__ or error))
                # The client's HTTP library changes, and these names stay. Some servers hang up on a request that fails.
                if type(error.__cause__).__name__ in ("ReadError", "WriteError", "RemoteProtocolError"):
                    return Reply(error=f"{self._url} hung up ({reason}); its log may say why")
                raise InputError(f"no answer from {self._url} ({reason}); check that the server is running") from None
            if not self._has_waited:
                self._has_waited = True
                logger.info("The server limits the rate of requests, so they wait. A lower --concurrency may help")
        raise InputError(f"{self._url} still limits the rate of requests after {sum(_WAITS) // 60} minutes")

    def _request(self, client: Any, question: Question) -> str:
        path, asked = ("/chat/completions", "messages") if self.chat else ("/completions", "prompt")
        return str(client.post(path, cast_to=str, body={"model": self._name, asked: question[asked], **self._fields}))

    def _read(self, body: str) -> Reply:
        """The client checks nothing in a reply."""
        try:
            choice = json.loads(body)["choices"][0]
            # A model that is cut off while it thinks has no content.
            text = choice["message"].get("content") if self.chat else choice["text"]
            if isinstance(text, list):
                text = "".join(part["text"] for part in text if part["type"] == "text")
            text, reason = "" if text is None else text, choice.get("finish_reason")
        except (ValueError, LookupError, TypeError, AttributeError):
            text = reason = None
        if not isinstance(text, str):
            return Reply(error=f"{self._url} sent no completion, but {self._quoted(body)!r}")
        if reason in _UNFINISHED:
            return Reply(error=f"{self._url} ended the reply with {reason}")
        return Reply.of(self._without_key(text), reason == "length", self.chat)

    def _refusal(self, status: int, body: Any) -> Reply:
        if status in (401, 403):
            # Its own words often quote part of the key.
            fault = f"refuses the key in {_KEY}" if self._key else f"needs a key; set {_KEY}"
            raise InputError(f"{self._url} {fault} (HTTP {status})")
        if 300 <= status < 400:
            raise InputError(f"{self._url} redirects elsewhere (HTTP {status}); give the final address as --base_url")
        words = body.get("message") or body.get("detail") or body if isinstance(body, dict) else body
        said = f"{self._url} answered HTTP {status}: {self._quoted(str(words or 'no reason'))}"
        if status in (404, 405):
            raise InputError(f"{said}; check the model's name, and the address, which usually ends in /v1")
        if status in (402, 429):
            raise InputError(said)
        return Reply(error=said)

    def _quoted(self, text: str) -> str:
        printable = "".join(letter if letter.isprintable() else " " for letter in self._without_key(text)[:1000])
        return shortened(" ".join(printable.split()), 200).rstrip(".")

    def _without_key(self, text: str) -> str:
        return text.replace(self._key, "[key]") if len(self._key) >= _SHORTEST_SECRET else text


def _checked_address(base_url: str) -> str:
    """Messages do not repeat a refused address, which may hold a secret."""
    address = base_url.strip().rstrip("/")
    try:
        parts = urlsplit(address)
        is_whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and address.isprintable()
    except ValueError:
        is_whole = False
    if not is_whole:
        raise InputError("--base_url takes a server's whole address, such as http://localhost:8000/v1")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise InputError(f"--base_url is stored, so it takes no password, ? or #; a key goes in {_KEY}")
    return address
