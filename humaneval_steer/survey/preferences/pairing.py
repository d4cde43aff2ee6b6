"""Which pairs of texts a survey shows, on which sides, and who sees which."""

import heapq
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from humaneval_steer.errors import UserError

Prompt = str | None
Texts = Mapping[str, Mapping[Prompt, Sequence[str]]]
"""By condition and prompt, the stimuli."""
Match = tuple[str, str]
"""Two conditions that are to meet."""


@dataclass(frozen=True)
class Pair:
    match: Match
    prompt: Prompt
    stimuli: tuple[str, str]  # In the order of the match.


def round_robin(conditions: Sequence[str]) -> list[Match]:
    """All pairs, a ring first, in an order that keeps the conditions' counts level wherever it is cut off."""
    k = len(conditions)
    return [
        (conditions[i], conditions[(i + gap) % k])
        for gap in range(1, k // 2 + 1)
        for i in range(k // 2 if 2 * gap == k else k)
    ]


def choose_pairs(texts: Texts, matches: Sequence[Match], budget: int, rng: np.random.Generator) -> list[Pair]:
    """Up to `budget` pairs, spread evenly over the matches and the prompts. They connect all that can be."""
    matches = [match for match in matches if not texts[match[0]].keys().isdisjoint(texts[match[1]])]
    groups = DisjointSet(texts)
    links = [match for match in matches if groups.merge(*match)]
    if budget < len(links):
        raise UserError(
            f"Connecting the {len(texts):,} conditions takes {len(links):,} pairs, and `max_pairs` in "
            f"[survey] is {budget:,}. Raise it."
        )
    prompts = sorted({prompt for own in texts.values() for prompt in own}, key=str)
    lot = dict(zip(prompts, rng.random(len(prompts)), strict=True))
    waiting, used = list(dict.fromkeys([*links, *matches]))[:budget], Counter[Prompt]()
    left = {match: _candidates(texts, match) for match in waiting}

    def place(match: Match, prompt: Prompt) -> tuple[int, int, float, Prompt]:
        return -len(left[match][prompt]), used[prompt], lot[prompt], prompt

    queues = {match: sorted(place(match, prompt) for prompt in left[match]) for match in waiting}
    chosen: list[Pair] = []
    while waiting and len(chosen) < budget:
        for match in waiting[: budget - len(chosen)]:
            queue = queues[match]
            # A prompt only ever moves back, so the first whose place is up to date is the foremost.
            while queue[0] != (now := place(match, prompt := queue[0][-1])):
                heapq.heapreplace(queue, now)
            chosen.append(Pair(match, prompt, left[match][prompt].pop()))
            used[prompt] += 1
            if not left[match][prompt]:
                heapq.heappop(queue)
        waiting = [match for match in waiting if queues[match]]
    return chosen


def _candidates(texts: Texts, match: Match) -> dict[Prompt, list[tuple[str, str]]]:
    """Each sample of a prompt meets one of the other condition's."""
    one, other = (texts[condition] for condition in match)
    return {
        prompt: list(islice(zip(cycle(own), cycle(other[prompt])), max(len(own), len(other[prompt]))))
        for prompt, own in one.items()
        if prompt in other
    }


def deal(pairs: Sequence[Pair], size: int, rng: np.random.Generator) -> list[list[Pair]]:
    """Even blocks of at most `size`, each with as many different prompts and matches as it can have."""
    n_blocks = -(-len(pairs) // size)
    room = np.bincount(np.arange(len(pairs)) % n_blocks)
    blocks: list[list[Pair]] = [[] for _ in room]
    seen = {key: np.zeros(n_blocks) for pair in pairs for key in (pair.prompt, pair.match)}
    for pair in (pairs[i] for i in rng.permutation(len(pairs))):
        cost = seen[pair.prompt] + seen[pair.match] - room / (size + 1)
        block = int(np.where(room > 0, cost, np.inf).argmin())
        blocks[block].append(pair)
        room[block] -= 1
        seen[pair.prompt][block] += 1
        seen[pair.match][block] += 1
    return blocks


def with_sides(blocks: Sequence[Sequence[Pair]], rng: np.random.Generator) -> list[list[tuple[Pair, bool]]]:
    """Each pair with whether it is swapped. A match takes the sides in turn."""
    lead = Counter[Match]()
    sided = []
    for block in blocks:
        own, placed = Counter[str](), []
        for pair in (block[i] for i in rng.permutation(len(block))):
            one, other = pair.match
            is_swapped = (lead[pair.match] or own[one] - own[other] or rng.random() - 0.5) > 0
            sign = -1 if is_swapped else 1
            lead[pair.match] += sign
            own.update({one: sign, other: -sign})
            placed.append((pair, bool(is_swapped)))
        sided.append(placed)
    return sided
