"""Files that gemops keeps between processes. Each ends with a digest of the rest."""

import contextlib
import grp
import hashlib
import os
import pwd
import re
import secrets
import stat
from pathlib import Path

_DIGEST_BYTES = hashlib.sha256().digest_size
_MOST_BYTES = 256 << 20
# The folder may hold the user's own files too. One that is being written has a suffix.
_OUR_NAME = re.compile(r"[0-9a-f]{64}(\.[0-9a-f]{16})?")


def root() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gemops"


def with_digest(content: bytes) -> bytes:
    return content + hashlib.sha256(content).digest()


def checked(data: bytes) -> bytes | None:
    """Returns what `with_digest` was given, or None if the data are damaged."""
    content = data[:-_DIGEST_BYTES]
    return content if hashlib.sha256(content).digest() == data[len(content) :] else None


class SharedFolderError(OSError):
    """Another user could choose what a folder holds."""


class PrivateFolder:
    """Files that only this user can have written, and that are so safe to unpickle.

    A key is a SHA-256 in hex. The folder keeps the files that were used most recently.
    Other processes may read, write and remove files at any time.
    """

    def __init__(self, path: Path) -> None:
        """Makes the folder if there is none. Raises OSError if it cannot be used."""
        self._path = path.absolute()
        for each in (*reversed(self._path.parents), self._path):
            if not each.is_dir():
                each.mkdir(mode=0o700, exist_ok=True)
        _check_way_to(self._path)
        if not _is_private(self._path, self._path.stat()):
            raise SharedFolderError(f"another user can write to {self._path}")

    def read(self, key: str) -> bytes | None:
        """Returns None for a file that is missing, damaged or not this user's alone."""
        path = self._path / key
        try:
            status = path.lstat()
            if not (stat.S_ISREG(status.st_mode) and _is_private(path, status)):
                return None
            content = checked(path.read_bytes())
        except OSError:
            return None
        if content is None or not content.startswith(key.encode()):
            return None
        # The time of modification is that of the last use.
        with contextlib.suppress(OSError):
            os.utime(path)
        return content[len(key) :]

    def write(self, key: str, content: bytes) -> None:
        """Readers see the whole file or none. Raises OSError if it is not written."""
        data = with_digest(key.encode() + content)
        if len(data) > _MOST_BYTES:
            raise OSError("the file would be larger than the whole cache")
        partial = self._path / f"{key}.{secrets.token_hex(8)}"
        partial.touch(mode=0o600, exist_ok=False)
        try:
            partial.write_bytes(data)
            partial.replace(self._path / key)
        finally:
            partial.unlink(missing_ok=True)
        self._trim()

    def _trim(self) -> None:
        files = []
        for path in self._path.iterdir():
            if _OUR_NAME.fullmatch(path.name):
                with contextlib.suppress(FileNotFoundError):
                    status = path.lstat()
                    files.append((status.st_mtime_ns, status.st_size, path))
        total = 0
        for _, size, path in sorted(files, reverse=True):
            total += size
            if total > _MOST_BYTES:
                path.unlink(missing_ok=True)


def _check_way_to(path: Path) -> None:
    """Raises SharedFolderError if another user can change where the path leads."""
    for each in (path, *path.parents):
        status = each.lstat()
        is_link = stat.S_ISLNK(status.st_mode)
        # In a sticky folder, such as /tmp, only an entry's owner can replace it.
        is_fixed = is_link or status.st_mode & stat.S_ISVTX
        if status.st_uid not in (0, os.geteuid()) or (
            not is_fixed and _others_may_write(each, status)
        ):
            raise SharedFolderError(f"another user can write to {each}")
        if is_link:
            _check_way_to(each.parent / each.readlink())


def _is_private(path: Path, status: os.stat_result) -> bool:
    return status.st_uid == os.geteuid() and not _others_may_write(path, status)


def _others_may_write(path: Path, status: os.stat_result) -> bool:
    if status.st_mode & stat.S_IWOTH:
        return True
    # With an access control list, the group's bits cover all whom the list names.
    return bool(status.st_mode & stat.S_IWGRP) and (
        not _is_own_group(status.st_gid)
        or "system.posix_acl_access" in os.listxattr(path)
    )


def _is_own_group(gid: int) -> bool:
    """Many systems give each user a group of one, and let it write to new folders."""
    try:
        user, group = pwd.getpwuid(os.geteuid()), grp.getgrgid(gid)
    except KeyError:
        return False
    # Some containers put every user into root's group.
    return 0 != gid == user.pw_gid and {group.gr_name, *group.gr_mem} == {user.pw_name}
