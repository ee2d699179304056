# SPDX-License-Identifier: MIT
"""How often a pretrained classifier's top answer changes with the way that a picture is resized.

It needs timm, and downloads the model.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image

import gpubuf

CROPS = 8  # of each photograph


def resized(square: Image.Image, side: int) -> dict[str, torch.Tensor]:
    """Colours from 0 to 1, by each way."""
    form, pixels, ways = gpubuf.Format("RGB3", *square.size), np.asarray(square), {}
    for name in "bicubic", "bilinear":
        small = np.array(square.resize((side, side), Image.Resampling[name.upper()]))
        ways[f"Pillow, {name}"] = torch.from_numpy(small).permute(2, 0, 1) / 255
    for title, convert in {
        "bicubic": gpubuf.Converter(form, (side, side), interpolation="bicubic"),
        "bilinear": gpubuf.Converter(form, (side, side)),
        "not antialiased": gpubuf.Converter(form, (side, side), antialias=False),
    }.items():
        ways[f"gpubuf, {title}"] = convert(pixels, torch.empty(convert.shape))
    return ways


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photographs", type=Path, nargs="+")
    parser.add_argument("--model", default="resnet50.a1_in1k")
    options = parser.parse_args()
    model = timm.create_model(options.model, pretrained=True).eval()
    config = timm.data.resolve_model_data_config(model)
    own = timm.data.create_transform(**config)
    normalise = own.transforms[-1]
    size = config["input_size"][-1]
    side = int(size / config["crop_pct"])
    margin = round((side - size) / 2)
    centre = slice(margin, margin + size)

    random = np.random.default_rng(1)
    changes: Counter[str] = Counter()
    for path in options.photographs:
        photograph = Image.open(path).convert("RGB")
        for _ in range(CROPS):
            length = int(min(photograph.size) * random.uniform(0.6, 1))
            x, y = (int(random.integers(whole - length + 1)) for whole in photograph.size)
            square = photograph.crop((x, y, x + length, y + length))
            ways = resized(square, side)
            batch = [own(square), *(normalise(one[:, centre, centre]) for one in ways.values())]
            with torch.inference_mode():
                expected, *answers = model(torch.stack(batch)).argmax(1).tolist()
            for way, answer in zip(ways, answers, strict=True):
                changes[way] += answer != expected
    for way, count in changes.items():
        print(f"{way}: {count} of {CROPS * len(options.photographs)}")


if __name__ == "__main__":
    main()
