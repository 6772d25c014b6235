"""Runs a series' filter passes on threads, and mixes them in an order that is always the same."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from scoring.arrays import FloatArray, HashArray
from scoring.hashing import combine, digest, hash_numbers, mix
from scoring.models.compartmental.program import Program
from scoring.models.compartmental.structure import Structure, out_of_domain
from scoring.models.compartmental.timeline import Timeline
from scoring.models.parameters import PosteriorDraws, bad_params
from scoring.options import Progress

# The predictive samples of a step, shared out among the passes however many there are.
POOLED_SAMPLES = 10_000
_Result = TypeVar("_Result")
_Pass = tuple[FloatArray, FloatArray, NDArray[np.float32]]


@dataclass(frozen=True, eq=False)
class PooledPasses:
    # replicates x stops x (streams + 1), the joint last: log scores, mixed over the draws.
    logs: FloatArray
    # The lowest of any pass at each stop; NaN where nothing was observed.
    ess: FloatArray
    # scored stops x streams x samples; 0 for a stream that was not observed.
    samples: NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class ParticleFilter:
    structure: Structure
    program: Program
    timeline: Timeline
    posterior: PosteriorDraws
    particles: int
    replicates: int
    # With the pass's number, this fixes its random numbers.
    entropy: tuple[int, ...]

    def fingerprints(self) -> HashArray:
        """Of all that a forecast follows from but the seed: the model, and the stops before it."""
        line, sizes = self.timeline, np.array([self.particles, self.replicates])
        initial = self.structure.initial_counts(self.posterior)
        model = np.uint64(
            int(digest(*self.program, initial, self.posterior.matrix(), sizes)[:16], 16)
        )
        covariates = line.covariates.reshape(len(line.times), -1)
        ahead = hash_numbers(
            np.column_stack([line.times, line.substeps, covariates, np.isnan(line.y)])
        )
        seen = combine(ahead, hash_numbers(np.column_stack([line.y, line.resets])))
        return mix(np.cumsum(seen) - seen + ahead + model)[line.slots >= 0]

    def run(self, progress: Progress) -> PooledPasses:
        from scoring.models.compartmental import kernel

        draws, (stops, streams) = self.posterior.size, self.timeline.y.shape
        passes = draws * self.replicates
        share, scored = POOLED_SAMPLES // passes, int(self.timeline.slots.max()) + 1
        initial, params = self.structure.initial_counts(self.posterior), self.posterior.matrix()

        def one_pass(number: int) -> _Pass:
            replicate, draw = divmod(number, draws)
            seed = np.random.SeedSequence(self.entropy, spawn_key=(replicate, draw))
            logs, ess = np.full((stops, streams + 1), -np.inf), np.full(stops, np.nan)
            samples = np.zeros((scored, streams, share), dtype=np.float32)
            fault = kernel.run_filter(
                self.program, self.timeline, initial[draw], params[draw], self.particles,
                np.random.Generator(np.random.SFC64(seed)), logs, ess, samples,
            )  # fmt: skip
            if fault.formula >= 0:
                quantity = self.structure.dynamic[fault.formula]
                problem = out_of_domain(quantity, fault.value, self.posterior, draw)
                raise bad_params(f"{problem} at t = {fault.time:g}.")
            return logs, ess, samples

        total = np.full((self.replicates, stops, streams + 1), -np.inf)
        lowest = np.full(stops, np.inf)
        pool = np.empty((scored, streams, share * passes), dtype=np.float32)
        for number, (logs, ess, samples) in enumerate(
            _in_order(one_pass, passes, kernel.threads())
        ):
            total[number // draws] = np.logaddexp(total[number // draws], logs)
            lowest = np.minimum(lowest, ess)
            pool[:, :, number * share : (number + 1) * share] = samples
            progress(1)
        return PooledPasses(total - np.log(draws), lowest, pool)


def _in_order(work: Callable[[int], _Result], count: int, threads: int) -> Iterator[_Result]:
    """Like `Executor.map`, but with only a few results waiting at a time."""
    executor = ThreadPoolExecutor(threads, thread_name_prefix="particle-filter")
    waiting: deque[Future[_Result]] = deque()
    try:
        for number in range(count):
            waiting.append(executor.submit(work, number))
            if len(waiting) > 2 * threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        executor.shutdown(wait=False, cancel_futures=True)
