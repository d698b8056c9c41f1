import dataclasses
import gc
import json
import sys
from pathlib import Path

import numpy as np
import pytest
import tfinspect
from tfinspect import Model, reports


def assert_has_every_field(value):
    """No field of the JSON is missing from its dataclass, at any depth."""
    if isinstance(value, reports.Record):
        names = {field.name for field in dataclasses.fields(value)}
        assert value.to_dict().keys() <= names, type(value)
        value = [getattr(value, name) for name in names - {"_json"}]
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else []:
        assert_has_every_field(inner)


@pytest.mark.parametrize(
    "name", ["keras_cnn/model", "jax_mlp/model", "served/model", "effects/model", "loading/default"]
)
def test_each_report_is_that_of_its_command(models, report_of, name):
    path = models / name
    model = Model.open(path)
    for subject, report in [("summary", model.summary()), ("check", model.check()), ("audit", model.audit())]:
        assert report.to_dict() == report_of(subject, path)
        assert_has_every_field(report)
    listed = [
        (model.meta_graphs(), ["signatures"], ["meta_graphs"]),
        (model.variables(stats=True), ["variables", "--stats"], ["variables", "constants"]),
        (model.tables(), ["tables"], ["tables"]),
        (model.ops(), ["ops"], ["ops"]),
        (model.all_ops(), ["ops", "--all"], ["ops"]),
        (model.modules(), ["modules"], ["modules"]),
        (model.functions(), ["graph"], ["functions"]),
    ]
    for records, (subject, *flags), fields in listed:
        whole = report_of(subject, path, *flags)
        assert [record.to_dict() for record in records] == [row for field in fields for row in whole[field]]
        assert_has_every_field(records)


def test_the_reports_of_work_have_every_field(models, tmp_path):
    toolbox, releases = Model.open(models / "toolbox/model"), models / "releases"
    feed = models / "toolbox/inputs.npz"
    samples = models / "quantizing/calibration"
    quantized = Model.open(models / "quantizing/model").export(
        tmp_path / "q.mlir", quantize="static", calibrate=samples, verify=True
    )
    assert_has_every_field(
        [
            toolbox.layers(),
            toolbox.cost(),
            toolbox.evaluate(feed, bisect=models / "toolbox/planted.npz", profile=True, repeat=1),
            toolbox.evaluate(feed, gradients="variables", check_gradients=True),
            toolbox.calibrate([feed]),
            quantized,
            tfinspect.diff(releases / "live", releases / "drifted", samples=releases / "tickets.tfrecord"),
        ]
    )


def test_signatures_read_like_python(models):
    spec = Model.open(models / "keras_mlp/model").signatures()["serving_default"].inputs["features"]
    assert (spec.dtype, spec.shape, str(spec)) == ("float32", (None, 12), "float32[?, 12]")
    features = (
        Model.open(models / "served/model").signatures(tags="serve")["serving_default"].inputs["examples"].features
    )
    assert features["text"].required and not features["stars"].required


def test_layers_are_those_of_keras(models):
    recorded = json.loads((models / "layers/cnn.json").read_text())
    report = Model.open(models / "layers/cnn").layers(shapes={"image": (2, None, None, None)})
    rows = [(layer.name, layer.kind, layer.outputs[0].shape, layer.parameters) for layer in report.layers[1:-1]]
    assert rows == [(row["name"], row["class"], (2, *row["shape"][1:]), row["parameters"]) for row in recorded]
    assert str(report).splitlines()[2].split()[:2] == ["stem", "Conv2D"]


def test_weights_compute_the_model(models):
    weights = Model.open(models / "keras_mlp/model").weights()
    gc.collect()
    x = np.load(models / "keras_mlp/inputs-0.npz")["features"]
    hidden = np.maximum(x @ weights["sequential/dense/kernel"] + weights["sequential/dense/bias"], 0)
    powers = np.exp(hidden @ weights["sequential/dense_1/kernel"] + weights["sequential/dense_1/bias"])
    expected = np.load(models / "keras_mlp/outputs-0.npz")["output_0"]
    np.testing.assert_allclose(powers / powers.sum(1, keepdims=True), expected, rtol=1e-4)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the process's mappings")
def test_a_weight_is_the_mapped_file_itself_and_cannot_be_written(models):
    kernel = Model.open(models / "keras_mlp/model").weight("sequential/dense/kernel")
    gc.collect()
    mappings = [
        line.split()[0].split("-")
        for line in Path("/proc/self/maps").read_text().splitlines()
        if "variables.data" in line
    ]
    assert any(int(start, 16) <= kernel.ctypes.data < int(end, 16) for start, end in mappings)
    with pytest.raises(ValueError):
        kernel.setflags(write=True)


def test_statistics_are_numpys(models):
    model = Model.open(models / "keras_mlp/model")
    (row,) = model.variables("dense/kernel", stats=True)
    kernel = model.weight(row.key).astype(np.float64)
    assert [row.min, row.max, row.mean, row.std] == pytest.approx(
        [kernel.min(), kernel.max(), kernel.mean(), kernel.std()]
    )


def test_tables_have_their_entries(models):
    model = Model.open(models / "served/model")
    (table,) = model.tables()
    words = [b"good", b"great", b"bad", b"awful", b"not", b"film"]
    assert model.table(table.name).to_dict() == {word: index for index, word in enumerate(words)}
    odd = Model.open(models / "served/odd")
    assert odd.table(odd.tables()[0].name).to_dict() == {b"a": 10, b"b": 20}
    (keys,) = odd.variables("keys")
    assert sorted(odd.weight(keys.key)) == [b"a", b"b"]


def test_an_embedded_module_opens_by_itself(models, tmp_path):
    (module,) = Model.open(models / "layers/flax").modules()
    (tmp_path / "own.mlirbc").write_bytes(module.data)
    assert Model.open(tmp_path / "own.mlirbc").check()


def test_a_verdict_is_the_reports_truth(models):
    model = Model.open(models / "effects/model")
    found = model.audit()
    assert not found and model.audit(allow=[finding.op for finding in found.findings])


def test_pictures_are_those_of_the_command(models, command):
    path = models / "layers/frames.pb"
    model = Model.open(path)
    for form, text in [("svg", model.to_svg()), ("dot", model.to_dot()), ("html", model.to_html())]:
        assert text == command("tfinspect", "graph", path, "--format", form).stdout


def test_reprs_are_short_and_say_what_matters(models):
    model = Model.open(models / "keras_mlp/model")
    assert repr(model) == f"tfinspect.Model.open({str(models / 'keras_mlp/model')!r})"
    assert repr(model.session()) == "<tfinspect.Session ('features': float32[?, 12]) -> ('output_0': float32[?, 5])>"
    assert repr(model.ops()[0]) == "OpCount(op='ReadVariableOp', count=4, convertible=True, runs=True)"
    assert len(repr(Model.open(models / "layers/lstms").functions()[2]).splitlines()) < 60
