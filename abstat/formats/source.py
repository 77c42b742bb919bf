"""From bytes as people save them to clean text, within stated limits."""

import gzip
import io
import json
import re
import sys
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import charset_normalizer

from abstat.errors import AbstatError

MOST_BYTES = 256 << 20  # of a file that abstat did not write, and of what any decompresses to
DEEPEST_JSON = 64
STDIN = "-"
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_OWN_OPENING = re.compile(rb'\{\s*"abstat": ?\d+,\s*"kind"')
_PIECE = 1 << 22
_NOT_TEXT = {
    b"PK\x03\x04": "a spreadsheet or zip archive; save it as CSV",
    b"\xd0\xcf\x11\xe0": "a spreadsheet; save it as CSV",
    b"\xfd7zXZ": "compressed with xz; only gzip is read",
    b"BZh9": "compressed with bzip2; only gzip is read",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; only gzip is read",
}
_PRINTED_BY_C = re.compile(r'":( ?-?(?:nan|inf))(?=\s*[,}])')
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")


class SourceError(AbstatError):
    """A fault in a file, whose message already names that file."""


@dataclass(frozen=True)
class Source:
    """A file's text, with the name that errors about it should give."""

    name: str
    text: str
    path: Path | None = None

    def error(self, message: str, line: int | None = None) -> SourceError:
        place = f"{self.name}, line {line}" if line else self.name
        return SourceError(f"{place}: {message}")


def too_large(name: str) -> SourceError:
    """The error for a file past the limit of size."""
    return SourceError(f"{name}: larger than the limit of {MOST_BYTES >> 20} MiB")


def _read_limited(stream: IO[bytes] | gzip.GzipFile, name: str, head: bytes = b"") -> bytes:
    data = io.BytesIO()
    piece = head or stream.read(_PIECE)
    while piece:
        if data.tell() + len(piece) > MOST_BYTES:
            raise too_large(name)
        data.write(piece)
        piece = stream.read(_PIECE)
    return data.getvalue()


def _read(stream: IO[bytes], name: str) -> bytes:
    head = stream.read(_PIECE)
    if _OWN_OPENING.match(head):  # however long a run was, its record must open
        return head + stream.read()
    return _read_limited(stream, name, head)


def _cleaned(text: str) -> str:
    # Files joined with cat carry a byte-order mark from each part.
    text = text.replace("\ufeff", "").rstrip("\x1a")
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    if "\x1b" in text:
        text = _COLOUR.sub("", text)
    return text


def _decoded(data: bytes) -> charset_normalizer.CharsetMatch | None:
    return charset_normalizer.from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=1.0, preemptive_behaviour=False
    ).best()


def text_of(data: bytes) -> str:
    """The text of a file that another program will judge. What is not text counts as empty."""
    return _cleaned(str(_decoded(data) or ""))


def printed_source(data: bytes, name: str) -> Source:
    """What a program printed: UTF-8, perhaps among bytes that are not text at all."""
    return Source(name, _cleaned(data.decode(errors="replace").replace("\0", "")))


def source_of(data: bytes, name: str, path: Path | None = None, *, crashed: bool = False) -> Source:
    """`crashed` allows the NULs that a file system leaves where a write never reached the disk."""
    if data.startswith(b"\x1f\x8b"):
        try:
            data = _read_limited(gzip.GzipFile(fileobj=io.BytesIO(data)), name)
        except (OSError, EOFError, zlib.error):
            raise SourceError(f"{name}: the gzip data is damaged or cut short") from None
    for magic, what in _NOT_TEXT.items():
        if data.startswith(magic):
            raise SourceError(f"{name}: this is {what}")
    decoded = _decoded(data)
    if decoded is None:
        raise SourceError(f"{name}: this is not text in UTF-8, UTF-16, UTF-32 or Windows-1252")
    text = _cleaned(str(decoded))
    if crashed:
        text = text.replace("\0", "")
    source = Source(name, text, path)
    if (position := text.find("\0")) >= 0:
        raise source.error("a NUL byte: this is not text", text.count("\n", 0, position) + 1)
    return source


def load(name: str, *, crashed: bool = False) -> Source:
    """The text of a file, or of standard input."""
    if name == STDIN:
        return source_of(_read(sys.stdin.buffer, "<stdin>"), "<stdin>", crashed=crashed)
    path = Path(name)
    try:
        with path.open("rb") as file:
            return source_of(_read(file, name), name, path, crashed=crashed)
    except OSError as error:
        raise AbstatError(f"cannot open {name}: {error.strerror}") from None


def parse_json(source: Source, start: int = 0) -> tuple[Any, int]:
    """The JSON value at `start`, and where it ends."""
    too_deep = source.error(f"JSON nested deeper than the limit of {DEEPEST_JSON}")
    text = _PRINTED_BY_C.sub(lambda match: '":' + "NaN".rjust(len(match[1])), source.text)
    try:
        data, end = json.JSONDecoder().raw_decode(text, start)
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
