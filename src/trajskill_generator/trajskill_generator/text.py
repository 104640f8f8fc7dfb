"""Instructions as T5 features."""

import hashlib
import os
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import torch

from trajskill_core.arrays import Array
from trajskill_core.errors import InputError
from trajskill_core.files import atomic
from trajskill_generator.config import GeneratorConfig

MAX_CHARACTERS = 2000

Embed = Callable[[str], Array]
"""Gives an instruction's features (text_tokens, text_width), zero past its end."""


def load_text_encoder(config: GeneratorConfig) -> Embed:
    """T5; or, if TRAJSKILL_EMBEDDINGS names a folder, the features kept there, with T5 only for new sentences."""
    if not (folder := os.environ.get("TRAJSKILL_EMBEDDINGS")):
        return _load_t5(config)
    t5 = cache(lambda: _load_t5(config))

    def embed(instruction: str) -> Array:
        name = hashlib.sha256(repr((config.text_encoder, config.text_tokens, instruction)).encode()).hexdigest()
        path = Path(folder, f"{name[:32]}.npy")
        if not path.exists():
            with atomic(path) as partial:
                np.save(partial, t5()(instruction))
        return np.load(path)

    return embed


def _load_t5(config: GeneratorConfig) -> Embed:
    """Downloaded on first use and read from the Hugging Face cache afterwards."""
    import transformers

    transformers.logging.disable_progress_bar()

    def load(offline: bool) -> tuple[Callable[..., transformers.BatchEncoding], torch.nn.Module]:
        return (
            transformers.AutoTokenizer.from_pretrained(config.text_encoder, local_files_only=offline),
            transformers.T5EncoderModel.from_pretrained(config.text_encoder, local_files_only=offline),
        )

    try:
        tokenizer, model = load(offline=True)
    except (OSError, ValueError):
        try:
            tokenizer, model = load(offline=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"The text encoder {config.text_encoder} is not on this machine and could not be downloaded. "
                "Run once with access to huggingface.co, or copy its cache here and set HF_HOME."
            ) from error

    @lru_cache(maxsize=1024)
    @torch.inference_mode()
    def embed(instruction: str) -> Array:
        if len(instruction) > MAX_CHARACTERS:
            raise InputError(f"The instruction has {len(instruction)} characters; the limit is {MAX_CHARACTERS}.")
        sentence = " ".join(instruction.lower().split()).rstrip(".!")
        features = model(**tokenizer([sentence], return_tensors="pt", verbose=False)).last_hidden_state[0]
        if len(features) > config.text_tokens:  # squeezed rather than cut, so that no word is lost
            features = torch.nn.functional.adaptive_avg_pool1d(features.T, config.text_tokens).T
        unit = torch.nn.functional.rms_norm(features, features.shape[-1:]).numpy()
        return np.pad(unit, [(0, config.text_tokens - len(unit)), (0, 0)])

    return embed
