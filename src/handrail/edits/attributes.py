"""Copying what a file has besides its content: owner, group, mode, ACL and extended attributes."""

import errno
import os
import stat
import sys
from contextlib import suppress
from pathlib import Path

_CHECKSUMS = ("security.ima", "security.evm")  # of the content, and the kernel's to keep


def copy_attributes(source: Path, target: Path, mode: int | None = None) -> bool:
    """Give `target` the attributes of `source`, or another `mode`. Return whether it has them all.

    Links are not followed.
    """
    status = source.lstat()
    for owner in ((-1, status.st_gid), (status.st_uid, -1)):  # only root may do the second
        with suppress(OSError):
            os.lchown(target, *owner)
    complete = True
    if not stat.S_ISLNK(status.st_mode):
        mode = stat.S_IMODE(status.st_mode) if mode is None else mode
        complete = _copy_extended(source, target)
        with suppress(OSError):
            target.chmod(mode)
        complete &= stat.S_IMODE(target.stat().st_mode) == mode
    now = target.lstat()
    return complete and (now.st_uid, now.st_gid) == (status.st_uid, status.st_gid)


def _copy_extended(source: Path, target: Path) -> bool:
    """Copy the extended attributes, of which the ACL is one. Return whether that worked."""
    if sys.platform != "linux":
        return False  # Python cannot read them
    try:
        wanted, present = (
            {name: os.getxattr(path, name) for name in os.listxattr(path) if name not in _CHECKSUMS}
            for path in (source, target)
        )
    except OSError as error:
        return error.errno == errno.ENOTSUP
    complete = True
    # `user.*` goes first, as the ACL may take away the right to write them.
    for name in sorted(wanted.keys() | present.keys(), reverse=True):
        try:
            if name not in wanted:
                os.removexattr(target, name)  # it came from the folder's default ACL
            elif wanted[name] != present.get(name):
                os.setxattr(target, name, wanted[name])
        except OSError:
            complete = False
    return complete
