"""Writes that survive a crash, and locks among processes."""

import errno
import os
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

import msgspec

from afterword.core.encodings import encode_like
from afterword.core.errors import AfterwordError, Busy

if sys.platform != "win32":
    import fcntl

T = TypeVar("T")
PARTIAL = ".afterword-partial"
_BLOCK = 4096


def make_folder(path: Path) -> Path:
    """Make the folder and any missing parents, private to the user, and return its path."""
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
    return path


def write_atomic(path: Path, data: bytes, *, durable: bool = True) -> None:
    with replacing(path, durable=durable) as file:
        file.write(data)


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path` in one step. A symlink and the permissions are kept."""
    if path.is_symlink():
        path = path.resolve()
    partial = make_folder(path.parent) / f".{os.urandom(6).hex()}{PARTIAL}"
    try:
        with open(partial, "xb", opener=_private) as file:
            yield file
            if durable:
                file.flush()
                flush_to_disk(file.fileno())
        with suppress(FileNotFoundError):
            shutil.copymode(path, partial)
        os.replace(partial, path)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise
    if durable:
        sync_folder(path.parent)


def as_saved(text: str, path: Path, *, plain_utf8: bool = False) -> bytes:
    """Return the text as the file at `path` is saved now. With `plain_utf8`, only line ends are kept."""
    with suppress(FileNotFoundError):
        return encode_like(text, path.read_bytes(), plain_utf8=plain_utf8)
    return text.encode()


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def flush_to_disk(descriptor: int) -> None:
    """Wait until a file would survive a power cut. On macOS, `fsync` leaves it in the drive's cache."""
    if sys.platform != "win32" and (request := getattr(fcntl, "F_FULLFSYNC", None)):
        try:
            fcntl.fcntl(descriptor, request)
            return
        except OSError as error:
            if error.errno in (errno.EIO, errno.ENOSPC):  # Any other means that the file system lacks it.
                raise
    os.fsync(descriptor)


def sync_folder(path: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            flush_to_disk(descriptor)
        finally:
            os.close(descriptor)


def append_lines(path: Path, lines: bytes, *, durable: bool = True) -> int:
    """Append JSON lines under the caller's lock, and return the file's new size."""
    make_folder(path.parent)
    with open(path, "a+b", opener=_private) as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(start := _end_of_last_line(file, size))
        if is_json(file.read()):
            lines = b"\n" + lines
        elif start < size:
            file.truncate(start)  # The last write was cut short, so it was never acknowledged.
        file.write(lines)
        file.flush()
        if durable:
            flush_to_disk(file.fileno())
            if not size:
                sync_folder(path.parent)
        return os.fstat(file.fileno()).st_size


def _end_of_last_line(file: BinaryIO, end: int) -> int:
    while end:
        file.seek(start := max(0, end - _BLOCK))
        if (found := file.read(end - start).rfind(b"\n")) >= 0:
            return start + found + 1
        end = start
    return 0


def is_json(data: bytes) -> bool:
    try:
        msgspec.json.decode(data)
    except (ValueError, RecursionError):
        return False
    return True


def whole_lines(path: Path | str, offset: int = 0) -> Iterator[tuple[int, bytes]]:
    """Yield the end offset and bytes of each JSON line from `offset`, except a half-written last one."""
    try:
        with open(path, "rb") as file:
            file.seek(offset)
            for line in file:
                if not line.endswith(b"\n") and not is_json(line):
                    return
                offset += len(line)
                yield offset, line
    except FileNotFoundError:
        return


def checksum_before(path: Path, offset: int) -> int:
    """Return a checksum of the bytes just before an offset. Appending to the file doesn't change it."""
    if not offset or not path.exists():
        return 0
    with open(path, "rb") as file:
        start = file.seek(max(offset - _BLOCK, 0))
        return zlib.crc32(file.read(offset - start))


def read_record(path: Path, record: type[T]) -> T | None:
    """Return the record in a small JSON file of ours, or None if the file is missing or damaged."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=record)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None


def require_record(path: Path, record: type[T]) -> T | None:
    """Return the record in a small JSON file of ours, or None if it is missing. Damage is an error."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=record)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except ValueError as error:
        raise AfterwordError(
            f"{path} is damaged ({error}). Correct it, or restore it from a backup."
        ) from None


def write_record(path: Path, record: object, *, durable: bool = True) -> None:
    write_atomic(path, msgspec.json.format(msgspec.json.encode(record)) + b"\n", durable=durable)


def printable(path: Path | str) -> str:
    """Return the path as text that can be stored, even if its bytes are not UTF-8."""
    return os.fsencode(path).decode(errors="backslashreplace")


def entries(folder: Path | str) -> list[os.DirEntry[str]]:
    """Return a folder's entries sorted by name, or an empty list if it is missing."""
    try:
        with os.scandir(folder) as found:
            return sorted(found, key=lambda entry: entry.name)
    except (FileNotFoundError, NotADirectoryError):
        return []


def stamp(path: Path | str | os.DirEntry[str]) -> str:
    """Return a string that changes whenever the file does, or an empty one if there is no file."""
    try:
        stat = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return ""
    return f"{stat.st_ctime_ns}:{stat.st_mtime_ns}:{stat.st_size}:{stat.st_ino}"


def time_in(stamp: str) -> int:
    """Return when the file had last changed when it was given this stamp, in nanoseconds."""
    return int(stamp.split(":")[1]) if stamp else 0


def size_in(stamp: str) -> int:
    """Return the size that the file had when it was given this stamp."""
    return int(stamp.split(":")[2]) if stamp else 0


def inode_in(stamp: str) -> str:
    """Return the part of a stamp that stays the same while a file only grows."""
    return stamp.rpartition(":")[2]


@contextmanager
def locked(path: Path, wait: float) -> Iterator[None]:
    """Hold an exclusive lock, which the system releases if its holder dies.

    Waiters queue at a second lock, so a holder that lets go between slices of
    long work can't take the lock straight back.
    """
    from filelock import FileLock, Timeout  # This is slow to import, and most reads need no lock.

    make_folder(path.parent)
    with ExitStack() as held:
        try:
            with FileLock(f"{path}.queue").acquire(wait, poll_interval=0.005):
                held.enter_context(FileLock(path).acquire(wait, poll_interval=0.005))
        except Timeout:
            raise Busy(f"another process holds {path}. Try again when it has finished.") from None
        yield
