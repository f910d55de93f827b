"""Try a call to the Hub again after a rate limit, a server's fault or a broken connection."""

import logging
import time
from collections.abc import Callable, Iterator
from json import JSONDecodeError
from typing import Any, TypeVar

from huggingface_hub.utils import parse_ratelimit_headers

from numeral_arith.errors import InputError, first_line

logger = logging.getLogger(__name__)

T = TypeVar("T")
_WAITS = (2.0, 10.0, 30.0)
# How often one call waits for as long as the Hub asks. Its window is five minutes.
_RATE_WINDOWS = 6
_LONGEST_WAIT = 3600


def patiently(doing: str, call: Callable[[], T]) -> T:
    waits, windows = list(_WAITS), _RATE_WINDOWS
    while True:
        try:
            return call()
        except InputError:
            raise
        except Exception as error:  # The client raises its HTTP library's errors too, and wraps some in RuntimeError.
            causes = list(_causes(error))
        response: Any = next((own for cause in causes if (own := getattr(cause, "response", None)) is not None), None)
        reason = _passing_fault(doing, causes, None if response is None else response.status_code)
        asked = _asked_wait(response)
        if asked is not None and windows:
            wait, windows = asked, windows - 1
        elif waits:
            wait = waits.pop(0)
        else:
            raise ConnectionError(f"{doing} failed ({reason}); nothing is lost, so run the command again")
        logger.warning("%s failed (%s); trying again in %.0f s", doing[0].upper() + doing[1:], reason, wait)
        time.sleep(wait)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _passing_fault(doing: str, causes: list[BaseException], status: int | None) -> str:
    """What went wrong, if trying again may help."""
    if status in (401, 403):
        raise InputError(f"{doing} was refused (status {status}); the token must be valid, with write access there")
    if status == 429 or (status or 0) >= 500:
        return f"status {status}"
    for cause in causes:
        # The client reads some replies as JSON before it looks at their status, and a proxy's error page is HTML.
        if isinstance(cause, JSONDecodeError):
            return "the reply was not JSON"
        # Xet, which sends the large files, raises Python's own errors.
        transport = any(base.__name__ == "TransportError" for base in type(cause).__mro__)
        if transport or isinstance(cause, ConnectionError | TimeoutError):
            return first_line(cause)
    raise InputError(f"{doing} failed: {' '.join(str(causes[0]).split())[:400]}")


def _asked_wait(response: Any) -> float | None:
    if response is None:
        return None
    limit, after = parse_ratelimit_headers(response.headers), response.headers.get("Retry-After", "")
    if limit and response.status_code == 429:
        # The header rounds down to whole seconds.
        return min(limit.reset_in_seconds + 1, _LONGEST_WAIT)
    return min(int(after), _LONGEST_WAIT) if after.isdecimal() else None
