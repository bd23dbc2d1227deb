"""How copies of a row and groups of rows share the folds."""

import numpy as np
import pandas as pd
import pytest


@pytest.mark.parametrize(("copies", "folds"), [(2, 3), (200, None)])
def test_only_many_copies_join_the_sites_that_share_them(send, copies, folds):
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"x": random.normal(size=600), "label": random.integers(2, size=600)})
    rows.iloc[1 : 3 * copies : 3] = rows.iloc[: 3 * copies : 3].to_numpy()
    rows.iloc[2 : 3 * copies : 3] = rows.iloc[: 3 * copies : 3].to_numpy()
    table = rows.assign(site=["north", "south", "west"] * 200).to_csv(index=False)
    report = send(f"sites{copies}/fit", table, method="lda", group="site")["report"]
    assert (report and report["folds"]) == folds
