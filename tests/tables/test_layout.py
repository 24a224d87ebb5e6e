"""Inference of input columns and their ranges."""

import numpy as np
import pytest

from bo_planner import Choice, Float, Int
from bo_planner.tables.layout import infer_layout
from bo_planner.tables.mixtures import find_mixtures

ROW_COUNT = 24


def generate_columns(seed=0):
    rng = np.random.default_rng(seed)
    a, b = rng.random((2, ROW_COUNT)).round(3)
    return {"a": a, "b": b, "y": ((a - 0.4) ** 2 + (b - 0.5) ** 2 + rng.normal(0, 0.005, ROW_COUNT)).round(4)}


RANDOM_VALUES = np.random.default_rng(9).random(ROW_COUNT).round(2)
SHUFFLED = np.random.default_rng(9).permutation(ROW_COUNT)


@pytest.mark.parametrize(
    ("name", "cells", "expected_reason"),
    [
        ("Run No.", SHUFFLED * 3, "an index"),
        ("sampleID", SHUFFLED * 7, "an index"),
        ("k", range(1, ROW_COUNT + 1), "an index"),
        ("k", SHUFFLED + 101, "an index"),
        ("Iteration", SHUFFLED // 6, "an index"),
        ("実験番号", SHUFFLED * 2, "an index"),
        ("", RANDOM_VALUES, "no name"),
        ("when", [f"{1 + n // 6}.03.2024" for n in range(ROW_COUNT)], "dates"),
        ("when", [f"{1 + n // 6} Mar 2024" for n in range(ROW_COUNT)], "dates"),
        ("Date", 45_000 + SHUFFLED // 4, "dates"),
        ("Comments", ["ok", "cloudy"] * (ROW_COUNT // 2), "notes"),
        ("who", [f"S-{n}" for n in range(ROW_COUNT)], "notes or labels"),
        ("misc", ["cloudy", "late"] + [""] * (ROW_COUNT - 2), "mostly blank"),
        ("plate", SHUFFLED // 8, "a batch label"),
        ("pressure", ["1", "1.0"] * (ROW_COUNT // 2), "the same in every row"),
        ("Purity (%)", RANDOM_VALUES, "looks like another result"),
        ("val_loss", RANDOM_VALUES, "looks like another result"),
        ("y2", RANDOM_VALUES, "looks like another result"),
        ("q", generate_columns()["y"] * 3 + 1, "looks like another result"),
    ],
)
def test_non_input_columns_are_excluded_with_reason(build_sheet, name, cells, expected_reason):
    layout = infer_layout(build_sheet({name: cells, **generate_columns()}), ["y"])
    assert list(layout.parameters) == ["a", "b"]
    assert [str(reason).startswith(expected_reason) for reason in layout.exclusion_reasons.values()] == [True]


@pytest.mark.parametrize(
    "name",
    [
        "time",
        "n",
        "batch size",
        "loss_weight",
        "refractive index",
        "path length",
        "number of layers",
        "run time",
    ],
)
def test_settings_with_misleading_names_are_inputs(build_sheet, name):
    assert name in infer_layout(build_sheet({name: RANDOM_VALUES, **generate_columns()}), ["y"]).parameters


def test_only_input_is_not_excluded_as_index(build_sheet):
    layout = infer_layout(build_sheet({"layers": range(1, ROW_COUNT + 1), "y": RANDOM_VALUES}), ["y"])
    assert layout.parameters == {"layers": Int(1, ROW_COUNT)}


@pytest.mark.parametrize("seed", range(10))
def test_input_correlated_with_target_is_kept_with_warning(build_sheet, seed):
    columns = generate_columns(seed)
    layout = infer_layout(build_sheet(columns | {"y": 10 * columns["a"] + columns["b"]}), ["y"])
    assert list(layout.parameters) == ["a", "b"]
    assert str(layout.warnings[0]).startswith("'a' is taken as an input")


@pytest.mark.parametrize("seed", range(10))
def test_second_result_is_excluded_and_its_predictor_is_kept(build_sheet, seed):
    columns = generate_columns(seed)
    y = 10 * columns["a"] + 2 * columns["b"] ** 2
    assert list(infer_layout(build_sheet({"q": y**1.2, **columns, "y": y}), ["y"]).parameters) == ["a", "b"]


def test_unknown_column_after_target_produces_warning(build_sheet):
    assert "'Mw' is taken as an input" in str(
        infer_layout(build_sheet(generate_columns() | {"Mw": RANDOM_VALUES}), ["y"]).warnings[0]
    )


def test_column_blank_with_target_is_result(build_sheet):
    columns = {
        "q": [*RANDOM_VALUES[:-2], "", ""],
        **generate_columns(),
        "y": [*generate_columns()["y"][:-2], "", ""],
    }
    assert "blank where the target is" in str(
        infer_layout(build_sheet(columns), ["y"]).exclusion_reasons["q"]
    )


def test_mostly_blank_rows_do_not_exclude_inputs(build_sheet):
    columns = {name: [*cells[:-2], "", ""] for name, cells in generate_columns().items()} | {
        "gas": ["air", "argon"] * 12
    }
    assert list(infer_layout(build_sheet(columns), ["y"]).parameters) == ["a", "b", "gas"]


def test_named_inputs_bypass_inference(build_sheet):
    sheet = build_sheet({"cost": RANDOM_VALUES, **generate_columns()})
    assert list(infer_layout(sheet, ["y"], ["A", "cost"]).parameters) == ["cost", "a"]
    with pytest.raises(ValueError, match="'y' is named for two uses"):
        infer_layout(sheet, ["y"], ["y"])


def test_parameters_are_inferred_from_cells(build_sheet):
    columns = {
        "layers": [2, "4.0", 8, 4, 2, 3],
        "x": [0.5, 2, -1, 1, "n/a", 1],
        "rate": [1e-5, 1e-4, 1e-3, 1e-2, 0.1, 1e-4],
        "solvent": ["water", "Water", "water.", "THF", "THF", "water"],
        "gas": ["CO", "Co"] * 3,
    }
    assert infer_layout(build_sheet(columns)).parameters == {
        "layers": Int(2, 8),
        "x": Float(-1, 2),
        "rate": Float(1e-5, 0.1, log=True),
        "solvent": Choice(["THF", "water"]),
        "gas": Choice(["CO", "Co"]),
    }


def test_misspelled_label_produces_warning(build_sheet):
    columns = {"solvent": ["water"] * 4 + ["watr"] + ["THF"] * 4, "ligand": ["P1-L3"] * 8 + ["P1-L4"]}
    (warning,) = infer_layout(build_sheet(columns)).warnings
    assert str(warning) == "'watr' in row 6 of 'solvent' counts as a choice of its own. Is it 'water'?"


def test_text_in_numeric_column_raises(build_sheet):
    with pytest.raises(ValueError, match="row 3, column 'a': '4O' is not a number"):
        infer_layout(build_sheet({"a": [30, "4O", 50], "y": [1, 2, 3]}), ["y"])


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize(("total", "digits"), [(1, 2), (100, 0), (100, 1), (250, 6)])
def test_rounded_mixture_is_detected_despite_typo(seed, total, digits):
    rng = np.random.default_rng(seed)
    components = (total * rng.dirichlet([2] * 4, ROW_COUNT)).round(digits)
    components[3, 0] += total / 2
    table = np.column_stack(
        [components[:, :2], rng.uniform(20, 90, ROW_COUNT), rng.random(ROW_COUNT) * 1e-4, components[:, 2:]]
    )
    (mixture,) = find_mixtures(dict(zip("abTecd", table.T.tolist(), strict=True)))
    assert (mixture.names, mixture.total) == (tuple("abcd"), total)


@pytest.mark.parametrize("row_count", [5, 8, 30])
def test_no_mixture_is_found_in_independent_columns(row_count):
    for seed in range(30):
        table = np.random.default_rng(seed).random((6, row_count)) * [[1], [1], [1], [50], [2], [2]]
        table += [[0], [0], [0], [0], [1000], [300]]
        assert find_mixtures(dict(zip("abcdef", table.tolist(), strict=True))) == []
