"""`bo-planner suggest`: suggest runs from a sheet of results."""

import math
from decimal import Decimal
from typing import Annotated, Any

import typer

from bo_planner.cli.printing import JsonFlag, Printer
from bo_planner.cli.sheet_options import SheetOptions, expand_sheet_options
from bo_planner.errors import NoUsableRun, SpaceExhausted
lazy from bo_planner.cli.sheet_notes import format_row_counts, format_values, print_layout
lazy from bo_planner.history.display import format_value
lazy from bo_planner.sheet_screening.screening import SheetScreening, Suggestion

Ranges = Annotated[
    list[str] | None,
    typer.Option(
        "--range",
        metavar="COL=LOW:HIGH",
        help="Search here, not in the column's own range. Also COL=VALUE, and COL=A,B,C for labels.",
    ),
]
Steps = Annotated[
    list[str] | None, typer.Option("--step", metavar="COL=STEP", help="Keep a column on a grid.")
]


@expand_sheet_options
def suggest(
    options: SheetOptions,
    count: Annotated[int, typer.Option("-n", metavar="N", min=1, help="How many runs.")] = 4,
    ranges: Ranges = None,
    steps: Steps = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Another seed plans other runs.")] = 0,
    as_json: JsonFlag = False,
) -> None:
    """Propose the next runs from a sheet of those made so far."""
    if options.goal is None:
        raise ValueError(f"The direction of {options.target!r} is unknown. Add --maximize or --minimize.")
    screening = options.screen_table(ranges=ranges or (), steps=steps or (), seed=seed)
    try:
        suggestions = screening.suggest_runs(count)
    except SpaceExhausted:
        source = screening.dataset.sheet.source
        raise ValueError(
            f"{source} has a row for every setting. Widen a --range, or give a finer --step."
        ) from None
    printer = Printer(as_json)
    print_layout(printer, screening, bool(options.inputs))
    printer.print_note("\n".join(_format_summary(screening)))
    if len(suggestions) < count:
        printer.print_note(
            f"Only {len(suggestions)} of the {count} runs are left to suggest in these ranges."
        )
    printer.print_note()
    if as_json:
        printer.print_result(list(map(_serialize_suggestion, suggestions)))
    else:
        printer.print_table([*screening.inputs, "expected", ""], map(_format_suggestion, suggestions))


def _format_summary(screening: SheetScreening) -> list[str]:
    lines = [format_row_counts(screening)]
    if flagged := [row.row for row in screening.flagged_rows]:
        lines.append(f"Rows set aside: {format_values(flagged)}. `bo-planner screen` says why.")
    for row in screening.dataset.row_numbers:
        lines += [f"Row {row}: {warning}" for warning in screening.dataset.list_warnings(row)]
    try:
        best = screening.find_best_row()
    except NoUsableRun:
        return [*lines, "No row within these ranges has a usable result yet."]
    lines.append(f"Best so far: row {best.row}, with {format_value(best.value)}.")
    if (observed := screening.find_best_observed_row()).row != best.row:
        lines.append(
            f"Row {observed.row} reads {format_value(observed.value)}, "
            "but repeats show that its lead is within the noise."
        )
    if unconfirmed := [
        f"row {row.row} ({format_value(row.value)})" for row in screening.find_unconfirmed_rows()
    ]:
        lines.append(f"Better but still unconfirmed: {format_values(unconfirmed)}.")
    return lines


def _serialize_suggestion(suggestion: Suggestion) -> dict[str, Any]:
    serialized = dict(suggestion.params)
    for name in ("estimate", "std", "repeat_of"):
        key = name
        while key in serialized:  # an input keeps its name
            key += "_"
        serialized[key] = getattr(suggestion, name)
    return serialized


def _format_suggestion(suggestion: Suggestion) -> list[object]:
    mean, std = suggestion.estimate, suggestion.std
    return [
        *map(_preserve_digits, suggestion.params.values()),
        "" if mean is None or std is None else _format_estimate(mean, std),
        "" if suggestion.repeat_of is None else f"repeats row {suggestion.repeat_of}",
    ]


def _preserve_digits(value: object) -> object:
    """Users copy parameter values from the table, so it must not round them."""
    return Decimal(repr(value).removesuffix(".0")) if isinstance(value, float) else value


def _format_estimate(mean: float, std: float) -> str:
    if not 0 < std < math.inf:
        return format_value(mean)
    digits = 1 - math.floor(math.log10(std))
    return f"{round(mean, digits):.12g} ± {round(std, digits):.12g}"
