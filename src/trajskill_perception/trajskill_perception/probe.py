"""Fits `probe.safetensors`: two logistic regressions from the backbone's features, to a person and to a thing."""

from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors.numpy import save_file
from torch.nn import functional

from trajskill_core.arrays import Array
from trajskill_core.errors import InputError
from trajskill_core.files import atomic
from trajskill_core.progress import Progress
from trajskill_perception.backbone import Backbone

_PATCHES = 600
_PERSON, _LAST_THING, _FURNITURE = 1, 90, (63, 65, 67)  # COCO's ids; things lie on couches, beds and tables


def _regress(features: Array, target: Array, decay: float, positive: float, steps: int) -> Array:
    """Weights, then the bias."""
    x, y = torch.from_numpy(features).float(), torch.from_numpy(target).float()
    weights = torch.zeros(x.shape[1] + 1, requires_grad=True)
    optimiser = torch.optim.LBFGS([weights], max_iter=steps, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        logits = x @ weights[:-1] + weights[-1]
        value = functional.binary_cross_entropy_with_logits(logits, y, pos_weight=torch.tensor(positive))
        (value := value + decay * weights[:-1].square().sum()).backward()
        return value

    optimiser.step(loss)
    return weights.detach().numpy()


def fit(images: Path, masks: Path, out: Path, progress: Progress) -> None:
    files, features, labels = sorted(masks.rglob("*.png")), [], []
    if not files:
        raise InputError(f"{masks} holds no PNG masks.")
    for index, file in enumerate(files):
        progress(index / len(files))
        photograph = images / file.relative_to(masks).with_suffix(".jpg")
        image, ids = cv2.imread(str(photograph), cv2.IMREAD_COLOR_RGB), cv2.imread(str(file), cv2.IMREAD_GRAYSCALE)
        if image is None or ids is None:
            raise InputError(f"Cannot read {photograph} or {file}. Each mask needs a photograph of its name.")
        columns, rows = (round(side * np.sqrt(_PATCHES / ids.size)) for side in ids.shape[::-1])
        small = cv2.resize(image, (11 * columns, 11 * rows), interpolation=cv2.INTER_AREA)  # as blurred as a clip
        features.append(Backbone((columns, rows))(small))
        thing = (ids > _PERSON) & (ids <= _LAST_THING) & ~np.isin(ids, _FURNITURE)
        layers = np.dstack([ids == _PERSON, thing, ids > 0]).astype(np.float32)
        labels.append(cv2.resize(layers, (columns, rows), interpolation=cv2.INTER_AREA).reshape(-1, 3))
    x, (person, things, labelled) = np.vstack(features), np.vstack(labels).T
    known = labelled > 0.7
    fitted = np.array(
        [_regress(x, person, 0.05, 1, 60), _regress(x[known], things[known] / labelled[known], 0.15, 2.5, 40)]
    )
    with atomic(out) as partial:
        save_file({"weight": fitted[:, :-1].T.copy(), "bias": fitted[:, -1].copy()}, partial)
