"""The ways in which people write numbers, dates and labels, each as SQL over a text ``cell``."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from enum import Flag, auto
from typing import NamedTuple

from nearfit.cli.tables.sql import literal

TYPED = "\x1f"  # ends a number that a workbook stores as one; no text in a workbook can hold it


class Kind(Flag):
    NUMBER = auto()
    DATE = auto()
    DURATION = auto()
    LABEL = auto()
    AXIS = NUMBER | DATE | DURATION
    ANY = AXIS | LABEL


class Spelling(NamedTuple):
    kind: Kind
    value: str  # the cell's value, or NULL if it is not written this way
    words: str  # completes "... is not"
    option: str = ""  # what a user types to choose it over a rival
    is_standard: str = "false"  # whether the cell can go into a CSV file as it is
    has_zone: bool = False


_NO_LABEL = ("", "n/a", "#n/a", "<na>")  # NA may be Namibia, and None a treatment
_NO_VALUE = (
    *_NO_LABEL,
    *("na", "n.a.", "nan", "-nan", "nat", "null", "none", "missing", "\\n", ".", "..", "?"),
    *("-", "--", "–", "—", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
    *("*" * stars for stars in range(2, 9)),
)
_TRIMMED = "trim(cell, ' \t\n\u00a0\u202f')"
MISSING = f"(cell IS NULL OR lower({_TRIMMED}) IN ({', '.join(map(literal, _NO_VALUE))}))"
_FILLED = f"CASE WHEN cell BETWEEN '0' AND ':' THEN true ELSE NOT {MISSING} END"  # digits are quick


def is_missing(cell: str) -> bool:
    return cell != TYPED and cell.strip().lower() in _NO_VALUE


def tidy_label(cell: str) -> str | None:
    label = unicodedata.normalize("NFC", cell).replace("\u00a0", " ").strip()
    return None if label.lower() in _NO_LABEL else label


def _replace(text: str, pattern: str, by: str) -> str:
    return f"regexp_replace({text}, {literal(pattern)}, {literal(by)})"


def _if_it_matches(text: str, pattern: str, value: str) -> str:
    return f"CASE WHEN regexp_full_match({text}, {literal(pattern)}) THEN {value} END"


LABEL = Spelling(Kind.LABEL, "cell", "a label")
TRUTH = Spelling(
    Kind.NUMBER,
    f"CASE lower({_TRIMMED}) WHEN 'true' THEN 1::DOUBLE WHEN 'false' THEN 0 END",
    "true or false",
)
CLOCK = Spelling(
    Kind.DURATION,
    _if_it_matches(_TRIMMED, r"-?\d+:\d\d(:\d\d(\.\d+)?)?", f"try_cast({_TRIMMED} AS INTERVAL)"),
    "a time such as 14:30:00",
    is_standard=_FILLED,
)

# Numbers

_TYPOGRAPHIC, _PLAIN = "０１２３４５６７８９．−–\u00a0\u202f\u2009’", "0123456789.--   '"
_PREFIX = r"[-−(]?([A-Z]{0,2}[$€£¥₹])\s*-?[\d.,].*"
_SUFFIX = r".*\d\s*([%°$€£¥₹]\D{0,3}|\s[^\d\s]{1,8})"
_UNIT = re.compile(f"{_PREFIX}|{_SUFFIX}")


def shared_unit(sample: Sequence[str]) -> str:
    """The currency sign or unit that most cells carry, if there is one."""
    matches = (_UNIT.fullmatch(cell.strip()) for cell in sample if len(cell) < 50)
    units = Counter((found[1] or found[2]).strip(" \u00a0\u202f)") for found in matches if found)
    return next((unit for unit, cells in units.items() if 2 * cells > len(sample)), "")


def number(mark: str, unit: str = "") -> Spelling:
    """Numbers with a decimal point or comma, and perhaps with thousands set apart."""
    other = "," if mark == "." else "."
    text = f"replace(cell, {literal(unit)}, '')" if unit else "cell"
    tidy = f"trim(translate({text}, {literal(_TYPOGRAPHIC)}, {literal(_PLAIN)}))"
    signed = _replace(tidy, r"^\( *(.*?) *\)$|^(.*\d) *-$|^- +", r"-\1\2")
    groups = rf"[1-9]\d{{0,2}}([{other} ']\d{{3}})+|[1-9]\d?([{other}]\d\d)+[{other}]\d{{3}}"
    digits = f"translate({signed}, '{mark}{other} ''', '.')"
    pattern = rf"[-+]?({groups}|\d*)([{mark}]\d*)?([eE][-+]?\d+)?"
    dressed = _if_it_matches(signed, pattern, f"try_cast({digits} AS DOUBLE)")
    # The plain form is tried first only because it is many times quicker.
    plain = "cell" if mark == "." else "replace(replace(cell, '.', '?'), ',', '.')"
    plain = f"try_cast(CASE WHEN NOT contains(cell, '_') THEN {plain} END AS DOUBLE)"
    words = "a number" if mark == "." else "a number with a decimal comma"
    option = f"--decimal {mark}"
    if unit:
        value = f"CASE WHEN contains(cell, {literal(unit)}) THEN {dressed} END"
        return Spelling(Kind.NUMBER, value, f"{words} in {unit!r}", option)
    is_standard = "isfinite(try_cast(cell AS DOUBLE))" if mark == "." else "false"
    typed = f"CASE WHEN suffix(cell, '{TYPED}') THEN try_cast(rtrim(cell, '{TYPED}') AS DOUBLE) END"
    value = f"coalesce({plain}, {typed}, {dressed})"
    return Spelling(Kind.NUMBER, value, words, option, is_standard)


# Dates. DuckDB's own cast is guarded: it takes 01/02/03 for the year 1, and ignores a final PM.

_ISO = r"\d{4}-\d\d?-\d\d?([T ]\d\d?:\d\d(:\d\d(\.\d+)?)?)?"
_ZONE = r" ?(Z|UTC|GMT|[-+]\d\d(:?\d\d)?)"
_ZONE_ATTACHED = _replace("cell", r" *(?:Z|UTC|GMT) *$| +([-+])", r"\1")
_WITH_SECONDS = _replace(_ZONE_ATTACHED, r"([T ]\d+:\d+)([-+])", r"\1:00\2")  # DuckDB needs them
_LONG_YEAR = r"\d{4}"
_SHORT_YEAR = r"[0-47-9]\d|69"  # 50 to 68 would be read as this century, and may well be the last
_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_WITH_SLASHES = _replace(_TRIMMED, r"^(\w+)[-/. ]+(\w+)[-/., ]+(\d+)(?:$|[T, ]+)", r"\1/\2/\3 ")
_ORDERS = {
    "dmy": ("day first", "%d/%m/{}", "%d/%b/{}", "%d/%B/{}"),
    "mdy": ("month first", "%m/%d/{}", "%b/%d/{}", "%B/%d/{}"),
    "ymd": ("year first", "{}/%m/%d"),
}

ISO_WORDS = "a date such as 2024-01-31"
_ISO_DATE = Spelling(
    Kind.DATE,
    _if_it_matches("cell", rf" *{_ISO} *", "try_cast(cell AS TIMESTAMP)"),
    ISO_WORDS,
    is_standard=_FILLED,
)
_ZONED_DATE = Spelling(
    Kind.DATE,
    _if_it_matches(
        "cell",
        rf" *{_ISO}{_ZONE} *",
        f"try_cast({_WITH_SECONDS} AS TIMESTAMPTZ)::TIMESTAMP",
    ),
    "a date with a time zone, such as 2024-01-31T14:30+01:00",
    has_zone=True,
    is_standard=_FILLED,
)


def _parsed(text: str, formats: Sequence[str]) -> str:
    return f"try_strptime({text}, [{', '.join(map(literal, formats))}])::TIMESTAMP"


COMPACT_DATE = Spelling(
    Kind.DATE,
    _if_it_matches("cell", r" *(1[89]|2[01])\d{6} *", _parsed("cell", ["%Y%m%d"])),
    "a date such as 20240131",
)
_MONTH = Spelling(
    Kind.DATE,
    _if_it_matches(
        _TRIMMED,
        r"[12]\d{3}[-/]\w+|\w+[-/ ][12]\d{3}",
        _parsed(f"translate({_TRIMMED}, '/ ', '--')", ["%Y-%m", "%m-%Y", "%b-%Y", "%B-%Y"]),
    ),
    "a month such as 2024-01",
)


def to_the_nanosecond(date: Spelling) -> Spelling:
    """For dates that write so many digits, since nanoseconds span just six centuries."""
    whole = applied(date.value, _replace("cell", r"(:\d\d\.\d{6})\d+", r"\1"))
    rest = r"rpad(regexp_extract(cell, ':\d\d\.\d{6}(\d+)', 1), 3, '0')::INTEGER"
    return date._replace(value=f"try(make_timestamp_ns(epoch_ns({whole}) + {rest}))")


def _ordered_date(order: str, example: str) -> Spelling:
    words, *days = _ORDERS[order]
    formats = [day.format(year) + time for time in _TIMES for day in days for year in ("%y", "%Y")]

    def guarded(year: str, value: str) -> str:
        guard = rf"\W*({year})\W.*" if order == "ymd" else rf"\W*\w+\W+\w+\W+({year})(\D.*)?"
        return _if_it_matches("cell", guard, value)

    value = guarded(f"{_LONG_YEAR}|{_SHORT_YEAR}", _parsed(f"rtrim({_WITH_SLASHES})", formats))
    if exact := _exact_format(example, formats):  # many times quicker than trying them all
        year = _LONG_YEAR if "%Y" in exact else _SHORT_YEAR
        value = f"coalesce({guarded(year, _parsed('cell', [exact]))}, {value})"
    return Spelling(Kind.DATE, value, f"a date written {words}", f"--date-order {order}")


def _exact_format(example: str, formats: Sequence[str]) -> str | None:
    first, second, *_ = [*re.findall(r"\W+", example), "/", "/"]
    for general in formats:
        exact = general.replace("/", "{}").format(first, second)
        with suppress(ValueError, re.error):
            datetime.strptime(example, exact)
            return exact
    return None


def dates(order: str | None, example: str) -> list[Spelling]:
    ordered = [_ordered_date(one, example) for one in ([order] if order else _ORDERS)]
    return [_ISO_DATE, _ZONED_DATE, _MONTH, *ordered]


def formatted_date(pattern: str, checked: bool = True) -> Spelling:
    """Unchecked, %Y takes 24 for the year 24, and %Z takes BST for Bangladesh."""
    date = _parsed("cell", [pattern.replace("%n", "%f")])
    value, words = _if_it_matches("cell", r".*\d.*", date), f"a date of the form {pattern}"
    if checked and "%Y" in pattern:
        value = f"CASE WHEN contains(cell, lpad(year({date})::VARCHAR, 4, '0')) THEN {value} END"
        words += "; %Y is four digits, and %y is two"
    if checked and "%Z" in pattern:
        value = _if_it_matches("cell", r".*(UTC|GMT|[A-Za-z]/[A-Za-z]).*", value)
        words += "; %Z is UTC, GMT or a name such as Europe/London"
    return Spelling(Kind.DATE, value, words, has_zone="%z" in pattern.lower())


def joined_date(parts: Sequence[str]) -> str:
    """The text of an ISO date, from SQL for its year, its month and so on."""
    texts = [_replace(f"trim({part}::VARCHAR)", r"^(\d+)\.0*$", r"\1") for part in parts]
    if len(texts) > 1:
        texts[1] = f"coalesce(month({_parsed(texts[1], ['%b', '%B'])})::VARCHAR, {texts[1]})"
    texts = [_replace(text, r"^(\d(\.\d+)?)$", r"0\1") for text in texts]
    texts += ["''", "'01'", "'01'", "'00'", "'00'"][len(parts) : 5 if len(parts) > 3 else 3]
    joined = " || ".join(f"'{mark}' || {t}" for mark, t in zip(("", *"-- ::"), texts, strict=False))
    is_gap = " OR ".join(applied(f"NOT ({_FILLED})", f"{part}::VARCHAR") for part in parts)
    return f"(CASE WHEN NOT ({is_gap}) THEN {joined} END)"


def of_type(sql_type: str) -> Spelling | None:
    """The spelling of a column that is not text, if it holds numbers or times."""
    if re.fullmatch(r"U?\w*INT(EGER)?|DOUBLE|FLOAT|BOOLEAN|DECIMAL\(.*\)", sql_type):
        return Spelling(Kind.NUMBER, "cell::DOUBLE", "a number")
    if re.fullmatch(r"DATE|TIMESTAMP[\w ]*", sql_type):
        value = "cell::TIMESTAMP_NS" if "_NS" in sql_type else "cell::TIMESTAMP"
        return Spelling(Kind.DATE, value, "a date", has_zone="Z" in sql_type)
    if re.fullmatch(r"TIME[\w ]*", sql_type):
        return Spelling(Kind.DURATION, "to_microseconds(epoch_us(cell))", "a time of day")
    return Spelling(Kind.DURATION, "cell", "a duration") if sql_type == "INTERVAL" else None


def applied(sql: str, cell: str) -> str:
    """SQL over ``cell`` as SQL over something else. Quoted text is left alone."""
    return re.sub(r"('[^']*')|\bcell\b", lambda found: found[1] or cell, sql)
