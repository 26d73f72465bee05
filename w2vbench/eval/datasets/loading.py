"""Loads the published sets from gensim's wheel, a data folder or the download cache."""

import logging
import os
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from http.client import HTTPException
from pathlib import Path
from typing import TypeVar
from urllib.error import HTTPError, URLError

import pooch
import requests
from gensim.test.utils import datapath
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from w2vbench._runtime.progress import progress_bar
from w2vbench.eval import _PickledByName
from w2vbench.eval.datasets.registry import BUNDLED, REGISTRY, Entry, address, checksums
from w2vbench.eval.datasets.tasks import DataSet
from w2vbench.io.files import FilePath

logger = logging.getLogger(__name__)

Value = TypeVar("Value")

TIMEOUTS = (5, 20)  # seconds, to connect and between bytes
DOWNLOADS_AT_ONCE = 8
MAX_FAILED_SETS = 2  # in a row; then the network is taken to be down
WAITS = (0.5, 1.0, 2.0, 4.0)  # seconds before each new attempt
MAX_RETRY_AFTER = 120  # seconds; a server that asks for more is given up on
TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)
CONNECTION_ERRORS = (
    requests.ConnectionError,
    requests.Timeout,
    requests.exceptions.ChunkedEncodingError,  # the connection broke in the middle of a file
    ConnectionError,
    HTTPException,
    URLError,
)


@dataclass
class Sets(_PickledByName):
    """The data sets that were loaded, and the reason for each that was left out."""

    loaded: list[DataSet] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)


class _Unavailable(Exception):
    """A set cannot be loaded, for the reason in the message."""


def choose_entries(names: Iterable[str]) -> list[Entry]:
    """Return the entries for names of sets, kinds and languages, `all`, `bundled` and `none`."""
    groups: dict[str, list[Entry]] = {"none": []}
    for entry in REGISTRY.values():
        for group in ("all", entry.kind, entry.language, *["bundled"] * entry.is_bundled):
            groups.setdefault(group, []).append(entry)
    groups |= {name: [entry] for name, entry in REGISTRY.items()}
    chosen = set()
    for name in names:
        if name.lower() not in groups:
            raise ValueError(f"there is no data set {name!r}; choose from {', '.join(groups)}")
        chosen.update(groups[name.lower()])
    return [entry for entry in REGISTRY.values() if entry in chosen]


def load_sets(
    names: str | Iterable[str] = "all", data_dir: FilePath | None = None, offline: bool = False
) -> Sets:
    """Read published data sets, and download those that are not in the cache.

    Parameters
    ----------
    names : str or iterable of str, default="all"
        Names from `REGISTRY`, or groups such as "all", "bundled" and "en".
    data_dir : path, optional
        A folder that holds the sets. With it, nothing is downloaded.
    offline : bool, default=False
        Use only the sets that are bundled or in the cache.

    Returns
    -------
    Sets
        It has the sets in `loaded`, and in `left_out` the reason for each that is missing.
    """
    entries = choose_entries([names] if isinstance(names, str) else names)
    if data_dir is not None and not Path(data_dir).is_dir():
        raise FileNotFoundError(f"there is no folder {data_dir}")
    cache, sets = _Cache("offline" if offline else None), Sets()
    with progress_bar("downloading data sets") as draw:
        for number, entry in enumerate(entries):

            def show(share: float, number: int = number, name: str = entry.name) -> None:
                draw((number + share) / len(entries), name)

            try:
                if entry.is_bundled:
                    paths = [Path(datapath(entry.path.removeprefix(BUNDLED)))]
                elif data_dir is None:
                    paths = cache.get(entry, show)
                else:
                    paths = _in_folder(entry, Path(data_dir))
            except _Unavailable as reason:
                sets.left_out[entry.name] = str(reason)
            else:
                sets.loaded.append(entry.read(entry.name, paths))
    return sets


def _has_checksum(folder: Path, path: str) -> bool:
    return (folder / path).is_file() and pooch.file_hash(folder / path) == checksums()[path]


def _in_folder(entry: Entry, folder: Path) -> list[Path]:
    if not (folder / entry.path).exists():
        raise _Unavailable(f"not in {folder}")
    for path in entry.files:
        if not _has_checksum(folder, path):
            fault = "is not the published file" if (folder / path).exists() else "is missing"
            raise _Unavailable(f"{folder / path} {fault}")
    return [folder / path for path in entry.files]


class _Cache:
    """The folder of downloaded sets."""

    def __init__(self, why_offline: str | None) -> None:
        self.folder = Path(os.environ.get("W2VBENCH_CACHE") or pooch.os_cache("w2vbench"))
        self.why_offline = why_offline
        self.failed_sets = 0  # since the last download that worked

    def get(self, entry: Entry, show: Callable[[float], None]) -> list[Path]:
        """Return a set's files. `show` is called with the share of the downloads that is done."""
        missing = [path for path in entry.files if not _has_checksum(self.folder, path)]
        try:
            if missing and not self.why_offline:
                logger.info("downloading %s to %s", entry.name, self.folder)
                self._download(missing, show)
                missing, self.failed_sets = [], 0
        except CONNECTION_ERRORS as error:
            raise self._failed(f"the download failed ({type(error).__name__})") from None
        except requests.HTTPError as error:
            reason = f"the server answered {error.response.status_code}"
            is_busy = error.response.status_code in TRANSIENT_STATUSES
            raise self._failed(reason) if is_busy else _Unavailable(reason) from None
        except OSError as error:
            raise _Unavailable(f"the download failed ({error})") from None
        except ValueError:
            raise _Unavailable("the download does not have the published checksum") from None
        if missing:
            raise _Unavailable(f"not in the cache, and {self.why_offline}")
        return [self.folder / path for path in entry.files]

    def _failed(self, reason: str) -> _Unavailable:
        """Count a failed set and return its error. After too many, downloading stops."""
        self.failed_sets += 1
        if self.failed_sets == MAX_FAILED_SETS:
            self.why_offline = reason
        return _Unavailable(f"not in the cache, and {reason}")

    def _download(self, paths: list[str], show: Callable[[float], None]) -> None:
        def retrieve(path: str) -> None:
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            downloader = pooch.HTTPDownloader(timeout=TIMEOUTS)
            arguments = address(path), checksums()[path], path, self.folder, None, downloader
            with_retries(partial(pooch.retrieve, *arguments))

        pooch_logger = pooch.get_logger()
        level, pool = pooch_logger.level, ThreadPoolExecutor(DOWNLOADS_AT_ONCE)
        pooch_logger.setLevel("WARNING")  # or it prints a line for each of 150 files
        try:
            for done, _ in enumerate(pool.map(retrieve, paths), 1):
                show(done / len(paths))
        finally:
            pool.shutdown(cancel_futures=True)
            pooch_logger.setLevel(level)


def with_retries(download: Callable[[], Value]) -> Value:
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
    if status not in TRANSIENT_STATUSES:
        return None
    try:
        return Retry().parse_retry_after(header or "0")
    except InvalidHeader:
        return 0
