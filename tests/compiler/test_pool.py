import os

import pytest

from pglc.errors import PglcError
from pglc.support.pool import process_pool


@pytest.mark.parametrize("jobs", [1, 2])
def test_results_come_in_order(jobs):
    with process_pool(jobs) as mapped:
        assert list(mapped(pow, range(5), [2] * 5)) == [0, 1, 4, 9, 16]


def test_a_worker_that_dies_is_an_error_and_no_hang():
    with pytest.raises(PglcError, match="a worker process died"), process_pool(2) as mapped:
        list(mapped(os._exit, [1]))
