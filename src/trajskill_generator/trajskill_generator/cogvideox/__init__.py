"""The `cogvideox` preset: 49 frames at the pretrained model's own size, 480 × 720."""
