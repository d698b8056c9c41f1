"""Times served models beside TensorFlow: the first answer, many Examples, and a large vocabulary.

Usage: python benches/serving.py target/release        Needs: tensorflow, tf_keras
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

EXAMPLES = 100_000
WORDS = 1_000_000
BATCH = 1024
NUMERIC = [f"number{index}" for index in range(8)]
# Each with the size of its vocabulary.
CATEGORICAL = {"country": 200, "device": 10, "product": 5000, "shop": 300}


def save_tabular(folder: Path) -> None:
    """Numbers, vocabularies, a hashed id and a list of tags, into three dense layers and a label."""
    import tensorflow as tf
    import tf_keras as keras

    layers = keras.layers
    keras.utils.set_random_seed(0)
    schema = {name: tf.io.FixedLenFeature([1], tf.float32, [0.0]) for name in NUMERIC}
    schema |= {name: tf.io.FixedLenFeature([1], tf.string) for name in [*CATEGORICAL, "user"]}
    schema["tags"] = tf.io.VarLenFeature(tf.string)
    inputs = {name: keras.Input([1], dtype=own.dtype, name=name) for name, own in schema.items() if name != "tags"}
    inputs["tags"] = keras.Input([None], dtype=tf.string, name="tags", sparse=True)
    columns = [layers.Normalization(mean=0.5, variance=2.0, axis=None)(inputs[name]) for name in NUMERIC]
    for name, size in CATEGORICAL.items():
        ids = layers.StringLookup(vocabulary=[f"{name}{index}" for index in range(size)])(inputs[name])
        columns.append(layers.Flatten()(layers.Embedding(size + 1, 8)(ids)))
    columns.append(layers.Flatten()(layers.Embedding(10_000, 8)(layers.Hashing(10_000)(inputs["user"]))))
    tags = layers.StringLookup(vocabulary=[f"tag{index}" for index in range(50)], output_mode="multi_hot")
    hidden = layers.Concatenate()([*columns, tags(inputs["tags"])])
    for width in (128, 64):
        hidden = layers.Dense(width, "relu")(hidden)
    model = keras.Model(inputs, layers.Dense(3, "softmax")(hidden))

    def serve(examples: Any) -> dict[str, Any]:
        scores = model(tf.io.parse_example(examples, schema))
        return {"scores": scores, "label": tf.gather(["low", "middle", "high"], tf.argmax(scores, 1))}

    signature = tf.function(serve, [tf.TensorSpec([None], tf.string, "examples")])
    tf.saved_model.save(model, str(folder / "tabular"), signature)


def save_examples(folder: Path) -> None:
    import numpy as np
    import tensorflow as tf

    random = np.random.default_rng(0)

    def words(stem: str, size: int, count: int = 1) -> dict[str, Any]:
        return {"bytes_list": {"value": [f"{stem}{index}".encode() for index in random.integers(0, size, count)]}}

    for name, count in [("one", 1), ("many", EXAMPLES)]:
        with tf.io.TFRecordWriter(str(folder / f"{name}.tfrecord")) as writer:
            for _ in range(count):
                features: dict[str, Any] = {key: {"float_list": {"value": [random.normal()]}} for key in NUMERIC}
                features |= {key: words(key, size + 2) for key, size in (CATEGORICAL | {"user": 10**6}).items()}
                features["tags"] = words("tag", 55, int(random.integers(0, 6)))
                writer.write(tf.train.Example(features={"feature": features}).SerializeToString())


def save_vocabulary(folder: Path) -> None:
    import tensorflow as tf

    (folder / "words.txt").write_text("".join(f"word{index * 7919 % WORDS}\n" for index in range(WORDS)))
    root = tf.Module()
    lines = tf.lookup.TextFileInitializer(str(folder / "words.txt"), tf.string, -2, tf.int64, -1)
    root.table = tf.lookup.StaticHashTable(lines, -1)
    signature = tf.function(
        lambda words: {"ids": root.table.lookup(words)}, [tf.TensorSpec([None], tf.string, "words")]
    )
    tf.saved_model.save(root, str(folder / "vocabulary"), signature)
    with tf.io.TFRecordWriter(str(folder / "word.tfrecord")) as writer:
        writer.write(b"word12345")


def run_in_tensorflow(model: str, records: str, out: str) -> None:
    """Prints the seconds from the first record to the last output, once warm, and without saving the outputs."""
    import numpy as np
    import tensorflow as tf

    signature = tf.saved_model.load(model).signatures["serving_default"]
    batches = tf.data.TFRecordDataset(records).batch(BATCH).prefetch(2)
    signature(next(iter(batches)))
    start = time.perf_counter()
    outputs = [{key: value.numpy() for key, value in signature(batch).items()} for batch in batches]
    print(json.dumps({"seconds": time.perf_counter() - start}))
    joined = {key: np.concatenate([own[key] for own in outputs]) for key in outputs[0]}
    plain: dict[str, Any] = {key: own.astype("U") if own.dtype == object else own for key, own in joined.items()}
    np.savez(out, **plain)


def measure(command: list[Any]) -> dict[str, float]:
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    whole = time.perf_counter() - start
    if status or not process.stdout:
        raise SystemExit(f"failed: {command}")
    return {"process, s": whole, "examples, s": json.load(process.stdout)["seconds"], "MB": usage.ru_maxrss / 1024}


def require_same(ours: Path, theirs: Path) -> None:
    import numpy as np

    lines = [json.loads(line) for line in ours.read_text().splitlines()]
    for key, expected in np.load(theirs).items():
        got = np.array([line[key] for line in lines])
        if not (
            np.allclose(got, expected, 1e-4, 1e-5) if expected.dtype.kind == "f" else np.array_equal(got, expected)
        ):
            raise SystemExit(f"the output `{key}` is not TensorFlow's")


def compare(binary: Path, folder: Path, passes: int) -> None:
    for model, records in [("tabular", "one"), ("tabular", "many"), ("vocabulary", "word")]:
        source, samples = folder / model, folder / f"{records}.tfrecord"
        ours, theirs = folder / "ours.jsonl", folder / "theirs.npz"
        commands = {
            "tfinspect": [binary, "run", source, "--samples", samples, "-o", ours, "--format", "json"],
            "TensorFlow": [sys.executable, __file__, "--tensorflow", source, samples, theirs],
        }
        runs = [{name: measure(command) for name, command in commands.items()} for _ in range(passes)]
        subprocess.run([sys.executable, __file__, "--same", ours, theirs], check=True)
        for name in commands:
            medians = [f"{key} {statistics.median(run[name][key] for run in runs):8.3f}" for key in runs[0][name]]
            print(f"{model:10} {records:4} {name:10}", *medians, sep="  ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bin", type=Path, nargs="?", default=Path("target/release"))
    parser.add_argument("--keep", type=Path, help="a folder for the models, to use them again")
    parser.add_argument("--passes", type=int, default=5)
    # These run in processes of their own, whose memory a child would otherwise be charged with.
    parser.add_argument("--save", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--tensorflow", nargs=3, help=argparse.SUPPRESS)
    parser.add_argument("--same", type=Path, nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.tensorflow:
        return run_in_tensorflow(*options.tensorflow)
    if options.same:
        return require_same(*options.same)
    if options.save:
        options.save.mkdir(parents=True)
        for save in (save_tabular, save_examples, save_vocabulary):
            save(options.save)
        return None
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch, "models")
        if not folder.exists():
            subprocess.run([sys.executable, __file__, "--save", folder], check=True, capture_output=True)
        return compare(options.bin / "tfinspect", folder, options.passes)


if __name__ == "__main__":
    main()
