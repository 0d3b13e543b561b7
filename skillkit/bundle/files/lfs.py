"""Recognises the small files that stand in for content on a Git LFS server."""

from skillkit.bundle.files.bundle import Bundle

_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_LFS_POINTER_BYTES = range(100, 200)


def lfs_pointers(bundle: Bundle) -> list[str]:
    """Return the files whose real content is on a Git LFS server."""
    small = (file for file in bundle.files if file.size in _LFS_POINTER_BYTES)
    return [file.path for file in small if file.read().startswith(_LFS_POINTER)]
