"""Writes files atomically, so that a kill, a full disk or a second writer damages none."""

from __future__ import annotations

import errno
import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from w2vbench._runtime.threads import in_background
from w2vbench.io.files import FilePath, name_of
from w2vbench.io.paths import descriptor_of, is_local, open_any

STAGING_PREFIX = ".saving-"
SLOW_TO_FREE = 1 << 20  # bytes


def local_path(target: Any) -> Path | None:
    """Return the path of a regular file, old or new. Anything else is a stream, and gives None.

    Streams are open files, URLs, pipes, devices and names such as /dev/stdout. They are written
    to as they are, never replaced.
    """
    if not is_local(target):
        return None
    path = Path(target).expanduser()
    is_stream = (path.exists() and not path.is_file()) or descriptor_of(path) is not None
    return None if is_stream else path


def check_location(path: Path) -> None:
    """Raise `OSError` before any work is done, if a file could not be written at this path."""
    if path.is_dir() or not path.parent.is_dir():
        raise OSError(f"cannot write {path}: it must be a file in a folder that exists")
    if local_path(path):
        _check_writable(path)


def _check_writable(path: Path) -> None:
    """Raise `PermissionError` for a write-protected file, which a rename would replace unasked."""
    if path.exists() and not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222):
        raise PermissionError(errno.EACCES, "the file is write-protected", str(path))


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield a path with the name of `target`, in a new staging folder.

    If the block succeeds, every file that was written there moves to the folder of `target`. If the
    process is killed between two of those moves, the remaining files stay in their staging folder,
    where `staged_copies` finds them.
    """
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {target}: there is no folder {target.parent}")
    _check_writable(target)
    with ExitStack() as folders:
        main = _staging_folder(target, folders) / target.name
        yield main
        # An existing main file is replaced first, since it could not load with new side files.
        # Otherwise the main file moves last, so that whoever waits for it finds all the files.
        replaces_main = target.exists()
        files = sorted(main.parent.iterdir(), key=lambda file: (file == main) != replaces_main)
        moves = [_prepare_move(file, target.parent / file.name, folders) for file in files]
        if any(destination.exists() for _, destination in moves):  # only then is old data at risk
            for file, _ in moves:
                with file.open("rb") as written:
                    os.fsync(written.fileno())
        with ExitStack() as lock:
            if len(moves) > 1:
                lock.enter_context(_locked(_resolve(target)))
                for file, _ in moves:  # after a kill, other users must find the side files too
                    file.parent.chmod(0o755)
            unfinished = folders.pop_all()
            try:
                for file, destination in moves:
                    _replace(destination, file)
            finally:
                if len({file.exists() for file, _ in moves}) == 1:  # all have moved, or none
                    unfinished.close()


def staged_copies(path: str) -> list[Path]:
    """Return the files in staging folders that are on their way to `path`."""
    folder, name = _resolve(Path(path)).parent, os.path.basename(path)
    return [staging / name for staging in folder.glob(f"{STAGING_PREFIX}*")]


def _staging_folder(target: Path, cleanup: ExitStack) -> Path:
    folder = tempfile.mkdtemp(prefix=STAGING_PREFIX, dir=_resolve(target).parent)
    cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def _prepare_move(file: Path, target: Path, cleanup: ExitStack) -> tuple[Path, Path]:
    """Give a file the owner and mode of the one that it replaces, and stage it on that disk.

    Return its path and its destination, which is `target` with any link resolved.
    """
    destination = _resolve(target)
    if destination.exists() and not destination.is_file():
        raise OSError(f"cannot write {target}: it is not a regular file")
    _check_writable(destination)
    if file.parent.parent != destination.parent:  # a link may lead to another disk
        file = Path(shutil.move(file, _staging_folder(target, cleanup) / file.name))
    if destination.exists():
        old = destination.stat()
        for owner in (-1, old.st_uid):  # only root may give a file away; the group may be ours
            with suppress(OSError):
                os.chown(file, owner, old.st_gid)
        shutil.copystat(destination, file)  # the permissions, and ACLs too
        os.utime(file)
    return file, destination


@contextmanager
def _locked(target: Path) -> Iterator[None]:
    """Hold a lock on `target` during the block, so that two saves cannot mix their files."""
    path = target.with_name(f".{target.name}.lock")
    while True:
        with open(os.open(path, os.O_RDWR | os.O_CREAT, 0o666), "rb") as file, _exclusive(file):
            if not os.fstat(file.fileno()).st_nlink:  # the writer before us has deleted it
                continue
            try:
                yield
            finally:
                path.unlink(missing_ok=True)
            return


@contextmanager
def _exclusive(file: IO[bytes]) -> Iterator[None]:
    """Hold an exclusive lock on an open file during the block, if the file system has locks."""
    with suppress(OSError):  # some network file systems have no locks
        fcntl.flock(file, fcntl.LOCK_EX)
    try:
        yield
    finally:
        with suppress(OSError):  # closing would not unlock it, if a forked child has the file too
            fcntl.flock(file, fcntl.LOCK_UN)


def _replace(old: Path, new: Path) -> None:
    """Rename `new` to `old`, and free the old file's space on another thread, as that is slow."""
    held = None
    with suppress(OSError):
        if old.stat().st_size >= SLOW_TO_FREE:
            held = old.open("rb")
    try:
        os.replace(new, old)
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
        shutil.copyfile(new, old)  # a file that is mounted into a container cannot be replaced
        new.unlink()
    finally:
        if held:
            in_background(held.close)


def _resolve(path: Path) -> Path:
    """Follow links, so that the file behind one is replaced and the link stays."""
    return Path(os.path.realpath(path))


@contextmanager
def write_file(target: FilePath | IO[bytes], append: bool = False) -> Iterator[IO[bytes]]:
    """Open a file to write, compressed as its suffix says. An error leaves a local one intact."""
    mode = "ab" if append else "wb"
    path = local_path(target)
    with ExitStack() as stack:
        if path is not None and append and path.exists():
            stack.enter_context(_undone_on_error(path))
        elif path is not None:
            target = stack.enter_context(staged(path))
        yield stack.enter_context(open_any(target, mode))


@contextmanager
def _undone_on_error(path: Path) -> Iterator[None]:
    """Cut the file back to its present size if the block fails. Other appenders wait."""
    _check_writable(path)
    with path.open("ab") as file, _exclusive(file):
        size = os.fstat(file.fileno()).st_size
        try:
            yield
        except BaseException:
            file.truncate(size)
            raise


@contextmanager
def write_by_path(target: Any) -> Iterator[Path]:
    """Yield a path for a library to write one file to. That file then goes to `target`."""
    if (path := local_path(target)) is not None:
        with staged(path) as temporary:
            yield temporary
        return
    with tempfile.TemporaryDirectory() as folder:
        yield (temporary := Path(folder, "file" + Path(name_of(target)).suffix))
        with temporary.open("rb") as written, open_any(target, "wb", compress=False) as stream:
            shutil.copyfileobj(written, stream)
