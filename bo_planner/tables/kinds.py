"""Detection of metadata columns: indices, dates and notes."""

import re
from collections import Counter
from itertools import pairwise

from bo_planner.messages import Message
from bo_planner.tables.cells import (
    compute_label_key,
    fold_text,
    format_cell,
    is_missing,
    normalize_column_name,
    normalize_text,
)
from bo_planner.tables.column import Column
from bo_planner.tables.numbers import parse_numeric_cell

_INDEX_NOUNS = (
    "run|trial|exp|expt|experiment|sample|entry|row|test|case|job|iteration|iter|round|replicate|rep|repeat"
)
_INDEX_NAME = re.compile(
    rf"(({_INDEX_NOUNS}|std|serial) ?)?(id|no|nr|num|number|#|order|name|label|code)|index of .*|idx|rownames"
    rf"|{_INDEX_NOUNS}|({_INDEX_NOUNS}) index|unnamed: \d+|repeat of"
    r"|番号|(実験|試料|サンプル)(番号|名|no|id)?"
)
_BATCH_NAME = re.compile(r"(batch|plate|lot|block|well|vial)( ?(id|no|nr|number|#|name))?|バッチ|ロット")
_DATE_NAME = re.compile(r"\b(date|datetime|timestamp|datum|fecha)\b|日付|日時|実験日|測定日")
_NOTE_NAME = re.compile(
    r"\b(notes?|comments?|remarks?|observations?|description|memo|operator|author|user"
    r"|initials|status|reason|file|filename|path|url|bemerkung(en)?|kommentar|notiz(en)?"
    r"|commentaires?|remarques?)\b|備考|メモ|コメント|担当"
)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(\d{{4}}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d{{4}}|\d\d?/\d\d?/\d\d"
    rf"|\d\d?[- ]{_MONTH}([- ]\d{{2,4}})?|{_MONTH} \d\d?,? \d{{4}}|(\d+年)?\d\d?月\d\d?日)"
    r"([t ]\d\d?:.*)?|\d\d?:\d\d:\d\d(\.\d+)?"
)
CONSTANT_REASON = Message("constant_column", "the same in every row")
ROW_COUNTER_REASON = Message("row_counter_column", "an index, since it counts the rows")
_MIN_INDEX_ROWS = 5  # rows; 1, 2, 3 may well be settings


def split_name_words(name: str) -> str:
    """
    >>> split_name_words("sampleID"), split_name_words("Run-No. (lab)")
    ('sample id', 'run no')
    """
    return normalize_column_name(re.sub(r"(?<=[a-z])(?=[A-Z])|[-.]", " ", normalize_text(name)))


def find_exclusion_reason(column: Column) -> Message | None:
    """Return why `column` is not an input, or None if it may be one."""
    name = split_name_words(column.name)
    cells = [cell for cell in column.cells.values() if cell != ""]
    texts = [format_cell(cell) for cell in cells if not (column.is_numeric and is_missing(cell))]
    if not texts:
        return Message("empty_column", "empty")
    if _DATE_NAME.search(name) or 2 * sum(bool(_DATE.fullmatch(fold_text(text))) for text in texts) > len(
        texts
    ):
        return Message("date_column", "dates")
    if _NOTE_NAME.search(name) and (not column.is_numeric or _NOTE_NAME.fullmatch(name)):
        return Message("note_column", "notes")
    if _INDEX_NAME.fullmatch(name) or (name == "index" and _is_row_counter(column, min_row_count=1)):
        return Message("index_column", "an index")
    if _BATCH_NAME.fullmatch(name):
        return Message("batch_column", "a batch label; see {argument:batch}")
    if not column.is_named:
        return Message("unnamed_column", "no name")
    for row in column.cells:
        column.get_text(row)  # raises for uncalculated formulas, which would look like a constant
    distinct = {
        min(parsed.value_by_decimal_mark.values())
        if (parsed := parse_numeric_cell(text))
        else compute_label_key(text)
        for text in texts
    }
    if len(distinct) == 1 and len(column.cells) > 1:
        return (
            CONSTANT_REASON
            if len(cells) == len(column.cells)
            else Message("single_value_column", "one value, or blank")
        )
    if 2 * len(cells) < len(column.cells):
        return Message("sparse_column", "mostly blank")
    if column.is_numeric:
        return ROW_COUNTER_REASON if _is_row_counter(column, _MIN_INDEX_ROWS) else None
    if len(texts) >= _MIN_INDEX_ROWS and len(distinct) > 0.8 * len(texts):
        return Message("unique_label_column", "notes or labels, which hardly repeat")
    return None


def _is_row_counter(column: Column, min_row_count: int) -> bool:
    """Whether `column` increments by one per row, or is a permutation of such a sequence."""
    values = [
        min(parsed.value_by_decimal_mark.values())
        for parsed in map(parse_numeric_cell, column.cells.values())
        if parsed
    ]
    if len(values) < min_row_count or not values or not all(value.is_integer() for value in values):
        return False
    if len(values) < 2 * min_row_count and min(values) not in (0, 1):
        return False
    sequence = values if len(values) < 2 * min_row_count else sorted(values)
    steps = Counter(later - earlier for earlier, later in pairwise(sequence))
    return 0 not in steps and steps[1] >= 0.9 * (len(values) - 1)
