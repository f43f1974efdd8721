"""The promise of docs/numerics.md, against exact arithmetic."""

from collections import Counter

import pytest
from promise import DTYPES, KINDS, survey

SYSTEMS = 60  # of each kind


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_result_is_flagged_or_as_accurate_as_promised(dtype):
    counts = {kind: survey(kind, dtype, SYSTEMS) for kind in KINDS}
    total = sum(counts.values(), Counter())
    for operation in ("solve", "inverse", "logdet"):
        assert total[operation, "wrong"] <= 1
        assert total[operation, "far wrong"] == 0
        assert counts["low rank"][operation, "singular"] == SYSTEMS
        # Flagging everything would keep the promise too. Only an extreme system's result may overflow.
        assert [kind for kind in KINDS if counts[kind][operation, "flagged"]] in ([], ["extreme"])
        assert counts["extreme"][operation, "right"] > SYSTEMS / 2
