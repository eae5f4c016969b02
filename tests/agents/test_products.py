import numpy as np
import pytest

from oel_envs.agents.fast.products import product


@pytest.mark.parametrize(("rows", "depth", "columns"), [(1, 1, 1), (13, 7, 16), (23, 40, 48), (8, 3, 70), (5, 6, 7)])
def test_a_product_equals_numpys_for_any_widths_and_strides(rows, depth, columns):
    rng = np.random.default_rng(0)
    left, right = rng.random((rows, depth), np.float32), rng.random((depth, columns), np.float32)
    rights = right, np.asfortranarray(right), np.asfortranarray(right.repeat(2, 1))[:, ::2], right.repeat(2, 1)[:, ::2]
    for factors in ((np.asfortranarray(left), right), *((left, one) for one in rights)):
        product(*factors, out := np.full((rows, columns), np.nan, np.float32))
        np.testing.assert_allclose(out, left @ right, rtol=1e-5)


def test_a_product_of_shapes_that_do_not_fit_is_refused():
    with pytest.raises(ValueError, match="do not fit"):
        product(*np.zeros((3, 2, 3), np.float32))
