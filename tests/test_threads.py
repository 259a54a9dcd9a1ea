from threading import Barrier

import pytest
import torch

from tsrep.utils.threads import side_by_side


def test_jobs_share_the_threads_and_leave_the_callers(set_threads):
    set_threads(4)
    both_running = Barrier(2, timeout=10)

    def job(number):
        both_running.wait()
        return number, torch.get_num_threads()

    jobs = [lambda number=number: job(number) for number in range(4)]
    assert list(side_by_side(jobs, 2)) == [(0, 2), (1, 2), (2, 2), (3, 2)]
    assert torch.get_num_threads() == 4


def test_a_jobs_error_reaches_the_caller(set_threads):
    set_threads(4)
    with pytest.raises(ZeroDivisionError):
        list(side_by_side([lambda: 1, lambda: 1 / 0], 2))
