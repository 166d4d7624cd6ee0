"""Symmetric matrices with a small block for each participant, and full rows only for what they share.

Everything here takes time and memory in proportion to the number of blocks.
"""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Layout(NamedTuple):
    """The numbers of the shared coordinates; and of the others, by block."""

    shared: np.ndarray
    own: np.ndarray

    @property
    def size(self) -> int:
        """The number of coordinates."""
        return self.shared.size + self.own.size

    def units(self) -> np.ndarray:
        """A row that is 1 at each shared coordinate, and then one for each place in all blocks at once."""
        rows = np.zeros((len(self.shared) + self.own.shape[1], self.size))
        for row, places in zip(rows, [*self.shared, *self.own.T], strict=True):
            row[places] = 1
        return rows


@dataclasses.dataclass(frozen=True)
class Arrow:
    """Such a matrix. `edge` has its columns for the shared coordinates."""

    layout: Layout
    edge: np.ndarray
    blocks: np.ndarray

    @classmethod
    def of(cls, layout: Layout, product: Callable[[np.ndarray], np.ndarray]) -> "Arrow":
        """From a function that multiplies rows by the matrix."""
        columns = product(layout.units()).T
        return cls(layout, columns[:, : len(layout.shared)], columns[layout.own, len(layout.shared) :])

    @classmethod
    def with_diagonal(cls, layout: Layout, diagonal: np.ndarray) -> "Arrow":
        """And nothing else."""
        return cls.of(layout, lambda rows: rows * diagonal)

    def __add__(self, other: "Arrow") -> "Arrow":
        return Arrow(self.layout, self.edge + other.edge, self.blocks + other.blocks)

    def __mul__(self, factor: float) -> "Arrow":
        return Arrow(self.layout, self.edge * factor, self.blocks * factor)

    def __matmul__(self, vector: np.ndarray) -> np.ndarray:
        shared, own = self.layout
        product = self.edge @ vector[shared]
        product[shared] = vector @ self.edge
        product[own] += np.einsum("bij,bj->bi", self.blocks, vector[own])
        return product

    def diagonal(self) -> np.ndarray:
        """As a vector."""
        shared, own = self.layout
        found = np.zeros(self.layout.size)
        found[shared], found[own] = self.edge[shared].diagonal(), self.blocks.diagonal(0, 1, 2)
        return found

    def trace_with(self, other: "Arrow") -> float:
        """The trace of their product."""
        edges = self.edge * other.edge
        return float(2 * edges.sum() - edges[self.layout.shared].sum() + (self.blocks * other.blocks).sum())


class Inverse:
    """The inverse over some coordinates, along the directions that have any curvature. Its sign does not count.

    Args:
        matrix: What to invert.
        moving: A mask of those coordinates.
        least: The least curvature, as a share of the diagonal.
    """

    def __init__(self, matrix: Arrow, moving: np.ndarray, least: float = 1e-7) -> None:
        self._layout = shared, own = matrix.layout
        diagonal = matrix.diagonal()
        self.moving = moving & (diagonal > 0)
        self._scale = scale = np.where(self.moving, np.where(self.moving, diagonal, 1) ** -0.5, 0.0)
        edge, added = matrix.edge * np.outer(scale, scale[shared]), 1.0 * ~self.moving
        blocks = matrix.blocks * scale[own, None] * scale[own][:, None] + added[own, None] * np.eye(own.shape[1])
        self._blocks, self._flat_blocks = _inverted(blocks, least)
        self._following = self._blocks @ edge[own]  # how the blocks' minima move with the shared coordinates
        rest = edge[shared] + np.diag(added[shared]) - np.tensordot(edge[own], self._following, ((0, 1), (0, 1)))
        self._corner, self._flat = _inverted(rest, least)

    def __matmul__(self, vector: np.ndarray) -> np.ndarray:
        shared, own = self._layout
        scaled, product = vector * self._scale, np.zeros_like(self._scale)
        product[shared] = self._corner @ (scaled[shared] - np.tensordot(scaled[own], self._following))
        product[own] = np.einsum("bij,bj->bi", self._blocks, scaled[own]) - self._following @ product[shared]
        return product * self._scale

    def _extended(self, columns: np.ndarray) -> np.ndarray:
        """Moves of the shared coordinates, with the blocks following."""
        whole = np.zeros((self._layout.size, columns.shape[1]))
        whole[self._layout.shared], whole[self._layout.own] = columns, -self._following @ columns
        return whole

    def entries(self) -> Arrow:
        """Those of its entries that an `Arrow` holds."""
        (shared, own), scale = self._layout, self._scale
        blocks = self._blocks + self._following @ self._corner @ self._following.mT
        edge = self._extended(self._corner) * np.outer(scale, scale[shared])
        return Arrow(self._layout, edge, blocks * scale[own, None] * scale[own][:, None])

    def flat(self) -> list[np.ndarray]:
        """For each direction without curvature, the coordinates that it moves, those that it moves most first."""
        whole = np.arange(self._layout.size)
        directions = [(whole, each) for each in self._extended(self._flat[:, self._flat.any(0)]).T]
        for block, column in np.argwhere(self._flat_blocks.any(1)):
            directions.append((self._layout.own[block], self._flat_blocks[block, :, column]))
        sizes = [(places, np.abs(each) / np.abs(each).max()) for places, each in directions]
        return [places[np.argsort(-own, kind="stable")[: (own > 0.03).sum()]] for places, own in sizes]


def _inverted(matrices: np.ndarray, least: float) -> tuple[np.ndarray, np.ndarray]:
    """Also gives the flat directions, as columns among zeros."""
    strengths, directions = np.linalg.eigh(matrices)
    flat = np.abs(strengths[..., None, :]) < least
    firm = np.where(flat, 0.0, directions / np.maximum(np.abs(strengths[..., None, :]), least))
    return firm @ directions.mT, directions * flat
