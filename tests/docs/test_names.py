import re
from pathlib import Path

import numpy as np

PAGE = (Path(__file__).parents[2] / "docs/names.md").read_text()


def sales(seed, slope, day):
    random = np.random.default_rng(seed)
    store, price = random.integers(1, 9, 500), random.normal(size=500)
    amount = 10 * (store * 5 % 7) + slope * price + random.normal(size=500)
    rows = zip(store, price, amount, strict=True)
    return "day,store,price,amount\n" + "".join(f"{day},{s},{p:.4f},{a:.2f}\n" for s, p, a in rows)


def test_the_recipe_promotes_a_better_version(run_blocks, live_server, upload, train, tmp_path):
    dataset = upload(sales(0, 1, "25/03/2024"), column_type="store:category")
    train(dataset=dataset, target="amount", name="sales")
    (tmp_path / "newer.csv").write_text(sales(1, 4, "01/04/2024"))
    (output,) = run_blocks(re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL), live_server)
    verdict, live_version = output.splitlines()
    assert verdict.startswith("Version 2 is better than version 1. On 100 rows")
    assert live_version == "2"
