"""The ChArUco board that the hand carries during calibration."""

from dataclasses import dataclass
from typing import Any

import cv2

from trajskill_core.arrays import Array

_COLUMNS, _ROWS = 6, 4
_LEAST_CORNERS = 10


@dataclass(frozen=True)
class Board:
    square: float = 0.035  # metres, as printed

    @property
    def _pattern(self) -> Any:
        markers = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
        return cv2.aruco.CharucoBoard((_COLUMNS, _ROWS), self.square, 0.75 * self.square, markers)

    @property
    def sheet_size(self) -> tuple[float, float]:
        """Metres, with half a square of margin all round."""
        return (_COLUMNS + 1) * self.square, (_ROWS + 1) * self.square

    def sheet(self, square_px: int) -> Array:
        size = ((_COLUMNS + 1) * square_px, (_ROWS + 1) * square_px)
        return self._pattern.generateImage(size, marginSize=square_px // 2)

    def find(self, image: Array) -> tuple[Array, Array] | None:
        """Its corners (N, 3) on the board and their pixels (N, 2), if enough are in an RGB image."""
        pattern = self._pattern
        pixels, ids, _, _ = cv2.aruco.CharucoDetector(pattern).detectBoard(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))
        if ids is None or len(ids) < _LEAST_CORNERS:
            return None
        return pattern.getChessboardCorners()[ids.ravel()].astype(float), pixels.reshape(-1, 2).astype(float)
