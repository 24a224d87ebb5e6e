import pytest

from bo_planner.blas import limit_blas_threads


@pytest.fixture(autouse=True)
def use_single_blas_thread():
    """These tests bypass the public methods that set the limit. Threads are slow on small matrices."""
    with limit_blas_threads():
        yield
