"""A FUSE file system that, like the default on macOS, ignores case and Unicode normalization but preserves both.

python -m tests.case_folding BACKING_FOLDER MOUNT_POINT
"""

import os
import subprocess
import sys
import unicodedata
from contextlib import contextmanager
from pathlib import Path

_STAT_FIELDS = ("st_mode", "st_ino", "st_nlink", "st_uid", "st_gid", "st_size")


@contextmanager
def mounted(backing, mount_point):
    """Mount it for the block, or skip the test on a machine without FUSE."""
    import pytest  # The server needs neither of these, and starts for every test.

    from tests.sandbox import wait_until

    backing.mkdir()
    command = [sys.executable, "-m", "tests.case_folding", backing, mount_point]
    with subprocess.Popen(command, cwd=Path(__file__).parents[1], stderr=subprocess.PIPE) as server:
        try:
            wait_until(lambda: os.path.ismount(mount_point) or server.poll() is not None)
            if server.returncode is not None:
                pytest.skip(f"FUSE cannot mount here: {server.stderr.read().decode().strip().splitlines()[-1]}")
            yield
        finally:
            server.terminate()


def _key(name):
    return unicodedata.normalize("NFD", name).casefold()


def _serve(backing, mount_point):
    import mfusepy

    def real(path):
        found = backing
        for name in filter(None, path.split("/")):
            names = os.listdir(found) if os.path.isdir(found) else []
            found = os.path.join(found, next((it for it in names if _key(it) == _key(name)), name))
        return found

    class CaseFolding(mfusepy.Operations):
        use_ns = True

        def getattr(self, path, fh=None):
            status = os.lstat(real(path))
            times = {name: getattr(status, f"{name}_ns") for name in ("st_atime", "st_mtime", "st_ctime")}
            return {name: getattr(status, name) for name in _STAT_FIELDS} | times

        def readdir(self, path, fh):
            return [(name, self.getattr(f"{path}/{name}"), 0) for name in os.listdir(real(path))]

        def rename(self, old, new):
            target = os.path.join(real(os.path.dirname(new)), os.path.basename(new))
            os.rename(real(old), real(new))
            os.rename(real(new), target)
            return 0

        def create(self, path, mode, flags=None):
            return os.open(real(path), os.O_RDWR | os.O_CREAT, mode)

        def open(self, path, flags):
            return os.open(real(path), flags)

        def read(self, path, size, offset, fh):
            return os.pread(fh, size, offset)

        def write(self, path, data, offset, fh):
            return os.pwrite(fh, data, offset)

        def release(self, path, fh):
            return os.close(fh) or 0

        def truncate(self, path, length, fh=None):
            return os.truncate(real(path), length) or 0

        def mkdir(self, path, mode):
            return os.mkdir(real(path), mode) or 0

        def rmdir(self, path):
            return os.rmdir(real(path)) or 0

        def unlink(self, path):
            return os.unlink(real(path)) or 0

        def chmod(self, path, mode):
            return os.chmod(real(path), mode) or 0

    no_cache = {"entry_timeout": 0, "attr_timeout": 0, "negative_timeout": 0}
    mfusepy.FUSE(CaseFolding(), mount_point, foreground=True, nothreads=True, use_ino=True, **no_cache)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
