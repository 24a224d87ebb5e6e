"""Cell text: normalization, missing-value markers and formula escaping."""

import math
import re
import unicodedata

Cell = str | float  # only a workbook has float cells; a blank cell is ""
type Row = tuple[int, list[Cell]]  # the 1-based row number, and the cells

_PENDING_PATTERN = re.compile(
    r"|[-‐–—−?]+|tbd|todo|pending|planned|running|not (run|done)( yet)?|未測定|未実施"
)
_MISSING_PATTERN = re.compile(r"#?n[./]? ?[ad]|<na>|nan|null|none|missing|not (measured|available)|なし|欠測")
_FAILURE_PATTERN = re.compile(
    r"fail(ed|ure)?|err(or)?|crash(ed)?|timeout|diverged|[-+]?(inf(inity)?|∞)|#[a-z/0]+[!?]|失敗"
)
# Apostrophes before a formula's first sign are escaped too, so that escaping can be undone.
_FORMULA_PREFIX = re.compile(r"'*\s*[-=+@－＝＋＠]")
_SHORT_WORDS = ("no", "on", "off", "none")
_MAX_NAME_LENGTH = 300
_UNIT_SUFFIX = re.compile(r"(\s*(\([^()]*\)|\[[^\[\]]*\]|%)|\s+/\s*\S+|,\s*\S+)$")


def format_cell(cell: Cell) -> str:
    return cell if isinstance(cell, str) else repr(cell).removesuffix(".0")


def strip_cell_text(text: str) -> str:
    """Strip padding and apply Unicode NFC normalization."""
    return unicodedata.normalize("NFC", text.strip().strip("\0\ufeff\u200b").strip())


def normalize_text(text: str) -> str:
    """Normalize character width and whitespace. Letter case is preserved: Co is not CO."""
    return " ".join(unicodedata.normalize("NFKC", text).split())


def fold_text(text: str) -> str:
    """Normalize letter case, character width and whitespace, and remove a trailing period."""
    return normalize_text(text).casefold().removesuffix(".")


def compute_label_key(text: str) -> str:
    """Return a key shared by variants of a label. It is case-sensitive for symbols and formulas only.

    >>> compute_label_key("Water.") == compute_label_key("ＷＡＴＥＲ")
    True
    >>> compute_label_key("C1CCCCC1") == compute_label_key("c1ccccc1")
    False
    """
    word = fold_text(text)
    # A word has three letters in a row, not counting a chain of atoms, and no bonds or branches.
    is_word = re.search(r"[^\W\d_]{3}", re.sub(r"[cnos]{2,}", "c", word)) and not re.search(r"[=#(\[]", word)
    return word if is_word or word in _SHORT_WORDS else normalize_text(text).removesuffix(".")


def list_name_forms(name: str) -> list[str]:
    """List the case-folded `name`, then its forms with each unit suffix and a comment sign removed.

    >>> list_name_forms("Heating_Rate (set) [°C/min]")
    ['heating rate (set) [°c/min]', 'heating rate (set)', 'heating rate']
    """
    forms = [fold_text(name[:_MAX_NAME_LENGTH].replace("_", " "))]
    while (stripped := _UNIT_SUFFIX.sub("", forms[-1])) not in ("", forms[-1]):
        forms.append(stripped)
    if forms[-1].startswith("#") and (uncommented := forms[-1].lstrip("# ")):
        forms.append(uncommented)  # numpy.savetxt writes "# x,y"
    return forms


def normalize_column_name(name: str) -> str:
    return list_name_forms(name)[-1]


def is_pending_marker(text: str) -> bool:
    """Whether `text` is blank or a pending marker, such as "tbd"."""
    return _PENDING_PATTERN.fullmatch(fold_text(text)) is not None


def is_failure_marker(cell: Cell) -> bool:
    """Whether `cell` is a failure marker, an infinity or a formula error."""
    return isinstance(cell, str) and _FAILURE_PATTERN.fullmatch(fold_text(cell)) is not None


def is_missing(cell: Cell) -> bool:
    """Whether `cell` is blank, or a pending, missing-value or failure marker."""
    return isinstance(cell, str) and any(
        pattern.fullmatch(fold_text(cell))
        for pattern in (_PENDING_PATTERN, _MISSING_PATTERN, _FAILURE_PATTERN)
    )


def is_formula_error(text: str) -> bool:
    """Whether the cell holds an error value, such as #DIV/0! or #N/A."""
    return text.startswith("#") and is_missing(text)


def parse_infinity(text: str) -> float | None:
    match = re.fullmatch(r"([-+]?)(inf(inity)?|∞)", fold_text(text))
    return match and (-math.inf if match[1] == "-" else math.inf)


def escape_formula(text: str) -> str:
    """Prefix an apostrophe if a spreadsheet would evaluate `text` as a formula."""
    return f"'{text}" if _FORMULA_PREFIX.match(text) else text


def unescape_formula(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA_PREFIX.match(text) else text
