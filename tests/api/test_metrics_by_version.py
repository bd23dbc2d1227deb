"""Rows by version and by label, in a bounded number of series."""

from prometheus_client.parser import text_string_to_metric_families

from tests.support.app import serving
from tests.support.http import REGIONS, ok


def counts(http, metric, label):
    families = text_string_to_metric_families(http.get("/metrics").text)
    samples = (each for family in families for each in family.samples if each.name == metric)
    return {each.labels[label]: each.value for each in samples}


def test_rows_are_counted_by_version_and_label_until_the_model_is_deleted(tmp_path):
    with serving(tmp_path) as http:
        for rows in [[6, 5], [6, 5], [3, 4]], [[6, 5]]:
            http.put("/models/m", json=REGIONS).raise_for_status()
            ok(http.post("/models/m/classify", json={"samples": rows}))
        assert counts(http, "decisor_version_rows_total", "version") == {"1": 3, "2": 1}
        assert counts(http, "decisor_label_rows_total", "label") == {"W2": 3}
        http.delete("/models/m").raise_for_status()
        assert 'model="m"' not in http.get("/metrics").text


def test_old_versions_and_further_labels_get_no_series(tmp_path):
    rows = [[number] for number in range(80)]
    labels = [f'class "{number}"\n' for number in range(80)]
    with serving(tmp_path) as http:
        for version in range(1, 15):
            model = {"kind": "knn", "k": 1, "samples": rows, "labels": labels}
            http.put("/models/m", json=model).raise_for_status()
            ok(http.post("/models/m/classify", json={"samples": rows}))
            if version == 2:
                ok(http.put("/models/m/aliases/kept", json={"version": 2}))
        versions = counts(http, "decisor_version_rows_total", "version")
        assert sorted(map(int, versions)) == [2, *range(4, 15)]  # 14 is live
        by_label = counts(http, "decisor_label_rows_total", "label")
        assert (len(by_label), by_label["_other"], by_label[labels[0]]) == (51, 30 * 14, 14)
