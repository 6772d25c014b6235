"""Rows that come as JSON follow the rules of a file's."""

import numpy as np
import pytest

from dethrone_client import DethroneError
from tests.support.grouped import lucky


def compare(client, dataset, gains, rows=None):
    own = {"rows": rows} if rows else {}
    old = {"name": "old", "predictions": np.full(len(gains), 30.5), **own}
    new = {"name": "new", "predictions": 30.5 - gains, **own}
    dataset = {"y": np.full(len(gains), 0.5), **dataset}
    return client.compare(dataset=dataset, champion=old, challengers=[new])["verdicts"][0]


def test_a_store_that_lost_its_zero_is_not_left_out(client):
    observed, predicted = (
        {"time": np.repeat(range(20), 2), "keys": {"store": ["11", store] * 20}}
        for store in ("06", "6")
    )
    with pytest.raises(DethroneError) as caught:
        compare(client, observed, lucky(range(40), 6), predicted)
    assert caught.value.code == "failed_join"


@pytest.mark.parametrize("field", ["keys", "covariates"])
@pytest.mark.parametrize(("shift", "status"), [(6, "passes"), (0.3, "tie")])
def test_a_customer_describes_the_rows(client, field, shift, status):
    owner = np.random.default_rng(0).permutation(np.arange(500) % 60)
    verdict = compare(client, {field: {"customer": owner}}, lucky(owner, shift))
    assert (verdict["status"], verdict["evidence"]["paired"]["steps"]) == (status, 60)


def test_a_few_repeats_of_a_key_are_still_a_fault(client):
    with pytest.raises(DethroneError) as caught:
        compare(client, {"keys": {"order": [*range(39), 0]}}, lucky(range(40), 6))
    assert caught.value.code == "duplicate_key"
