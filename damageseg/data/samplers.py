"""Who gets which item. Both samplers are DistributedSamplers, so that Lightning does not wrap them."""

from collections.abc import Iterator

import numpy as np
from torch.utils.data import DistributedSampler

Draw = tuple[int, int]  # an item, and the seed of its augmentation


class TrainSampler(DistributedSampler[Draw]):
    """An epoch's draws depend on the seed and the epoch alone: not on workers, ranks or resuming."""

    def __init__(
        self, items: int, draws: int, rank: int, ranks: int, seed: int, weights: np.ndarray | None = None
    ) -> None:
        super().__init__(range(draws), ranks, rank, seed=seed)  # type: ignore[arg-type]
        self.items, self.weights = items, weights

    def __iter__(self) -> Iterator[Draw]:
        rng = np.random.default_rng([self.seed, self.epoch])
        if self.weights is None:
            order = np.resize(rng.permutation(self.items), self.total_size)
        else:
            order = rng.choice(self.items, self.total_size, p=self.weights / self.weights.sum())
        seeds = rng.integers(2**63, size=self.total_size)
        mine = slice(self.rank, None, self.num_replicas)
        return zip(order[mine].tolist(), seeds[mine].tolist(), strict=True)


class ScoringSampler(DistributedSampler[int]):
    """Each item once. Ranks must take equally many steps, so the last ones get an index past the end."""

    def __init__(self, items: int, rank: int, ranks: int) -> None:
        super().__init__(range(items), ranks, rank, shuffle=False)  # type: ignore[arg-type]

    def __iter__(self) -> Iterator[int]:
        return iter(range(self.rank, self.total_size, self.num_replicas))
