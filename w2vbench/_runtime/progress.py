"""Tells the user how far a long call has come."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

logger = logging.getLogger(__name__)

BAR_DELAY = 0.5  # seconds; shorter calls show no bar


@contextmanager
def training_progress(log_every: float) -> Iterator[Callable[[float, int], None]]:
    """Yield a function of the share done and the words read, which logs and draws a bar."""
    start = logged = time.perf_counter()
    with progress_bar("training") as draw:

        def update(done: float, words: int) -> None:
            nonlocal logged
            now = time.perf_counter()
            speed = f"{words / (now - start):,.0f} words/s"
            draw(min(done, 1.0), speed)
            if now - logged >= log_every:
                logged = now
                logger.info("trained %.1f%%, %s", 100 * done, speed)

        yield update


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float, str], None]]:
    """Yield a function of the share done and a note, which draws a bar on a terminal."""
    if not (hasattr(sys.stderr, "isatty") and sys.stderr.isatty()):
        yield lambda done, note: None
        return
    from tqdm import tqdm  # slow to import, and most runs have no terminal

    layout = title + " {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
    with tqdm(total=1.0, bar_format=layout, delay=BAR_DELAY, leave=False, miniters=0) as bar:

        def draw(done: float, note: str) -> None:
            bar.set_postfix_str(note, refresh=False)
            bar.update(done - bar.n)

        yield draw
