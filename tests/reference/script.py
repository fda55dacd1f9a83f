"""What `unsmear restore` does, as a PyTorch user would script it: script.py PHOTO PSF.npy OUT.

It is the peer of the whole command, start-up included. It is told the noise, and works in one piece.
"""

import sys

import numpy as np
import torch
from PIL import Image

from models import WEIGHTS, build
from ops import Observation


@torch.no_grad()
def main(photo: str, psf: str, out: str) -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = build("unified", WEIGHTS / "unified.safetensors", f16=device == "cuda").to(device).eval()
    image = torch.tensor(np.array(Image.open(photo)), device=device).permute(2, 0, 1)[None] / 255
    taps = torch.tensor(np.load(psf), dtype=torch.float32, device=device)[None, None]
    obs, frame = Observation.of(image, taps / taps.sum(), read=0.006, white=1, inexact=True)
    result = model(obs)[-1][frame][0].clamp(0, 1)
    Image.fromarray((255 * result).round().byte().permute(1, 2, 0).cpu().numpy()).save(out, quality=95)


if __name__ == "__main__":
    main(*sys.argv[1:])
