"""Repeats a download that failed for a reason which may pass."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from http.client import HTTPException
from typing import TypeVar
from urllib.error import HTTPError, URLError

import requests
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

logger = logging.getLogger(__name__)

Result = TypeVar("Result")

WAITS = (0.5, 1.0, 2.0, 4.0)  # seconds before each new attempt
MAX_RETRY_AFTER = 120  # seconds; a server that asks for more is given up on
PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
CONNECTION_ERRORS = (
    requests.ConnectionError,
    requests.Timeout,
    requests.exceptions.ChunkedEncodingError,  # the connection broke in the middle of a file
    ConnectionError,
    HTTPException,
    URLError,
)


def with_retries(download: Callable[[], Result]) -> Result:
    """Return `download()`, which is tried again after a broken connection or a busy server.

    The waits double each time, and are at least as long as a `Retry-After` header asks.
    """
    for usual_wait in WAITS:
        try:
            return download()
        except (requests.HTTPError, *CONNECTION_ERRORS) as error:
            asked = _wait_asked_by(error)
            if asked is None or asked > MAX_RETRY_AFTER:
                raise
            wait = max(usual_wait, asked)
            logger.info("a download failed (%s); trying again in %g s", error, wait)
            time.sleep(wait)
    return download()


def _wait_asked_by(error: BaseException) -> float | None:
    """Return the seconds that the server asks us to wait, or None if waiting cannot help."""
    if isinstance(error, requests.HTTPError):
        status, header = error.response.status_code, error.response.headers.get("Retry-After")
    elif isinstance(error, HTTPError):
        status, header = error.code, error.headers.get("Retry-After")
    else:
        return 0
    if status not in PASSING_STATUSES:
        return None
    try:
        return Retry().parse_retry_after(header or "0")
    except InvalidHeader:
        return 0
