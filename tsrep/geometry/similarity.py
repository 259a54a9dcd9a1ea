"""Linear centred kernel alignment (CKA): how alike two representations of the same samples are."""

import math

import torch
from torch import Tensor

from tsrep.geometry.tensors import Points, as_points

MIN_SAMPLES = 4


def cka(x: Points, y: Points) -> float:
    """Returns the linear CKA between two representations of the same samples.

    It is HSIC(x, y) / √(HSIC(x, x) · HSIC(y, y)), with the unbiased HSIC of Song et al. (2012). The
    plain estimate would read near 1 for unrelated representations that are wider than the sample.

    Args:
        x: An (N, D) tensor or array.
        y: An (N, E) one, whose rows belong to the same samples.

    Returns:
        1 if one is the other rotated, scaled and shifted, and about 0 if they are unrelated. It is
        NaN if either is constant.

    Examples:
        >>> _ = torch.manual_seed(0)
        >>> x = torch.randn(200, 1000)
        >>> round(cka(x, 3 * x.flip(1)), 2), abs(cka(x, torch.randn(200, 1000))) < 0.03
        (1.0, True)
    """
    first, second = as_points(x).double(), as_points(y).double()
    if not len(first) == len(second) >= MIN_SAMPLES:
        raise ValueError(f"x and y need the same rows, at least {MIN_SAMPLES} of them.")
    if len(first) <= max(first.shape[1], second.shape[1]):
        return alignment(gram_of(first), gram_of(second))
    first, second = first - first.mean(0), second - second.mean(0)
    return _ratio(_hsic(first, second), _hsic(first, first), _hsic(second, second))


def gram_of(features: Tensor) -> Tensor:
    """Returns the (N, N) inner products of the centred rows, in float64."""
    centred = features.double() - features.double().mean(0)
    return centred @ centred.T


def alignment(first: Tensor, second: Tensor) -> float:
    """Returns the CKA of two Gram matrices of the same samples."""
    first, second = _u_centred(first), _u_centred(second.to(first.device))
    return _ratio((first * second).sum(), first.square().sum(), second.square().sum())


def _u_centred(gram: Tensor) -> Tensor:
    """Centres a Gram matrix without its diagonal, which holds each sample's own noise."""
    count, hollow = len(gram), gram.double().clone().fill_diagonal_(0)
    means = hollow.sum(0) / (count - 2)
    means -= means.sum() / (2 * (count - 1))
    return (hollow - means - means[:, None]).fill_diagonal_(0)


def _hsic(first: Tensor, second: Tensor) -> Tensor:
    """Returns the product of the U-centred Gram matrices of centred rows, without forming them."""
    count, own, other = len(first), first.square().sum(1), second.square().sum(1)
    diagonal = count / (count - 2) * (own * other).sum()
    traces = own.sum() * other.sum() / ((count - 1) * (count - 2))
    return (first.T @ second).square().sum() - diagonal + traces


def _ratio(shared: Tensor, first: Tensor, second: Tensor) -> float:
    scale = float(torch.sqrt(first * second))
    return float(shared) / scale if scale > 0 else math.nan
