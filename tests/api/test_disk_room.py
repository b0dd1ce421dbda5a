import gzip
from types import SimpleNamespace

import pytest

from glmserve.settings import GIB, MIB

CSV = b"a,b\n" + b"1.5,2.5\n" * 300_000


@pytest.mark.parametrize(
    ("body", "free", "answer"),
    [
        (CSV, GIB + MIB, (503, "disk_full")),
        (iter([CSV]), GIB + MIB // 2, (503, "disk_full")),
        (gzip.compress(CSV), GIB + 1_000, (503, "disk_full")),
        (CSV, 2 * GIB, (201, None)),
        (CSV[:804], GIB // 2, (201, None)),
    ],
    ids=["declared", "chunked", "gzipped", "roomy", "small"],
)
def test_a_large_file_leaves_room_on_the_disk(make_client, monkeypatch, body, free, answer):
    client = make_client(worker=False)
    usage = SimpleNamespace(total=100 * GIB, free=free)
    monkeypatch.setattr("glmserve.disk.shutil", SimpleNamespace(disk_usage=lambda folder: usage))
    monkeypatch.setattr("glmserve.disk._ALWAYS_ALLOWED", MIB)
    found = client.post("/api/v1/datasets", content=body)
    assert (found.status_code, found.json().get("code")) == answer
