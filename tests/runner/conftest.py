import pytest


@pytest.fixture(autouse=True)
def _release_blocked_programs(tmp_path):
    """A failed test must leave no program waiting."""
    yield
    (tmp_path / "open").touch()
