"""Fields of a row, and the numbers in them, as people write them."""

import csv
import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from abstat.units import BYTES, LARGEST_NUMBER, SECONDS, is_rate

Decimal = Literal["point", "comma"]
BLANKS = " \t"
SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")

_PLAIN = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)
_HEX = re.compile(r"[-+]?0[xX][0-9a-fA-F]{1,16}")
_GAPS = " \u00a0\u202f\u2009'’"
_WITH_UNIT = re.compile(rf"([-+]?[\d.,](?:[\d.,]|[{_GAPS}](?=\d))*(?:[eE][-+]?\d+)?)\s*(\S*)")
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:[{group}{_GAPS}]\d{{3}})+(?:\{mark}\d*)?")
    for mark, group in ((".", ","), (",", "."))
}
_CLOCK = re.compile(r"(?:(\d{1,9}):)?(\d{1,9}):([0-5]\d(?:[.,]\d+)?)", re.ASCII)
_SPELLED = re.compile(r"(?:(\d{1,9})h ?)?(\d{1,9})m(?:in)? ?(\d{1,9}(?:[.,]\d+)?) ?s", re.ASCII)
_WORD = re.compile(r'"[^"]*"(?![^ \t])|[^ \t]+')
_QUOTED_FIELD = re.compile(r'(?<![^,;\t\n])"(?:[^"]|""){0,2000}+"(?![^,;\t\n])')
_ONLY_COMMA = re.compile(
    r",(?:\d{1,2}|\d{4,})(?![\d,.])|(?<![\d,.])(?:0|\d{4,}),\d|\.\d{3},\d|,\d+[eE]"
)
_ONLY_POINT = re.compile(r",\d{3}[.,]\d")
_NO_VALUE = re.compile(
    r"[-+]?(nan|inf(inity)?)|n/?a|null|none|err(or)?|fail(ed)?|timeout|#\S+", re.I
)
_DATE = re.compile(r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}")


class Cell(NamedTuple):
    """A number, with the unit that was written on it."""

    value: float
    unit: str | None = None


def is_unit(text: str) -> bool:
    """Whether this is a unit of time, size or rate, or a percent sign."""
    return text in SECONDS or text in BYTES or text == "%" or is_rate(text)


def split_row(line: str, delimiters: str) -> list[str]:
    """A line's fields, without any comment. Runs of blanks are one gap; other gaps all count."""
    if len(delimiters) == 1 and delimiters != " " and '"' in line:
        try:
            fields = next(csv.reader([line], delimiter=delimiters, skipinitialspace=True))
        except (csv.Error, ValueError):
            fields = line.split(delimiters)
    elif delimiters == BLANKS:
        fields = [word.strip('"') for word in _WORD.findall(line)]
    elif " " not in delimiters:
        fields = re.split(f"[{re.escape(delimiters)}]", line)
    else:
        blanks = re.escape("".join(c for c in delimiters if c in BLANKS))
        others = re.escape("".join(c for c in delimiters if c not in BLANKS))
        gap = f"[{blanks}]*[{others}][{blanks}]*|[{blanks}]+" if others else f"[{blanks}]+"
        fields = re.split(gap, line.strip(BLANKS))
    fields = [field.strip() for field in fields]
    if "#" in line:
        for index, field in enumerate(fields):
            # A spreadsheet's #N/A is a missing value, and a lone # heads a column of row numbers.
            spared = SPREADSHEET_ERROR.fullmatch(field) or (
                field == "#" and delimiters != BLANKS and len(fields) > 1
            )
            if field.startswith("#") and not spared:
                return fields[:index]
            if commented := re.match(r"([-+.,\d]+\w*)\s*#", field):
                return [*fields[:index], commented[1]]
    return fields


def with_rows_on_one_line(text: str) -> str:
    """Line breaks inside quoted fields become spaces, and later lines keep their numbers."""
    if '"' not in text:
        return text
    marked = _QUOTED_FIELD.sub(lambda field: field[0].replace("\n", "\0"), text)
    return re.sub(
        r"(?m)^[^\n\0]*\0.*",
        lambda row: row[0].replace("\0", " ") + "\n" * row[0].count("\0"),
        marked,
    )


def _number(text: str, decimal: Decimal | None) -> float | None:
    mark = "," if decimal == "comma" else "."
    if _GROUPED[mark].fullmatch(text) and (decimal or "," not in text):
        text = re.sub(rf"[^-+\d{mark}]", "", text)
    elif decimal == "comma" and "." in text:
        return None
    if decimal == "comma":
        text = text.replace(",", ".")
    return float(text) if _PLAIN.fullmatch(text) else None


def parse_cell(text: str, decimal: Decimal | None) -> Cell | None:
    """The number in a field, or None. With no decimal mark settled, a comma is not read."""
    cell = None
    if decimal != "comma" and _PLAIN.fullmatch(text):
        cell = Cell(float(text))
    elif _HEX.fullmatch(text):
        cell = Cell(float(int(text, 16)))
    elif clock := _CLOCK.fullmatch(text) or _SPELLED.fullmatch(text):
        hours, minutes, seconds = (
            float((part or "0").replace(",", ".")) for part in clock.groups()
        )
        cell = Cell(3600 * hours + 60 * minutes + seconds, "s")
    elif match := _WITH_UNIT.fullmatch(text.strip("'=\"").replace("−", "-")):
        value = _number(match[1], decimal)
        if value is not None and (not match[2] or is_unit(match[2])):
            cell = Cell(value, match[2] or None)
    return cell if cell and abs(cell.value) <= LARGEST_NUMBER else None


def is_number(text: str) -> bool:
    """Whether this reads as a number with either decimal mark."""
    return parse_cell(text, "point") is not None or parse_cell(text, "comma") is not None


def is_date(text: str) -> bool:
    """Whether this starts with a date."""
    return _DATE.match(text) is not None


def is_spoilt_number(text: str) -> bool:
    """True of what stands where a number was meant, as opposed to a heading or a remark."""
    if _NO_VALUE.fullmatch(text):
        return True
    return re.fullmatch(r"[-+<>~$€£]?[.,]?\d\S*", text) is not None and not is_date(text)


def decimal_mark(numbers: Iterable[str]) -> Decimal | None:
    """The mark that these numbers prove, if any: 1,234 alone could be either."""
    texts = list(numbers)
    commas = sum(_ONLY_COMMA.search(text) is not None for text in texts)
    points = sum(parse_cell(text, "comma") is None for text in texts)
    if commas > points:
        return "comma"
    return "point" if any(map(_ONLY_POINT.search, texts)) else None
