from pathlib import Path

from lightgbm import LGBMClassifier

from decisor import Client
from tests.support.tree_data import numbers


def test_a_model_file_is_stored_and_its_curves_are_drawn(decisor, http):
    x, labels = numbers(2)
    estimator = LGBMClassifier(n_estimators=30, num_leaves=2, verbose=-1, n_jobs=1).fit(x, labels)
    estimator.booster_.save_model("model.txt")
    names = ("--classes", "no,yes", "--features", "size,count,price,town")
    assert decisor("models", "put", "stumps", "model.txt", *names).code == 0
    assert http.get("/models/stumps/summary").json()["classes"] == ["no", "yes"]
    drawn = decisor("plot", "stumps", "--curves", "-x", "size").out
    assert (">size<" in drawn, ">price<" in drawn, "yes over no" in drawn) == (True, False, True)
    assert "--hold" in decisor("plot", "stumps", "--curves", "--hold", '{"size": 1}').err

    with Client(str(http.base_url), batch_bytes=1000) as client:
        client.put("stumps", Path("model.txt"), classes=[3, 5])
        expected = [[3, 5][each] for each in estimator.predict(x[:5])]
        assert client.classify("stumps", x[:5]).labels == expected
