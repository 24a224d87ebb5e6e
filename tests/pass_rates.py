"""Pass rates over seeds, for tests whose outcome depends on a random campaign."""

import functools
import inspect


def require_pass_rate(min_pass_count, *, seed_count):
    """Call a test with each `seed` in `range(seed_count)`, and require `min_pass_count` passes.

    Only `AssertionError` counts against the rate. Any other exception fails the test immediately.
    A test that also asserts an invariant must set `min_pass_count` to `seed_count`.
    """

    def decorate_test(test):
        @functools.wraps(test)
        def run_seeds(**arguments):
            errors = {}
            for seed in range(seed_count):
                try:
                    test(seed=seed, **arguments)
                except AssertionError as error:
                    error.add_note(f"seed={seed}")
                    errors[seed] = error
            pass_count = seed_count - len(errors)
            if pass_count < min_pass_count:
                raise ExceptionGroup(
                    f"{pass_count} of {seed_count} seeds passed, below min_pass_count={min_pass_count}. "
                    f"Failing seeds: {list(errors)}",
                    list(errors.values()),
                )

        # pytest would resolve a visible `seed` parameter as a fixture.
        parameters = dict(inspect.signature(test).parameters)
        del parameters["seed"]
        run_seeds.__signature__ = inspect.Signature(list(parameters.values()))
        return run_seeds

    return decorate_test
