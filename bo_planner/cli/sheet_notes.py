"""Print how `screen` and `suggest` interpreted a sheet."""

from collections import defaultdict
from collections.abc import Sequence

from bo_planner.cli.printing import Printer
from bo_planner.cli.syntax import format_message
from bo_planner.history import display
from bo_planner.sheet_screening.screening import SheetScreening
from bo_planner.space import Choice, Int, Parameter

_MAX_LISTED_ITEMS = 12


def format_values(items: Sequence[object]) -> str:
    return display.format_list([*map(display.format_value, items)], _MAX_LISTED_ITEMS)


def print_layout(printer: Printer, screening: SheetScreening, has_explicit_inputs: bool) -> None:
    dataset = screening.dataset
    sheet, space = dataset.sheet, dataset.space
    row_range = f"{sheet.source}: rows {sheet.rows[0]} to {sheet.rows[-1]}."
    printer.print_note(" ".join([row_range, *map(format_message, screening.notes)]))
    roles = [(dataset.target.name, "target", screening.goal or "")]
    roles += [
        (
            name,
            "input",
            f"held at {display.format_value(space.fixed[name])}"
            if name in space.fixed
            else _format_range(parameter),
        )
        for name, parameter in space.parameters.items()
    ]
    roles += [(column.name, "diagnostic", "") for column in dataset.diagnostics]
    roles += [(dataset.batch.name, "batch", "")] if dataset.batch else []
    printer.print_note()
    printer.print_table(["column", "use", "range"], roles)
    printer.print_note()
    names_by_reason = defaultdict(list)
    for name, reason in screening.unused_columns.items():
        names_by_reason[format_message(reason)].append(repr(name))
    notes = [f"Left out {format_values(names)}: {reason}." for reason, names in names_by_reason.items()]
    if notes and not has_explicit_inputs:
        notes.append("To choose the inputs yourself, name each with --input.")
    notes += [f"A mixture: {mixture}." for mixture in space.mixtures]
    notes += [f"Warning: {format_message(warning)}" for warning in screening.warnings]
    if notes:
        printer.print_note("\n".join(notes) + "\n")


def _format_range(parameter: Parameter) -> str:
    if isinstance(parameter, Choice):
        return format_values(parameter.choices)
    grid = "" if parameter.step is None else f", in steps of {parameter.step:.12g}"
    grid = ", whole numbers" if isinstance(parameter, Int) else grid
    return f"{parameter.low:.12g} to {parameter.high:.12g}{grid}{', on a log scale' * parameter.log}"


def format_row_counts(screening: SheetScreening) -> str:
    return f"{display.format_count(len(screening.rows), 'row')}: {display.format_counts(screening.counts)}."
