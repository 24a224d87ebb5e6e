"""The BLAS thread limit, in a new process, because the limit is global."""

import subprocess
import sys

SCRIPT = """
import threading, time
from threadpoolctl import ThreadpoolController
from bo_planner.blas import limit_blas_threads

controller = ThreadpoolController().select(user_api="blas")
get_counts = lambda: {library["num_threads"] for library in controller.info()}

def run_in_thread(function):
    thread = threading.Thread(target=function)
    thread.start()
    return thread

run_in_thread(lambda: controller.limit(limits=2)).join()
counts_inside = set()

@limit_blas_threads()
def overlap():
    time.sleep(0.05)
    with limit_blas_threads():
        counts_inside.update(get_counts())

with limit_blas_threads():  # the first thread to enter is the first to exit, and stays alive
    other = run_in_thread(overlap)
    time.sleep(0.02)
other.join()
print(counts_inside, get_counts())
"""


def test_overlapping_threads_are_limited_and_restore_the_thread_count():
    output = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True)
    assert output.stdout == "{1} {2}\n"
