"""From bytes as people save them to clean text, within stated limits."""

import codecs
import gzip
import io
import json
import re
import sys
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from abstat.errors import AbstatError

MOST_BYTES = 256 << 20  # of a file, and of what it decompresses to
DEEPEST_JSON = 64
STDIN = "-"
_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_NOT_TEXT = {
    b"PK\x03\x04": "a spreadsheet or zip archive; save it as CSV",
    b"\xd0\xcf\x11\xe0": "a spreadsheet; save it as CSV",
    b"\xfd7zXZ": "compressed with xz; only gzip is read",
    b"BZh9": "compressed with bzip2; only gzip is read",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; only gzip is read",
}
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")


@dataclass(frozen=True)
class Source:
    name: str
    text: str
    path: Path | None = None

    def error(self, message: str, line: int | None = None) -> AbstatError:
        return AbstatError(f"{self.name}{f', line {line}' if line else ''}: {message}")


def _too_large(name: str) -> AbstatError:
    return AbstatError(f"{name}: larger than the limit of {MOST_BYTES >> 20} MiB")


def _read_limited(stream: io.BufferedIOBase | Any, name: str) -> bytes:
    data = io.BytesIO()
    while piece := stream.read(1 << 22):
        if data.tell() + len(piece) > MOST_BYTES:
            raise _too_large(name)
        data.write(piece)
    return data.getvalue()


def _encoding(data: bytes) -> str:
    for bom, encoding in _BOMS:
        if data.startswith(bom):
            return encoding
    head = data[:200]
    for encoding, high_bytes in (("utf-16-le", head[1::2]), ("utf-16-be", head[::2])):
        if high_bytes.count(0) > 0.4 * len(head) > head.count(0) - high_bytes.count(0):
            return encoding
    return "utf-8"


def source_of(data: bytes, name: str, path: Path | None = None, *, crashed: bool = False) -> Source:
    """`crashed` allows the NULs that a file system leaves where a write never reached the disk."""
    if data.startswith(b"\x1f\x8b"):
        try:
            data = _read_limited(gzip.GzipFile(fileobj=io.BytesIO(data)), name)
        except (OSError, EOFError, zlib.error):
            raise AbstatError(f"{name}: the gzip data is damaged or cut short") from None
    for magic, what in _NOT_TEXT.items():
        if data.startswith(magic):
            raise AbstatError(f"{name}: this is {what}")
    encoding = _encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        if encoding != "utf-8":
            raise AbstatError(f"{name}: the {encoding} text is damaged or cut short") from None
        text = data.decode("cp1252", errors="replace")
    del data
    # Files joined with cat carry a byte-order mark from each part.
    text = text.replace("\ufeff", "").rstrip("\x1a")
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    text = text.replace("\0", "") if crashed and "\0" in text else text
    source = Source(name, _COLOUR.sub("", text) if "\x1b" in text else text, path)
    if (position := text.find("\0")) >= 0:
        raise source.error("a NUL byte: this is not text", text.count("\n", 0, position) + 1)
    return source


def load(name: str, *, crashed: bool = False) -> Source:
    if name == STDIN:
        return source_of(_read_limited(sys.stdin.buffer, "<stdin>"), "<stdin>", crashed=crashed)
    path = Path(name)
    try:
        if path.stat().st_size > MOST_BYTES:
            raise _too_large(name)
        with path.open("rb") as file:
            return source_of(_read_limited(file, name), name, path, crashed=crashed)
    except OSError as error:
        raise AbstatError(f"cannot open {name}: {error.strerror}") from None


def parse_json(source: Source, start: int = 0) -> tuple[Any, int]:
    """The JSON value at `start`, and where it ends."""
    too_deep = source.error(f"JSON nested deeper than the limit of {DEEPEST_JSON}")
    try:
        data, end = json.JSONDecoder().raw_decode(source.text, start)
    except RecursionError:
        raise too_deep from None
    except json.JSONDecodeError as error:
        raise source.error(f"damaged JSON: {error.msg.lower()}", error.lineno) from None
    except ValueError:
        raise source.error("a number in the JSON is too long") from None
    level = [data]
    for _ in range(DEEPEST_JSON):
        children = (item.values() if isinstance(item, dict) else item for item in level)
        level = [child for items in children for child in items if isinstance(child, dict | list)]
    if level:
        raise too_deep
    return data, end
