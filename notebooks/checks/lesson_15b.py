"""Checks for lesson 15b: graphs beyond memory."""

import numpy as np

from fraudlab.course.checking import Exercise

Pieces = list[tuple[np.ndarray, np.ndarray]]


def _pieces(*pairs: tuple[list[int], list[int]]) -> Pieces:
    return [(np.array(node), np.array(neighbour)) for node, neighbour in pairs]


def _degree(pieces: Pieces, num_nodes: int) -> np.ndarray:
    return np.bincount(np.concatenate([node for node, _ in pieces]), minlength=num_nodes)


def _seeds(memory: float, columns: int, draws: tuple[float, ...], size: int = 6) -> int:
    return int(memory // (size * columns * np.prod(1 + np.array(draws))))


def _power_of_two_below(count: int) -> int:
    return 2 ** count.bit_length() // 2


EXERCISES = {
    "offsets_from_pieces": Exercise(
        cases=[
            (_pieces(([0, 0, 1], [1, 2, 0]), ([2, 0], [0, 1])), 3),
            (_pieces(([1], [0]), ([0, 1], [1, 2]), ([1], [2])), 4),
        ],
        mistakes={
            "Those are the degrees. A node's run starts at the sum of the degrees before it.": (
                _degree
            ),
            "Those are where the runs end. Put a 0 in front, where the first one starts.": (
                lambda pieces, num_nodes: _degree(pieces, num_nodes).cumsum()
            ),
            "Both ends of each entry were counted. Count only `node`.": (
                lambda pieces, num_nodes: np.append(
                    0, _degree([*pieces, *(piece[::-1] for piece in pieces)], num_nodes).cumsum()
                )
            ),
            "Only the last piece was counted: add each piece's counts to the total.": (
                lambda pieces, num_nodes: np.append(0, _degree(pieces[-1:], num_nodes).cumsum())
            ),
        },
    ),
    "edges_inside_batch": Exercise(
        cases=[
            (np.array([2, 5, 7]), np.array([0, 0, 1, 2]), np.array([5, 3, 2, 9])),
            (np.array([1, 4]), np.array([0, 1, 1]), np.array([4, 0, 1])),
        ],
        mistakes={
            "The neighbours are still node numbers: turn them into positions in `nodes`.": (
                lambda nodes, owner, neighbour: (
                    owner[np.isin(neighbour, nodes)],
                    neighbour[np.isin(neighbour, nodes)],
                )
            ),
            "`searchsorted` gives a position even to a node that is absent: drop those first.": (
                lambda nodes, owner, neighbour: (owner, np.searchsorted(nodes, neighbour))
            ),
        },
    ),
    "nodes_reached": Exercise(
        cases=[(10, (2, 3), 1_000), (100, (9.5, 4), 1_000), (4, (1, 2, 3), 1_000)],
        mistakes={
            "The nodes that draw stay in the batch too: multiply by one more than the draws.": (
                lambda batch, draws, num_nodes: min(batch * np.prod(draws), num_nodes)
            ),
            "A step cannot reach more nodes than the graph has.": (
                lambda batch, draws, num_nodes: batch * np.prod(1 + np.array(draws))
            ),
            "Hops multiply: the nodes drawn at one hop all draw at the next.": (
                lambda batch, draws, num_nodes: min(batch * (1 + sum(draws)), num_nodes)
            ),
        },
    ),
    "largest_batch": Exercise(
        cases=[(72_000, 10, (2, 3)), (46_080, 10, (2, 3)), (500, 10, (2, 3)), (8e9, 768, (24, 30))],
        mistakes={
            "That many seeds fit. Now round down to a power of two.": _seeds,
            "At the peak a feature takes 6 bytes: 2 as it was read, and 4 once converted.": (
                lambda memory, columns, draws: _power_of_two_below(
                    _seeds(memory, columns, draws, size=4)
                )
            ),
        },
    ),
}
