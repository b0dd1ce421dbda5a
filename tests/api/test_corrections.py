"""Reading a file again changes what was asked for, and says what that was."""

import re
import shutil

import pytest

from tests.operations.keep_data import KEPT


def reread(client, dataset, **options):
    answer = client.post(f"/api/v1/datasets/{dataset}/reread", json=options)
    assert answer.status_code == 201, answer.text
    return answer.json()


@pytest.mark.parametrize(
    ("first", "other", "type"),
    [
        (['"0,756"', "none found", "traces", '"1,5"'], ["1.234"] * 4, "number"),
        (['"0,756"', '"2,25"', '"3,125"', '"1,5"'], ['"1,234"'] * 4, "category"),
        ([f"{day}/01/2024" for day in (13, 14, 20, 2)], ["01/02/2024"] * 4, "text"),
    ],
)
def test_a_columns_type_changes_no_other_column(client, upload, first, other, type):
    rows = (f"{a},{b}\n" for a, b in zip(first, other, strict=True))
    dataset = reread(client, upload("a,b\n" + "".join(rows)), column_type=[f"a:{type}"])
    (change,) = dataset["correction"]["changes"]
    assert change.startswith(f"'a' is a {type} in place of")


def test_a_correction_tells_what_it_changed(client, upload):
    first = upload("day,kind,n\n01/02/2024,x,-9\n03/03/2024,y,2\n", date_order="dmy")
    second = reread(client, first, date_order="mdy", missing_token=["x", "-9"])
    assert second["reading"]["options"] == {"date_order": "mdy", "missing_token": ["x", "-9"]}
    assert second["correction"] == {
        "of": first,
        "number": 1,
        "changes": [
            "'day' has another value in 1 row.",
            "'kind' has 1 more missing value.",
            "'n' has 1 more missing value.",
        ],
    }
    third = reread(client, second["id"], **second["reading"]["options"])
    assert third["correction"] == {"of": second["id"], "number": 2, "changes": []}
    assert third["warnings"][0]["code"] == "nothing_changed"


def test_an_upload_to_the_first_release_starts_from_its_decisions(make_client, tmp_path):
    client = make_client(data_dir=shutil.copytree(KEPT / "0.1.0/data", tmp_path / "data"))
    dataset = client.get("/api/v1/datasets").json()["items"][0]
    page = client.get(f"/datasets/{dataset['id']}").text
    assert re.search(f'data-path="encoding"[^>]* value="{dataset["reading"]["encoding"]}"', page)
