"""A uniform sample of a stream of points, in memory that does not grow with the stream."""

import numpy as np
import torch
from torch import Tensor


class Reservoir:
    """Samples a stream by Vitter's Algorithm R. The sample does not depend on the batching."""

    def __init__(self, capacity: int, seed: int) -> None:
        self.capacity = capacity
        self.seen = 0
        self._random = np.random.default_rng(seed)
        self._rows: Tensor | None = None

    def add(self, rows: Tensor) -> None:
        """Offers a batch of rows to the sample."""
        if self._rows is None:
            self._rows = _room_for(self.capacity, rows)
        room = max(0, self.capacity - self.seen)
        self._rows[self.seen : self.seen + len(rows)] = rows[:room]
        if len(rows) > room:
            arrivals = np.arange(self.seen + room, self.seen + len(rows)) + 1
            slots = (self._random.random(len(arrivals)) * arrivals).astype(np.int64)
            # Of the rows that draw the same slot, the latest keeps it.
            latest_first = np.flatnonzero(slots < self.capacity)[::-1]
            taken, first = np.unique(slots[latest_first], return_index=True)
            sources = torch.from_numpy(latest_first[first] + room).to(rows.device)
            self._rows[torch.from_numpy(taken).to(rows.device)] = rows.index_select(0, sources)
        self.seen += len(rows)

    def sample(self) -> Tensor:
        """Returns the rows that are kept, at most `capacity` of them."""
        assert self._rows is not None
        return self._rows[: self.seen]


def _room_for(count: int, rows: Tensor) -> Tensor:
    """Returns an empty tensor for `count` rows like these."""
    shape = (count, *rows.shape[1:])
    if not rows.is_cpu or rows.dtype != torch.float32:
        return rows.new_empty(shape)
    # NumPy asks for huge pages, which are several times cheaper to touch for the first time.
    return torch.from_numpy(np.empty(shape, np.float32))
