import numpy as np
import pytest

from humaneval_steer.stats.arrays import firsts, pair_keys, recode


@pytest.mark.parametrize("top", [1, 5, 300, 10**6])
def test_codes_are_numpys(top):
    rng = np.random.default_rng(top)
    a, b = rng.integers(0, top, (2, 500))
    for keys in (a, a - 3, pair_keys(a, b), pair_keys(a % 3, b), a / 2, a[:0]):
        _, first, codes = np.unique(keys, return_index=True, return_inverse=True)
        assert recode(keys).tolist() == codes.tolist()
        assert firsts(codes).tolist() == first.tolist()
