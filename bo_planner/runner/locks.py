"""File locks that the operating system releases when their process exits.

They use `flock`, because a process loses its POSIX locks on a file when it closes any descriptor of that
file, as copying the directory does. `filelock` also keeps a forked child from inheriting them.
"""

from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout


def create_lock(path: Path) -> BaseFileLock:
    """A context manager that waits for the lock. Any thread may release it."""
    return FileLock(path, thread_local=False, fallback_to_soft=False)


def is_lock_held(path: Path) -> bool:
    if not path.exists():
        return False
    try:
        with create_lock(path).acquire(blocking=False):
            return False
    except Timeout, PermissionError:  # a lock that this user may not open could be held
        return True
