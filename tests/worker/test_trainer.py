from contextlib import closing
from multiprocessing import Pipe

import numba
import pytest
from numba.core import event

from glmserve.settings import Settings
from glmserve.worker.children import Child
from glmserve.worker.messages import Word
from glmserve.worker.trainer import Interrupted, YieldToJobs


def test_a_waiting_job_ends_a_warm_up_before_the_next_kernel_and_spoils_nothing():
    first, second = numba.njit(lambda x: x + 1), numba.njit(lambda x: x + 2)
    worker, child = Pipe()
    with worker, child, event.install_listener("numba:compiler_lock", YieldToJobs(child)):
        assert first(1) == 2
        worker.send("a job")
        assert first(2) == 3
        with pytest.raises(Interrupted):
            second(1)
        assert second.signatures == []
    assert second(1) == 3


@pytest.mark.parametrize("folder", ["data", "file/data"])
def test_a_child_that_starts_first_leaves_the_data_folder_to_the_store(tmp_path, folder):
    """The store makes it private, or says in a sentence why it can't be used."""
    (tmp_path / "file").touch()
    with closing(Child().configured(Settings(data_dir=tmp_path / folder))) as child:
        assert child.receive(timeout=120) is Word.READY
    assert [path.name for path in tmp_path.iterdir()] == ["file"]
