import numpy as np
import pytest
import torch
from scipy.spatial.distance import pdist, squareform
from sklearn.manifold import _t_sne
from sklearn.manifold import trustworthiness as sklearns_trustworthiness

from tsrep.models.tsne import Mapper, joint_probabilities, tsne_loss
from tsrep.pipelines.maps.trustworthiness import trustworthiness


def clusters(count, seed=0):
    random = np.random.default_rng(seed)
    return random.normal(size=(count, 6)) + 4 * random.normal(size=(5, 6))[np.arange(count) % 5]


@pytest.mark.parametrize("perplexity", [2, 30, 150])
@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_p_is_scikit_learns_at_any_scale(perplexity, scale):
    points = clusters(200)
    expected = _t_sne._joint_probabilities(squareform(pdist(points, "sqeuclidean")), perplexity, 0)
    joint = joint_probabilities(torch.from_numpy((points + 1000) * scale), perplexity)
    np.testing.assert_allclose(joint, squareform(expected), rtol=2e-3, atol=2e-8)


def test_wide_features_are_reduced_without_losing_their_distances():
    features, mapper = torch.randn(50, 1000) + 9, Mapper([1000, 2])
    mapper.fit_scale(features)
    scaled = mapper.scaled(features)
    assert (scaled.shape, scaled.square().mean().item()) == ((50, 256), pytest.approx(1, rel=1e-4))
    np.testing.assert_allclose(pdist(scaled * mapper.radius), pdist(features), rtol=1e-3)


def test_points_with_more_copies_than_the_perplexity_share_p_among_them():
    joint = joint_probabilities(torch.eye(2).repeat_interleave(10, 0), perplexity=3)
    expected = torch.block_diag(*torch.ones(2, 10, 10)).fill_diagonal_(0) / 180
    torch.testing.assert_close(joint, expected)


@pytest.mark.parametrize(("dimensions", "spread"), [(2, 1), (3, 1), (2, 1e4)])
def test_the_loss_is_scikit_learns_and_its_gradient_autograds(dimensions, spread):
    joint = joint_probabilities(torch.from_numpy(clusters(80)), 10)
    placed = torch.tensor(
        spread * clusters(80, 1)[:, :dimensions], dtype=torch.float32
    ).requires_grad_()
    (loss := tsne_loss(joint, placed)).backward()
    flat = placed.detach().double().numpy().ravel()
    expected, _ = _t_sne._kl_divergence(
        flat, squareform(joint.double()), dimensions - 1, 80, dimensions
    )
    assert loss.item() == pytest.approx(expected, rel=1e-5)
    # Its gradient is not that of its loss beyond one degree of freedom, so differentiate plainly.
    y, apart = placed.detach().double().requires_grad_(), ~torch.eye(80, dtype=torch.bool)
    q = (1 + (y[:, None] - y).square().sum(2)[apart] / (dimensions - 1)) ** (-dimensions / 2)
    (joint[apart] * (joint[apart] * q.sum() / q).log()).sum().backward()
    np.testing.assert_allclose(placed.grad, y.grad, atol=1e-4 * y.grad.abs().max().item())


@pytest.mark.parametrize(("count", "k"), [(600, 12), (25, 12), (40, 1)])
def test_trustworthiness_is_scikit_learns(count, k):
    points = clusters(count)
    expected = sklearns_trustworthiness(points, points[:, :2], n_neighbors=k)
    tensor = torch.from_numpy(points)
    assert trustworthiness(tensor, tensor[:, :2], k) == pytest.approx(expected, abs=1e-12)
    assert expected < trustworthiness(tensor, tensor, k) == 1


@pytest.mark.parametrize("seed", range(20))
def test_a_map_that_keeps_copies_together_loses_no_trust(seed):
    torch.manual_seed(seed)
    points = torch.randn(3, 4).repeat(50, 1)
    assert trustworthiness(points, points[:, :2] + 1e-4 * torch.randn(150, 2)) == 1


def test_autocast_does_not_reach_the_principal_axes():
    features, bases = torch.randn(400, 300), []
    for mixed in (False, True):
        torch.manual_seed(0)
        with torch.autocast("cpu", enabled=mixed):
            (mapper := Mapper([300, 2])).fit_scale(features)
        bases.append(mapper.basis)
    assert torch.equal(*bases)
