"""A transaction's changes are atomic, in a file and in memory."""

import pytest
from campaigns import (
    compute_sphere,
    convert_to_params,
    create_unit_cube,
    evaluate_suggestions,
    load_planner,
    sample_sphere_runs,
)

import bo_planner as bp
from bo_planner.storage.database import Database


@pytest.fixture(params=[None, "c.db"])
def path(request, tmp_path):
    return request.param and tmp_path / request.param


def test_exception_rolls_back_every_type_of_change(path):
    planner, reference = (
        load_planner(*sample_sphere_runs(0, 12), path=planner_path) for planner_path in (path, None)
    )
    pending_run, _ = planner.ask(), reference.ask()
    with pytest.raises(KeyboardInterrupt), planner.transaction():
        planner.tell(pending_run, 1.5, {"seconds": 3.0})
        planner.correct(2, 7.0)
        planner.reject(3)
        planner.add(convert_to_params([0.5, 0.5]), 1.0, {"residual": 1.0})
        planner.fail(planner.ask_batch(2)[0])
        assert len(planner.runs) == 16
        raise KeyboardInterrupt
    assert planner.to_dataframe().equals(reference.to_dataframe())
    assert len(planner.history()) == 13
    assert evaluate_suggestions(planner, compute_sphere, 2) == evaluate_suggestions(
        reference, compute_sphere, 2
    )
    if path:
        assert bp.Planner(create_unit_cube(), path=path).records == reference.records


def test_inner_rollback_is_local_and_outer_rollback_includes_inner_changes(path):
    planner = bp.Planner(create_unit_cube(), path=path)
    with planner.transaction():
        planner.add(convert_to_params([0, 0]), 1.0)
        with pytest.raises(ValueError), planner.transaction():
            planner.add(convert_to_params([0, 1]), 2.0)
            planner.tell(0, 3.0)
        planner.add(convert_to_params([1, 0]), 4.0)
    with pytest.raises(ZeroDivisionError), planner.transaction():
        with planner.transaction():
            planner.add(convert_to_params([1, 1]), 5.0)
        raise ZeroDivisionError
    for view in (planner, bp.Planner(create_unit_cube(), path=path)) if path else (planner,):
        assert [run.value for run in view.runs] == [1.0, 4.0]


def test_uncommitted_changes_are_invisible_to_other_planners(tmp_path):
    writer, reader = (bp.Planner(create_unit_cube(), path=tmp_path / "c.db") for _ in range(2))
    with writer.transaction():
        writer.ask_batch(3)
        assert reader.runs == []
    assert reader.runs == writer.runs != []


def test_interrupt_after_commit_neither_loses_nor_duplicates_the_run(tmp_path, monkeypatch):
    planner, execute_sql = bp.Planner(create_unit_cube(), path=tmp_path / "c.db"), Database.execute_sql

    def interrupt_after_commit(database, statement, values=()):
        rows = execute_sql(database, statement, values)
        if statement == "COMMIT":
            raise KeyboardInterrupt
        return rows

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Database, "execute_sql", interrupt_after_commit)
        planner.add(convert_to_params([0, 0]), 1.0)
    planner.add(convert_to_params([1, 1]), 2.0)
    assert [change.record.outcomes["value"] for change in planner.history()] == [1.0, 2.0]
