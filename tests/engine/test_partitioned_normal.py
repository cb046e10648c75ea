import numpy as np
import pytest

from fimlreport.engine.gaussian.conditional import Conditional
from tests import reference


def test_conditional_moments_are_those_of_the_partitioned_normal():
    y = reference.draw(0, 30, 4, 0.4)[0] * [1, 100, 1, 0.01]
    sigma = (0.5 + 0.5 * np.eye(4)) * np.outer([1, 100, 1, 0.01], [1, 100, 1, 0.01])
    conditional = Conditional(y[None], sigma[None])
    for values, completed, spread in zip(y, conditional.completed[0], conditional.covariance_with(1)[0], strict=True):
        seen = ~np.isnan(values)
        regression = sigma[:, seen] @ np.linalg.inv(sigma[np.ix_(seen, seen)])
        assert completed == pytest.approx(regression @ values[seen])
        assert spread == pytest.approx((sigma - regression @ sigma[seen])[1], abs=1e-8)
