"""Moving a program to other physical memory.

Where a file lies in memory decides which of its code shares a place in the caches. Two copies of
one Criterion program differed by a steady 4%, until they were copied again.
"""

import shutil
from pathlib import Path


def move_to_fresh_pages(program: Path) -> None:
    """Replace a file by a copy of itself, with the same mode and dates."""
    copy = program.with_name(f".{program.name}.abstat")
    with program.open("rb") as old, copy.open("wb") as new:
        shutil.copyfileobj(old, new)  # a copy made by the file system may stay on the disk
    shutil.copystat(program, copy)
    # ext4 would write the copy to disk at once, during the timed runs, if it replaced a file.
    try:
        program.unlink()
    finally:
        copy.rename(program)
