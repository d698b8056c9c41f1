"""Times quantized models beside their float originals, and beside ONNX Runtime's own quantization of them.

    python benches/int8.py LARGE [--bin target/release] [--rounds N]

peers.py says what to install, and LARGE is the folder that large.py wrote. Each side is calibrated on the input that it
is timed on, so the errors only show that it computes the model. The exit status is 1 if a quantized model is less than
1.3 times as fast as its original.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
from peers import Arrays, as_onnx, onnxruntime_call, read_inputs
from speed import in_turn, output_of, own_calls, peer_calls

MODELS = ["resnet50", "bert_base"]
MODES = ["static", "dynamic"]
LEAST_RATIO = 1.3
CALLS = 20


def quantize_for_onnxruntime(model: Path, mode: str, feed: Arrays, out: Path) -> None:
    """As its documentation advises for x86: a scale for each channel, unsigned activations and signed weights."""
    from onnxruntime import quantization

    class OneSample:
        def __init__(self) -> None:
            self.samples = iter([dict(feed)])

        def get_next(self) -> Arrays | None:
            return next(self.samples, None)

    prepared = out.with_name("prepared.onnx")
    quantization.quant_pre_process(as_onnx(model), prepared, skip_symbolic_shape=True)
    if mode == "dynamic":
        quantization.quantize_dynamic(prepared, out, op_types_to_quantize=["MatMul", "Conv"], per_channel=True)
    else:
        unsigned = quantization.QuantType.QUInt8
        quantization.quantize_static(prepared, out, OneSample(), per_channel=True, activation_type=unsigned)


def largest_error(got: Arrays, wanted: Arrays) -> float:
    return max(float(np.linalg.norm(got[key] - wanted[key]) / np.linalg.norm(wanted[key])) for key in wanted)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("large", type=Path)
    parser.add_argument("--bin", type=Path, default=Path("target/release"))
    parser.add_argument("--rounds", type=int, default=3, metavar="N")
    options = parser.parse_args()

    is_short = False
    with tempfile.TemporaryDirectory() as scratch:
        own, peer, outputs = (Path(scratch, name) for name in ("own.mlirbc", "peer.onnx", "outputs.npz"))
        for name, mode in ((name, mode) for name in MODELS for mode in MODES):
            model, inputs, recorded = (
                options.large / name / part for part in ("model", "inputs-0.npz", "outputs-0.npz")
            )
            feed, wanted = read_inputs(inputs), read_inputs(recorded)
            calibration = ["--calibrate", inputs] if mode == "static" else []
            output_of(options.bin / "tfconvert", model, "--quantize", mode, *calibration, "-o", own)
            output_of(options.bin / "tfinspect", "run", own, "--feed", inputs, "-o", outputs)
            quantize_for_onnxruntime(model, mode, feed, peer)
            own_error = largest_error(read_inputs(outputs), wanted)
            peer_error = largest_error(onnxruntime_call(peer, feed)(), wanted)
            timers = {
                "float": own_calls(options.bin, CALLS, model, "--feed", inputs),
                "int8": own_calls(options.bin, CALLS, own, "--feed", inputs),
                "peer": peer_calls(CALLS, peer, inputs, "--engine", "onnxruntime"),
            }
            times = in_turn(timers, options.rounds)
            ratio = times["float"] / times["int8"]
            print(
                f"{name:10} {mode:8} float {times['float']:6.1f} ms   int8 {times['int8']:6.1f} ms   {ratio:.2f}x   "
                f"error {own_error:.1%}   ONNX Runtime {times['peer']:6.1f} ms, error {peer_error:.1%}",
                flush=True,
            )
            is_short |= ratio < LEAST_RATIO
    return int(is_short)


if __name__ == "__main__":
    sys.exit(main())
