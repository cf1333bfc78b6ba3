"""The linear extensions of posets under the uniform law: counted, spelt out, scored and drawn."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import accumulate, chain, pairwise, product
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from pm4py_ext._options import check_count
from pm4py_ext.conformance.languages.ideals import Ideals, equal_branches, multinomial, placed_parts
from pm4py_ext.conformance.posets.poset import Kind, Poset, event_covers, fold
from pm4py_ext.logs.keys import Label

Trace: TypeAlias = tuple[Label, ...]


def _layered_traces(block: Poset) -> int:
    """The number of traces that finish one layer after another."""
    depths = [0] * block.size
    for before, after in event_covers(block):
        depths[after] = max(depths[after], depths[before] + 1)
    layers: dict[int, Counter[Label]] = defaultdict(Counter)
    for depth, label in zip(depths, block.activities, strict=True):
        layers[depth][label] += 1
    return math.prod(multinomial(layer.values()) for layer in layers.values())


class Extensions:
    """Answers questions about linear extensions, and remembers the answers for each block."""

    def __init__(self, max_states: int) -> None:
        self.max_states = check_count("max_states", max_states)
        self._counts: dict[Poset, int] = {}
        self._skeletons: dict[Poset, Ideals] = {}
        self._spelt: dict[Poset, dict[Trace, int]] = {}
        self.ideals = cache(lambda poset: Ideals.without_symmetry(poset, self.max_states))
        self.paths = cache(self._paths)
        self.most_traces = cache(self._most_traces)
        self._layered = cache(_layered_traces)
        self.log_probability = cache(self._log_probability)

    def count(self, poset: Poset) -> int:
        """The number of linear extensions: by formula, and over ideals only within primes."""

        def combine(whole: Poset, counts: list[int]) -> int:
            ways = math.prod(counts)
            if whole.kind is Kind.PARALLEL:
                return ways * multinomial(part.size for part in whole.parts)
            if whole.kind is Kind.PRIME:
                return ways * self._skeleton(whole).ways_in[(1 << whole.size) - 1]
            return ways

        return fold(poset, combine, self._counts)

    def _skeleton(self, prime: Poset) -> Ideals:
        """A prime with a chain in place of each part. Parts order their events independently."""
        if prime not in self._skeletons:
            spans = [range(first, first + part.size) for part, first in placed_parts(prime)]
            pairs = [pair for span in spans for pair in pairwise(span)]
            pairs += [(spans[before][-1], spans[after][0]) for before, after in prime.covers]
            self._skeletons[prime] = Ideals(prime, pairs, self.max_states)
        return self._skeletons[prime]

    def _paths(self, block: Poset) -> int:
        """The number of paths through `self.ideals(block)`."""
        runs = equal_branches(block)
        return self.count(block) // math.prod(math.factorial(len(run)) for run in runs)

    def _most_traces(self, poset: Poset) -> int:
        """An upper bound on the number of traces, exact for ties and for distinct labels."""
        if poset.kind is Kind.SERIES:
            return math.prod(self.most_traces(block) for block in poset.parts if block.size > 1)
        arrangements = multinomial(Counter(poset.activities).values())
        return arrangements if poset.is_tie else min(self.paths(poset), arrangements)

    def fewest_traces(self, poset: Poset) -> int:
        """A lower bound on the number of traces, exact for ties."""
        return math.prod(self._layered(block) for block in poset.blocks if block.size > 1)

    def count_traces(self, poset: Poset, limit: int) -> int:
        """The number of distinct traces, or any number above `limit` if there are more."""
        total = self.fewest_traces(poset)
        for block in poset.blocks:
            if total <= limit and not block.is_tie:
                total //= self._layered(block)
                # No trace is spelt by more extensions than there are swaps of equal labels.
                swaps = math.prod(map(math.factorial, Counter(block.activities).values()))
                count = self.count(block) // swaps
                if swaps > 1 and total * count <= limit:
                    count = len(self._spell(block, limit // total)) or limit + 1
                total *= count
        return total

    def traces(self, poset: Poset) -> dict[Trace, int]:
        """Each trace with a count proportional to its probability. Check `count_traces` first."""
        if poset.is_chain:
            return {poset.activities: 1}
        spelt = [self._spell(block, math.inf) for block in poset.blocks]
        words = (tuple(chain.from_iterable(pieces)) for pieces in product(*spelt))
        counts = map(math.prod, product(*(block.values() for block in spelt)))
        return dict(zip(words, counts, strict=True))

    def _spell(self, block: Poset, limit: float) -> dict[Trace, int]:
        """The traces of a block with their numbers of paths, or none if they exceed `limit`."""
        if block not in self._spelt:
            ideals = self.ideals(block)
            # Prefixes that leave the same ways open go on together.
            groups: dict[frozenset[tuple[int, int]], list[Trace]] = {frozenset([(0, 1)]): [()]}
            for _ in range(block.size):
                earlier, groups, listed, states = groups, {}, 0, 0
                for ways, prefixes in earlier.items():
                    onward: dict[Label, Counter[int]] = {}
                    for ideal, count in ways:
                        for event, grown in ideals.steps(ideal):
                            onward.setdefault(ideals.labels[event], Counter())[grown] += count
                    listed += len(prefixes) * len(onward)
                    states += sum(map(len, onward.values()))
                    if listed > limit or states > max(limit, self.max_states):
                        return {}
                    for label, counts in onward.items():
                        longer = [(*prefix, label) for prefix in prefixes]
                        groups.setdefault(frozenset(counts.items()), []).extend(longer)
            self._spelt[block] = {
                trace: count for ((_, count),), traces in groups.items() for trace in traces
            }
        return self._spelt[block]

    def _log_probability(self, block: Poset, trace: Trace) -> float:
        spellings = self.ideals(block).spellings(trace)
        return math.log(spellings) - math.log(self.paths(block)) if spellings else -math.inf

    def score(
        self, variants: Sequence[Poset], traces: Sequence[Trace]
    ) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float64]]:
        """Which variant spells which trace, and log P(trace | variant). All have one shape."""
        row_of = {trace: row for row, trace in enumerate(traces)}
        chains = [
            (row_of[variant.activities], column)
            for column, variant in enumerate(variants)
            if variant.is_chain and variant.activities in row_of
        ]
        found = [(*np.array(chains, dtype=np.int64).reshape(-1, 2).T, np.zeros(len(chains)))]
        concurrent = [(column, v) for column, v in enumerate(variants) if not v.is_chain]
        if concurrent:
            code_of = {label: code for code, label in enumerate(dict.fromkeys(traces[0]))}
            codes = np.fromiter(map(code_of.__getitem__, chain.from_iterable(traces)), np.int32)
            table = codes.reshape(len(traces), -1)
            for column, variant in concurrent:
                rows, values = self._score_one(variant, traces, table, code_of)
                found.append((rows, np.full(len(rows), column), values))
        rows, columns, values = map(np.concatenate, zip(*found, strict=True))
        return rows, columns, values

    def _score_one(
        self,
        variant: Poset,
        traces: Sequence[Trace],
        table: NDArray[np.int32],
        code_of: dict[Label, int],
    ) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        blocks, sizes = variant.blocks, [block.size for block in variant.blocks]
        # Sorting within each block's stretch shows whether it holds the block's activities.
        offsets = np.repeat(np.arange(len(blocks)) * len(code_of), sizes)
        expected = np.sort(offsets + [code_of[label] for label in variant.activities])
        lone = np.flatnonzero(np.repeat(np.equal(sizes, 1), sizes))
        rows = np.flatnonzero((table[:, lone] == (expected - offsets)[lone]).all(axis=1))
        rows = rows[(np.sort(table[rows] + offsets, axis=1) == expected).all(axis=1)]
        values = np.zeros(len(rows))
        for block, stop in zip(blocks, accumulate(sizes), strict=True):
            if block.size == 1 or not len(rows):
                continue
            if block.is_tie:
                values -= math.log(self.most_traces(block))
            else:
                pieces = (traces[row][stop - block.size : stop] for row in rows.tolist())
                values += [self.log_probability(block, piece) for piece in pieces]
                rows, values = rows[values > -np.inf], values[values > -np.inf]
        return rows, values

    def draw(self, poset: Poset, count: int, rng: np.random.Generator) -> NDArray[np.int64]:
        """Uniform extensions, a row each, as positions in `poset.activities`."""
        orders = np.tile(np.arange(poset.size), (count, 1))
        wholes = [(poset, 0)]
        for whole, first in wholes:
            wholes += [placed for placed in placed_parts(whole, first) if placed[0].size > 1]
        # Each composition merges its parts' own orders, so the innermost come first.
        for whole, first in reversed(wholes):
            span = orders[:, first : first + whole.size]
            if whole.kind is Kind.PRIME:
                span[:] = np.take_along_axis(span, self._walk(whole, count, rng), axis=1)
            elif whole.is_tie:
                rng.permuted(span, axis=1, out=span)
            elif whole.kind is Kind.PARALLEL:
                times = rng.random(span.shape)
                for part, start in placed_parts(whole):
                    times[:, start : start + part.size].sort(axis=1)
                span[:] = np.take_along_axis(span, times.argsort(axis=1, kind="stable"), axis=1)
        return orders

    def _walk(self, prime: Poset, count: int, rng: np.random.Generator) -> NDArray[np.int64]:
        """Uniform paths through a prime's skeleton."""
        ideals = self._skeleton(prime)
        ways = ideals.ways_out

        @cache
        def choices(ideal: int) -> list[tuple[float, int, int]]:
            steps = list(ideals.steps(ideal))
            totals = accumulate(ways[grown] for _, grown in steps)
            return [(total / ways[ideal], *step) for total, step in zip(totals, steps, strict=True)]

        events = []
        for draws in rng.random((count, prime.size)).tolist():
            ideal = 0
            for draw in draws:
                _, event, ideal = next(step for step in choices(ideal) if step[0] > draw)
                events.append(event)
        return np.array(events, dtype=np.int64).reshape(count, prime.size)
