import numpy as np
import pytest

from fimlreport.engine.blocks.fit import BlockPoint
from fimlreport.engine.blocks.likelihood import BlockData
from fimlreport.engine.covariance import FactorAnalytic, diagonal_only, unstructured


@pytest.mark.parametrize("reml", [True, False])
@pytest.mark.parametrize("structure", [unstructured(4), diagonal_only(4), FactorAnalytic(4, 1)])
def test_the_derivatives_agree_with_central_differences(structure, reml):
    rng = np.random.default_rng(0)
    n = 45
    block = np.unique(rng.integers(14, size=n), return_inverse=True)[1]
    loadings = np.repeat(np.eye(2), 2, axis=0)
    y = rng.normal(size=(n, 4))
    data = BlockData(rng.normal(size=(n, 4, 3)), y, rng.random((n, 4)) < 0.8, loadings, block, np.arange(n) % 2)
    within = structure.start(np.array([np.eye(4) + 0.3, 2 * np.eye(4) + 0.1]))
    point = BlockPoint(data, structure, reml, within, np.array([[0.6, 0.2, 0.4]]))

    def differences(read):
        steps = 1e-5 * np.eye(len(point.gradient))
        return np.array([(read(point.moved(step)) - read(point.moved(-step))) / 2e-5 for step in steps])

    information, beta, phi = point.derivatives
    np.testing.assert_allclose(information, -differences(lambda each: each.gradient), atol=1e-5)
    np.testing.assert_allclose(beta, differences(lambda each: each.gls.beta), atol=1e-8)
    np.testing.assert_allclose(phi, differences(lambda each: each.gls.phi), atol=1e-8)
