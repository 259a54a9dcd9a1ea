"""Takes the labelled series and the validation series out of a training file."""

import numpy as np
from numpy.typing import NDArray

from tsrep.data.cases.cases import Cases
from tsrep.errors import UsageError


def labelled_share(cases: Cases, share: float, seed: int) -> NDArray[np.int64]:
    """Returns the indices of a random share of each class, or of all series if there are none.

    With one seed, a smaller share lies within a larger one.
    """
    order = np.random.default_rng([seed, 4]).permutation(len(cases))
    if not (cases.labels and cases.has_classes):
        return np.sort(order[: max(2, round(share * len(cases)))])
    labels = np.array(cases.labels)[order]
    classes = (order[labels == label] for label in np.unique(labels))
    return np.sort(np.concatenate([own[: max(1, round(share * len(own)))] for own in classes]))


def hold_out(cases: Cases, share: float, seed: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Returns the indices of the training and the validation cases, stratified by label.

    Each class, or range of values, gives its share. A class always keeps a series to train on.
    """
    random = np.random.default_rng([seed, 0])
    order = random.permutation(len(cases))
    if cases.labels:
        labels = np.array(cases.labels, dtype=np.float64 if cases.kind == "values" else np.str_)
        _, groups, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        order = order[np.argsort(groups[order], kind="stable")]
        if cases.has_classes:
            order = order[sizes[groups[order]] > 1]
    count = min(max(1, round(share * len(cases))), len(order) // 2) if share else 0
    if share and not count:
        raise UsageError(
            "With one series of each class, none can be held out. Set data.validation=0."
        )
    # Evenly spaced through the classes, so that no class gives more than one above its share.
    held = order[((np.arange(count) + random.random()) * len(order) / max(1, count)).astype(int)]
    return np.setdiff1d(np.arange(len(cases)), held), np.sort(held)
