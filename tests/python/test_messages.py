import ast
import inspect
import pickle
import re
import typing
import warnings
from importlib.metadata import metadata

import numpy as np
import pytest
import tfinspect
from tfinspect import Model, options


def test_an_error_has_its_file_place_and_hint(tmp_path):
    with pytest.raises(OSError) as missing:
        Model.open(tmp_path / "absent")
    assert isinstance(missing.value, tfinspect.FileError)
    assert (missing.value.file, missing.value.hint) == (tmp_path / "absent", "check the path")

    (tmp_path / "bad.mlir").write_text("func.func @main() {\n  %0 = ?\n}")
    with pytest.raises(tfinspect.InvalidInputError) as damaged:
        Model.open(tmp_path / "bad.mlir")
    copy = pickle.loads(pickle.dumps(damaged.value))
    assert (copy.line, copy.column, str(copy)) == (2, 8, str(damaged.value))


def test_a_hint_is_python_that_works(models):
    model = Model.open(models / "toolbox/strings")
    with pytest.raises(tfinspect.UnsupportedError, match="AsString") as refused:
        model.convert()
    suggested = re.findall(r"(inputs|outputs)=(\[.*?\])", refused.value.hint)
    cut = {name: ast.literal_eval(value) for name, value in suggested}
    assert "stablehlo.gather" in model.convert(**cut, shapes={cut["inputs"][0]: [None]}).to_text()


def test_a_wrong_request_says_what_there_is(models):
    model = Model.open(models / "keras_mlp/model")
    wrong = [
        (lambda: model.run({"pixels": [1.0]}), "features"),
        (lambda: model.run(np.zeros((1, 12), np.int32)), "astype"),
        (lambda: model.run(np.zeros(12)), "batch dimension"),
        (lambda: model.run(np.zeros((1, 12), "M8[s]")), "astype"),
        (lambda: model.run(np.zeros((1, 12), object)), "numeric dtype"),
        (lambda: model.run("inputs.npz"), "numpy.load"),
        (lambda: model.session(signature="absent"), "signature="),
        (lambda: model.signatures(tags="train"), "serve"),
        (lambda: model.weight("absent"), "sequential/dense/kernel"),
    ]
    for call, hint in wrong:
        with pytest.raises(tfinspect.UsageError) as raised:
            call()
        assert hint in raised.value.hint


def test_a_misspelt_or_mistyped_keyword_is_named(models):
    model = Model.open(models / "keras_mlp/model")
    for keywords, name in [
        ({"shape": {}}, "'shape'"),
        ({"composites": "no"}, "composites="),
        ({"shapes": "1,2"}, "shapes="),
    ]:
        with pytest.raises(TypeError, match=name):
            model.convert(**keywords)


def test_a_failing_assertion_has_its_own_class(module_of):
    check = "check.expect_eq_const %x, dense<1> : tensor<i32>"
    with pytest.raises(tfinspect.CheckFailedError):
        Model.open(module_of("tensor<i32>", check)).run(2)


def test_a_name_cannot_steer_a_terminal(tmp_path):
    (tmp_path / "g.pbtxt").write_text(
        "node { name: 'x' op: 'Const' attr { key: 'dtype' value { type: DT_FLOAT } }"
        "  attr { key: 'value' value { tensor { dtype: DT_FLOAT } } } }"
        r"node { name: 'a\033[2J' op: 'Mystery' input: 'x' }"
    )
    model = Model.open(tmp_path / "g.pbtxt")
    with pytest.raises(tfinspect.Error) as raised:
        model.convert(outputs="a\033[2J")
    assert all(
        "\033" not in text and "[2J" in text for text in [str(raised.value), str(model.layers(outputs="a\033[2J"))]
    )


def test_notes_are_warnings_at_the_callers_line(models):
    model = Model.open(models / "toolbox/model")
    session = model.session(signature="count")
    for call in [
        lambda: session.run([1]),
        lambda: model.run([1], signature="count"),
        lambda: model.convert(signature="count"),
    ]:
        with pytest.warns(tfinspect.ResultWarning, match="keep_variables=True") as caught:
            call()
        assert [warning.filename for warning in caught] == [__file__]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert session.run([1])["total"] == 11


def test_every_documented_keyword_is_taken(models, tmp_path):
    model = Model.open(models / "keras_mlp/model")
    calls = [
        (model.summary, options.Graph),
        (model.layers, options.Selection),
        (model.session, options.Run),
        (lambda **keywords: model.evaluate({"features": np.zeros((1, 12))}, **keywords), options.Evaluate),
        (model.convert, options.Convert),
        (lambda **keywords: model.export(tmp_path / "m.mlir", **keywords), options.Export),
        (lambda **keywords: tfinspect.diff(model, model, **keywords), options.Diff),
    ]
    for call, documented in calls:
        assert call(**dict.fromkeys(typing.get_type_hints(documented))) is not None


def test_all_that_is_public_has_a_docstring():
    classes = [tfinspect.Model, tfinspect.Session, tfinspect.Module]
    members = [member for own in classes for name, member in vars(own).items() if not name.startswith("_")]
    exported = [getattr(module, name) for module in (tfinspect, tfinspect.reports) for name in module.__all__]
    assert [member for member in members + exported if not inspect.getdoc(member)] == []


def test_the_package_and_its_commands_have_one_version(command):
    assert metadata("tfinspect")["Version"] == tfinspect.__version__
    assert metadata("tfinspect").get_all("Requires-Dist") == ["numpy>=1.24"]
    for program in ["tfinspect", "tfconvert"]:
        assert command(program, "--version").stdout.split() == [program, tfinspect.__version__]
