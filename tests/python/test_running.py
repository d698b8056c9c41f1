import base64
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tfinspect
from tfinspect import Model


def assert_close(got, expected):
    assert got.keys() == expected.keys()
    for key in expected:
        assert got[key].dtype == expected[key].dtype
        np.testing.assert_allclose(got[key], expected[key], rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", ["keras_mlp", "keras_cnn", "jax_mlp", "tf1_partitioned"])
@pytest.mark.parametrize("engine", ["fast", "reference"])
def test_a_session_gives_the_frameworks_outputs(models, name, engine):
    session = Model.open(models / name / "model").session(engine=engine)
    for size in (0, 1):
        outputs = session(np.load(models / name / f"inputs-{size}.npz"))
        assert_close(outputs, np.load(models / name / f"outputs-{size}.npz"))


def test_any_form_of_an_array_gives_the_same(models):
    model = Model.open(models / "keras_mlp/model")
    features = np.load(models / "keras_mlp/inputs-1.npz")["features"]
    expected = np.load(models / "keras_mlp/outputs-1.npz")
    strided = np.repeat(features, 2, axis=1)[:, ::2]
    for form in [
        features.astype(">f4"),
        features.astype("f8"),
        np.asfortranarray(features),
        strided,
        np.ma.masked_array(features, mask=True),
        features.tolist(),
    ]:
        assert_close(model.run(form), expected)
        assert_close(model.run({"features": form}), expected)
    assert_close(model.run([[1] * 12]), model.run(np.ones((1, 12), np.float32)))


@pytest.mark.parametrize(
    ("mlir", "dtype"),
    [("i1", "?"), ("i8", "i1"), ("ui16", "u2"), ("i64", "i8"), ("ui64", "u8"), ("f16", "f2"), ("complex<f64>", "c16")],
)
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
def test_each_type_and_shape_comes_back_unchanged(module_of, mlir, dtype, shape):
    array = (np.arange(int(np.prod(shape))).reshape(shape) + 1).astype(dtype)
    result = Model.open(module_of(f"tensor<{''.join(f'{size}x' for size in shape)}{mlir}>")).run(array)["result0"]
    np.testing.assert_array_equal(result, array, strict=True)


def test_a_type_that_numpy_lacks_is_widened(module_of):
    result = Model.open(module_of("tensor<2xbf16>")).run(np.array([1.5, 1 + 2**-10], np.float32))["result0"]
    np.testing.assert_array_equal(result, np.array([1.5, 1], np.float32), strict=True)


def test_outputs_are_the_callers_own(module_of):
    session = Model.open(module_of("tensor<2xf32>", "%y = stablehlo.negate %x : tensor<2xf32>", "%y")).session()
    first = session.run([1, 2])["result0"]
    first += 10
    assert session.run([3, 4])["result0"].tolist() == [-3, -4]
    assert first.tolist() == [9, 8]


def test_examples_go_in_and_labels_come_out(models):
    written = json.loads((models / "served/inputs.json").read_text())["examples"]
    examples = [base64.b64decode(example["b64"]) for example in written]
    expected = np.load(models / "served/outputs.npz")
    outputs = Model.open(models / "served/model").run(examples)
    assert outputs["label"].dtype == object
    assert outputs["label"].tolist() == expected["label"].tolist()
    np.testing.assert_allclose(outputs["scores"], expected["scores"], rtol=1e-4)


def test_strings_keep_every_byte(models):
    model = Model.open(models / "served/odd")
    for words in [["é", "ab"], np.array(["é", "ab"]), np.array(["é".encode(), b"ab"]), [b"a\0", b"\0\0"]]:
        assert model.run(words, signature="running")["letters"].tolist() == [2, 4]
    assert model.run([], signature="running")["letters"].shape == (0,)
    assert model.run(b"\xff\0ab\0", signature="pad")["padded"].item() == b"\xff\0ab\0"


def test_a_session_can_keep_its_variables(models):
    session = Model.open(models / "toolbox/model").session(signature="count", keep_variables=True)
    assert [session.run([1, 2])["total"] for _ in range(2)] == [13, 16]
    assert session.variables() == {"total": 16}
    session.reset_variables()
    assert session.run([1, 2])["total"] == 13


def test_threads_share_a_session(models):
    session = Model.open(models / "keras_cnn/model").session()
    feeds, expected = (
        [dict(np.load(models / f"keras_cnn/{end}-{n}.npz")) for n in (0, 1)] for end in ("inputs", "outputs")
    )
    with ThreadPoolExecutor(4) as pool:
        for index, outputs in enumerate(pool.map(session.run, feeds * 20)):
            assert_close(outputs, expected[index % 2])


def test_gradients_are_those_of_arithmetic(module_of):
    model = Model.open(module_of("tensor<2xf32>", "%y = stablehlo.multiply %x, %x : tensor<2xf32>", "%y"))
    outputs = model.run({"arg0": [3, 4], "cotangent/result0": [1, 10]}, gradients="inputs")
    assert outputs["gradient/arg0"].tolist() == [6, 80]
    check = model.evaluate(random_seed=1, gradients="inputs", check_gradients=True).gradient_check
    assert check.slopes[0].outcome == "agrees"


def test_a_run_is_compared_and_bisected(models):
    model, folder = Model.open(models / "toolbox/model"), models / "toolbox"
    expected = dict(np.load(folder / "outputs.npz"))
    good = model.evaluate(folder / "inputs.npz", expect=expected, profile=True, repeat=1)
    assert good and good.comparisons[0].differing == 0 and good.profile and good.median_ms > 0
    assert_close(good.values, expected)
    assert not model.evaluate(folder / "inputs.npz", expect={"scores": expected["scores"] + 1})
    assert model.evaluate(folder / "inputs.npz", bisect=folder / "intermediates.npz")
    planted = model.evaluate(folder / "inputs.npz", bisect=folder / "planted.npz")
    assert not planted and planted.bisection.first_mismatch.differing == 1


def test_samples_are_run_and_measured(models, tmp_path):
    report = Model.open(models / "served/model").run_samples(
        models / "served/reviews.tfrecord", output=tmp_path / "o.jsonl"
    )
    labels = [json.loads(line)["label"].encode() for line in (tmp_path / "o.jsonl").read_text().splitlines()]
    assert report.examples == 5 and labels == np.load(models / "served/outputs.npz")["label"].tolist()

    model = Model.open(models / "keras_mlp/model")
    feeds = [dict(np.load(models / f"keras_mlp/inputs-{size}.npz")) for size in (0, 1)]
    scores = np.concatenate([np.load(models / f"keras_mlp/outputs-{size}.npz")["output_0"] for size in (0, 1)])
    (stats,) = model.calibrate(feeds, taps="*Softmax", bins=4).stats
    assert (stats.elements, sum(stats.histogram)) == (scores.size, scores.size)
    assert stats.max == pytest.approx(scores.max(), rel=1e-4)


def test_a_number_of_threads_changes_no_result(models):
    tfinspect.set_threads(1)
    try:
        outputs = Model.open(models / "keras_cnn/model").run(np.load(models / "keras_cnn/inputs-0.npz"))
    finally:
        tfinspect.set_threads(None)
    assert_close(outputs, np.load(models / "keras_cnn/outputs-0.npz"))
