"""From a network's output for one window to a map of dwelling ids, and a score for each."""

from dataclasses import dataclass, field
from typing import Protocol

import cv2
import numpy as np

from dwellings.card import Thresholds
from dwellings.mapping.parting import components, drift, flood


class Output(Protocol):
    def instances(
        self, observed: np.ndarray, thresholds: Thresholds, pixel_m2: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """(H, W) ids, 0 for open ground, and the scores that those ids index."""

    def probability(self, observed: np.ndarray, thresholds: Thresholds) -> np.ndarray:
        """(H, W) bytes: how likely each pixel is roof, from 0 to 255."""


@dataclass
class Probabilities:
    """A U-Net's output from 0 to 255: (roof, perhaps core, perhaps two offsets; H, W)."""

    channels: np.ndarray
    _drifts: dict[float, np.ndarray] = field(default_factory=dict)  # kept for Optuna's trials

    def instances(
        self, observed: np.ndarray, thresholds: Thresholds, pixel_m2: float
    ) -> tuple[np.ndarray, np.ndarray]:
        roof = (self.channels[0] > int(thresholds.mask * 255)) & observed
        if len(self.channels) == 1:
            ids = components(roof)
        else:
            cores = (self.channels[1] > int(thresholds.seed * 255)) & roof
            if thresholds.apart_px:
                if thresholds.mask not in self._drifts:
                    self._drifts[thresholds.mask] = drift(self.channels[2:], roof)
                cores &= self._drifts[thresholds.mask] <= int(thresholds.apart_px)
            ids = flood(components(cores), roof, thresholds.size_m2 / pixel_m2)
        inside = np.flatnonzero(roof)
        owners = ids.ravel()[inside]
        sizes = np.maximum(np.bincount(owners), 1)
        return ids, np.bincount(owners, self.channels[0].ravel()[inside]) / sizes / 255

    def probability(self, observed: np.ndarray, thresholds: Thresholds) -> np.ndarray:
        return self.channels[0]


@dataclass
class Detections:
    """Mask R-CNN's output: (x0, y0, x1, y1) boxes, scores, and masks over the boxes."""

    boxes: np.ndarray
    scores: np.ndarray
    masks: np.ndarray
    _pasted: dict[int, tuple[tuple[slice, slice], np.ndarray]] = field(default_factory=dict)

    def instances(
        self, observed: np.ndarray, thresholds: Thresholds, pixel_m2: float
    ) -> tuple[np.ndarray, np.ndarray]:
        ids = np.zeros(observed.shape, np.int32)
        for row in select(self.boxes, self.scores, thresholds).tolist():
            place, probabilities = self._paste(row)
            mask = probabilities > thresholds.mask
            free = mask & (ids[place] == 0) & observed[place]
            # Mostly covered by better detections: the same roof again, or a fragment of it.
            if 2 * np.count_nonzero(free) > np.count_nonzero(mask):
                ids[place][free] = row + 1
        return ids, np.concatenate([[0], self.scores])

    def probability(self, observed: np.ndarray, thresholds: Thresholds) -> np.ndarray:
        ids, scores = self.instances(observed, thresholds, 1)
        return (scores * 255).round().astype(np.uint8)[ids]

    def _paste(self, row: int) -> tuple[tuple[slice, slice], np.ndarray]:
        if row not in self._pasted:
            box, mask = self.boxes[row].astype(float), self.masks[row]
            start, stop = np.floor(box[:2]).astype(int), np.ceil(box[2:]).astype(int)
            scale = len(mask) / (box[2:] - box[:2])
            shift = (start + 0.5 - box[:2]) * scale - 0.5
            matrix = np.column_stack([np.diag(scale), shift])
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            pasted = cv2.warpAffine(mask, matrix, (stop - start).tolist(), flags=flags)
            self._pasted[row] = np.s_[start[1] : stop[1], start[0] : stop[0]], pasted
        return self._pasted[row]


def select(boxes: np.ndarray, scores: np.ndarray, thresholds: Thresholds) -> np.ndarray:
    """The rows, best first, that pass the confidence threshold and non-maximum suppression."""
    sized = np.column_stack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]).astype(float)
    real = np.where(sized[:, 2:].min(axis=1, initial=np.inf) >= 1, scores, 0)
    return np.array(cv2.dnn.NMSBoxes(sized, real, thresholds.confidence, thresholds.nms), int)
