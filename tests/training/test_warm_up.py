import json
import subprocess
import sys

SCRIPT = """
import json
from glmserve.glm.kernels.compiler import _kernels
from glmserve.training.warm_up import warm_up

warm_up()
print(json.dumps({".".join(name): len(one.overloads) for name, one in _kernels.items()}))
"""


def test_the_warm_up_reaches_every_kernel_and_part():
    """In a new process, where no other test has called any."""
    versions = json.loads(subprocess.check_output([sys.executable, "-c", SCRIPT]))
    unreached = {name.split(".")[-1] for name, count in versions.items() if not count}
    assert unreached <= {"lines_of_runs", "new_terms"}, "These are cached inside their callers."
    assert versions["glmserve.glm.kernels.rows.dense_moments"] == 2, "One for each precision."
