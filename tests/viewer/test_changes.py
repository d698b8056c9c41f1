"""`edited_cnn` has `adapter`, lacks `block_depthwise`, and has another stride in `pool` and weights in `classes`."""

import subprocess

import pytest


@pytest.fixture(params=["model", "snapshot"])
def older(request, models, tmp_path):
    if request.param == "model":
        return "layers/cnn"
    subprocess.run(["tfinspect", "snapshot", models / "layers/cnn", "-o", tmp_path / "cnn.yaml"], check=True)
    return tmp_path / "cnn.yaml"


def test_added_removed_and_changed_layers_are_marked(view, older):
    page = view("diff", older, "layers/edited_cnn", "--html")
    assert page.titles(".added") == ["adapter"]
    assert page.titles(".removed") == ["block_depthwise"]
    assert page.titles(".changed") == ["pool", "classes"]
    titles = page.titles()
    assert titles[titles.index("block_conv") :][:3] == ["block_conv", "block_depthwise", "residual"]
    assert page.page.locator(".edge.removed").count() == 2
    assert "adapter/" not in page.section("changes").text_content()
    page.click("pool")
    assert "strides" in page.section("changes").text_content()
    page.click("classes")
    assert "classes/kernel" in page.section("changes").text_content()
    assert page.titles(".changed") == ["MatMul", "BiasAdd"]
    assert "strides" in "".join(page.texts("body > table"))


def test_what_a_policy_ignores_is_not_marked(view):
    page = view("diff", "layers/cnn", "layers/edited_cnn", "--ignore", "pool", "--ignore", "adapter", "--html")
    assert (page.titles(".added"), page.titles(".changed")) == ([], ["classes"])


def test_a_changed_lookup_table_is_marked(view):
    page = view("diff", "releases/live", "releases/reworded", "--html")
    assert page.titles(".changed") == ["words"]
    assert "'password'" in page.section("changes").text_content()


def test_equal_models_have_no_marks(view):
    page = view("diff", "layers/lstms", "layers/lstms", "--html")
    assert len(page.titles()) == 7 and page.page.locator(".badge").count() == 0


def test_the_changed_computation_is_the_one_that_is_drawn(view, tmp_path):
    def function(name, op):
        body = f"%y = stablehlo.{op} %x : tensor<f32>\nreturn %y : tensor<f32>"
        return f"func.func @{name}(%x: tensor<f32>) -> tensor<f32> {{\n{body}\n}}\n"

    for op in ["sine", "cosine"]:
        (tmp_path / f"{op}.mlir").write_text(function("main", "tanh") + function("other", op))
    page = view("diff", tmp_path / "sine.mlir", tmp_path / "cosine.mlir", "--html")
    assert page.texts("#panel p")[0] == "other"
    assert (page.titles(".removed"), page.titles(".added")) == (["stablehlo.sine"], ["stablehlo.cosine"])
