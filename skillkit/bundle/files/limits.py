"""How large a skill or a source may be. The command line and the registry share these limits."""

from skillkit.errors import LimitError

KB = 1024
MB = 1024 * KB

MAX_ARCHIVE_BYTES = 50 * MB
MAX_FILE_BYTES = 25 * MB
MAX_UNPACKED_BYTES = 200 * MB
MAX_FILES = 2_000
MAX_FRONTMATTER_BYTES = 64 * KB
MAX_FRONTMATTER_DEPTH = 20
MAX_PATH_BYTES = 1_024
MAX_PATH_DEPTH = 64
# Folders and junk cost time to look at although they are not packed.
MAX_ENTRIES = 50_000

# A source, such as a repository or its zip, may hold many skills.
MAX_SOURCE_BYTES = 1_024 * MB
MAX_SOURCE_ENTRIES = 500_000
MAX_SOURCE_UNPACKED_BYTES = 4_096 * MB
_READS_PER_ENTRY = 4  # Links, copies and nested skills have a file read more than once.


def past_limit(what: str) -> LimitError:
    return LimitError(what, hint="Move large or generated files out of the skill.")


def check_archive_size(size: int) -> None:
    if size > MAX_ARCHIVE_BYTES:
        raise past_limit(f"the zip is larger than the limit of {MAX_ARCHIVE_BYTES // MB} MB")


def check_file_count(count: int) -> None:
    if count > MAX_FILES:
        raise past_limit(f"the skill has more than the limit of {MAX_FILES:,} files")


def check_entry_count(count: int) -> None:
    if count > MAX_ENTRIES:
        raise past_limit(f"the skill has more than the limit of {MAX_ENTRIES:,} files and folders")


def past_source_limit(what: str) -> LimitError:
    return LimitError(what, hint="Name a smaller part of it: a folder, or SOURCE#FOLDER.")


def check_source_size(size: int) -> None:
    if size > MAX_SOURCE_BYTES:
        raise LimitError(
            f"the source is larger than the limit of {MAX_SOURCE_BYTES // MB} MB",
            hint="Clone or unpack it yourself, and give the folder.",
        )


def check_source_entries(count: int) -> None:
    if count > MAX_SOURCE_ENTRIES:
        limit = f"{MAX_SOURCE_ENTRIES:,} files and folders"
        raise past_source_limit(f"the source has more than the limit of {limit}")


def check_source_reads(entries: int, size: int) -> None:
    """Check all that a source's skills hold, in which a shared file counts for each that has it."""
    check_source_entries(entries // _READS_PER_ENTRY)
    if size > MAX_SOURCE_UNPACKED_BYTES:
        limit = MAX_SOURCE_UNPACKED_BYTES // MB
        raise past_source_limit(f"the skills add up to more than the limit of {limit:,} MB")


def check_sizes(sizes: dict[str, int]) -> None:
    """Check a whole skill, given the size of the file at each path."""
    check_file_count(len(sizes))
    for path, size in sizes.items():
        if size > MAX_FILE_BYTES:
            raise past_limit(f"{path} is larger than the limit of {MAX_FILE_BYTES // MB} MB a file")
    if sum(sizes.values()) > MAX_UNPACKED_BYTES:
        limit = MAX_UNPACKED_BYTES // MB
        raise past_limit(f"the files add up to more than the limit of {limit} MB")
