"""Following a fit's progress from the client."""

import httpx
import pytest

from decisor.client import Client
from decisor.errors import InvalidError, UnavailableError

SAMPLES, LABELS = [[n % 7, n % 2 * 3] for n in range(20)], ["a", "b\u2028"] * 10


def test_each_step_is_passed_on_and_the_answer_is_the_usual_one(either, request):
    steps, name = [], f"progress-{request.node.callspec.id}"
    fitted = either.fit(name, SAMPLES, LABELS, method="lda", folds=2, progress=steps.append)
    assert (steps[0], steps[-1]) == ("Fitting lda on 20 rows", "Cross-validating: fold 2 of 2")
    assert (fitted["classes"], fitted["version"], bool(fitted["etag"])) == (LABELS[:2], 1, True)


@pytest.mark.parametrize("options", [{"folds": 1}, {"method": "multinomial"}])
def test_errors_before_and_during_the_fit_are_raised(either, options):
    with pytest.raises(InvalidError):
        either.fit("refused", [[-1], [1]] * 10, LABELS, progress=print, **options)


def test_a_stream_that_is_cut_short_is_an_error_and_is_not_sent_again():
    requests = []

    def answer(request):
        requests.append(request)
        headers = {"content-type": "application/x-ndjson"}
        return httpx.Response(200, headers=headers, content=b'{"progress":"Fitting"}\n{"sta')

    client = Client("http://127.0.0.1:1", transport=httpx.MockTransport(answer))
    with pytest.raises(UnavailableError, match="may have been stored"):
        client.fit("cut", SAMPLES, LABELS, progress=print)
    assert len(requests) == 1
