"""Quantizes BERT-base and ResNet-50, and prints the time, the size and the error of each conversion.

    pip install 'transformers<5' numpy
    python benches/quantize.py LARGE [--bin target/release]

LARGE is the folder that benches/large.py wrote. BERT is measured on passages of this project's licence. ResNet-50 is
calibrated on 32 seeded images, and measured on as many others. The exit status is 1 if a conversion takes 20 s or more,
or if its file is over 30% of the float one.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from case import Arrays
from large import BERT, images

MOST_SECONDS = 20
MOST_SHARE = 0.3
TOKENS = 128
IMAGES = 32


def passages() -> list[Arrays]:
    from transformers import AutoTokenizer

    text = (Path(__file__).parent.parent / "LICENSE").read_text()
    cut = AutoTokenizer.from_pretrained(BERT)(
        text, max_length=TOKENS, truncation=True, padding="max_length", return_overflowing_tokens=True
    )
    keys = ["input_ids", "attention_mask", "token_type_ids"]
    return [{key: np.array([cut[key][at]], np.int32) for key in keys} for at in range(len(cut["input_ids"]))]


def saved(samples: list[Arrays], folder: Path) -> Path:
    folder.mkdir()
    for number, sample in enumerate(samples):
        np.savez(folder / f"{number:02}.npz", allow_pickle=False, **sample)
    return folder


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("large", type=Path)
    parser.add_argument("--bin", type=Path, default=Path("target/release"))
    options = parser.parse_args()

    is_short = False
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        module, report = scratch / "model.mlirbc", scratch / "report.json"

        def convert(model: str, *flags: object) -> float:
            words = [options.bin / "tfconvert", options.large / model / "model", "-o", module, *flags]
            start = time.perf_counter()
            subprocess.run([str(word) for word in words], check=True, capture_output=True)
            return time.perf_counter() - start

        text = saved(passages(), scratch / "text")
        calibration, held_out = (
            saved([{"image": image[None]} for image in images(IMAGES, seed)], scratch / f"images{seed}")
            for seed in (2, 3)
        )
        conversions = [
            ("bert_base", "weights", ["--samples", text]),
            ("bert_base", "dynamic", ["--samples", text]),
            ("resnet50", "weights", ["--samples", held_out]),
            ("resnet50", "static", ["--calibrate", calibration, "--samples", held_out]),
        ]
        for model, mode, flags in conversions:
            convert(model)
            float_bytes = module.stat().st_size
            seconds = convert(model, "--quantize", mode, "--report", report, *flags)
            share = module.stat().st_size / float_bytes
            (loss,) = json.loads(report.read_text())["signatures"]
            print(f"{model} {mode}: {seconds:.1f} s with {loss['examples']} examples measured, {share:.1%} of the size")
            for output in loss["outputs"]:
                print(f"  {output['key']}: error {output['error']:.2%}, top-1 agreement {output['top1_agreement']:.1%}")
            is_short |= seconds >= MOST_SECONDS or share > MOST_SHARE
    return int(is_short)


if __name__ == "__main__":
    sys.exit(main())
