import numpy as np
import pytest
import tfinspect
from tfinspect import Model


def test_a_module_in_memory_gives_the_frameworks_outputs(models, tmp_path):
    module = Model.open(models / "keras_mlp/model").convert(shapes={"features": (2, None)})
    assert "tensor<2x12xf32>" in module.to_text()
    module.save(tmp_path / "saved.mlirbc")
    assert (tmp_path / "saved.mlirbc").read_bytes() == module.to_bytecode()
    assert b"StableHLO_v1.5.0" in module.to_bytecode("1.5.0")
    run = Model.open(tmp_path / "saved.mlirbc").evaluate(
        models / "keras_mlp/inputs-0.npz", expect=models / "keras_mlp/outputs-0.npz"
    )
    assert run and run.comparisons[0].elements == 10


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({"compiler": "iree"}, "--for iree"),
        ({"no_dynamic_reshape": True, "strip_locations": True}, "--no-dynamic-reshape --strip-locations"),
        ({"composites": True, "shapes": {"ids": [2, 3]}}, "--composites --shape ids=2,3"),
        ({"all_signatures": True, "explicit_state": True}, "--all-signatures --state explicit"),
        ({"signature": "embed", "gradients": "variables"}, "--signature embed --grad variables"),
        ({"outputs": "pooled", "elide_constants": True, "tags": ["serve"]}, "--outputs pooled --elide-constants"),
    ],
)
def test_each_option_does_what_its_flag_does(models, command, tmp_path, options, flags):
    Model.open(models / "toolbox/model").export(tmp_path / "own.mlir", **options)
    assert (tmp_path / "own.mlir").read_text() == command("tfconvert", models / "toolbox/model", *flags.split()).stdout


@pytest.mark.parametrize(("name", "form"), [("m.mlir", None), ("m.mlirbc", None), ("m", "saved_model")])
def test_recorded_arrays_verify_an_export(models, tmp_path, name, form):
    feeds, expected = (
        [dict(np.load(models / f"keras_cnn/{end}-{n}.npz")) for n in (0, 1)] for end in ("inputs", "outputs")
    )
    model = Model.open(models / "keras_cnn/model")
    report = model.export(
        tmp_path / name, format=form, feed=feeds[0], expect=expected[0], recordings=[(feeds[1], expected[1])]
    )
    (evidence,) = report.verification.evidence
    assert report.verification and evidence.has_recorded_outputs and len(evidence.trials) == 2
    assert (tmp_path / name).exists()


def test_a_wrong_output_raises_and_nothing_is_written(models, tmp_path):
    expected = {key: value + 0.01 for key, value in np.load(models / "keras_mlp/outputs-0.npz").items()}
    with pytest.raises(tfinspect.VerificationError, match="NOT verified") as raised:
        Model.open(models / "keras_mlp/model").export(
            tmp_path / "m.mlir", feed=models / "keras_mlp/inputs-0.npz", expect=expected
        )
    assert raised.value.report.verification.verdict == "refuted"
    assert not list(tmp_path.iterdir())


def test_a_served_model_is_split(models, tmp_path):
    model = Model.open(models / "served/model")
    assert model.export(
        tmp_path / "parts", format="split", feed=models / "served/inputs.json", expect=models / "served/outputs.npz"
    ).verification


def test_quantizing_options_do_what_their_flags_do(models, command):
    path = models / "quantizing/model"
    module = Model.open(path).convert(quantize="weights", quantize_skip="hidden", quantized_types=True)
    flags = "--quantize weights --quantize-skip hidden --quantized-types"
    assert module.to_text() == command("tfconvert", path, *flags.split()).stdout


def test_arrays_calibrate_as_their_files_do(models):
    model, folder = Model.open(models / "quantizing/model"), models / "quantizing/calibration"
    arrays = [dict(np.load(path)) for path in sorted(folder.iterdir())]
    module = model.convert(quantize="static", calibrate=arrays, percentile=99.9)
    assert module.to_text() == model.convert(quantize="static", calibrate=folder, percentile=99.9).to_text()
    assert module.quantization[0].quantized_bytes < module.quantization[0].float_bytes / 2


def test_state_and_weights_are_within_reach(models, tmp_path):
    model = Model.open(models / "toolbox/model")
    assert model.convert(signature="count", explicit_state=True).first_state == {"state/total": 10}
    model.export_weights(tmp_path / "all.npz")
    np.testing.assert_array_equal(np.load(tmp_path / "all.npz")["table"], model.weights()["table"])


@pytest.mark.parametrize(
    "options",
    [
        {"calibrate": "samples"},
        {"verify": False, "expect": "out.npz"},
        {"target_version": "1.0.0"},
        {"rtol": float("nan")},
        {"compiler": "gcc"},
        {"quantize": "static", "calibration_method": "mse", "percentile": 99},
    ],
)
def test_an_option_that_would_do_nothing_is_refused(models, tmp_path, options):
    with pytest.raises(tfinspect.UsageError) as raised:
        Model.open(models / "keras_mlp/model").export(tmp_path / "m.mlir", **options)
    assert raised.value.hint and not list(tmp_path.iterdir())
