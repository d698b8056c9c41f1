import json
import re

import pytest


@pytest.fixture
def cnn(view):
    return view("graph", "layers/cnn", "-o")


def test_it_opens_on_the_authors_layers_in_order_with_their_shapes(cnn, models):
    recorded = json.loads((models / "layers/cnn.json").read_text())
    names = [layer["name"] for layer in recorded]
    assert cnn.titles() == ["image", *names, "scores"]
    tops = [cnn.box(name).bounding_box()["y"] for name in names]
    assert tops == sorted(set(tops))
    shapes = [", ".join(str(size or "?") for size in layer["shape"]) for layer in recorded]
    assert sorted(cnn.texts(".label")) == sorted(f"float32[{shape}]" for shape in ["?, 16, 16, 3", *shapes])


def test_a_click_opens_a_layer_and_there_are_four_ways_back(cnn):
    ways = [
        lambda: cnn.page.click("#up"),
        lambda: cnn.page.click("#trail button >> nth=0"),
        lambda: cnn.press("Escape"),
        cnn.page.go_back,
    ]
    for go_back in ways:
        cnn.click("block_conv")
        assert (cnn.trail(), cnn.titles()) == (["block_conv"], ["Conv2D", "BiasAdd", "Relu"])
        assert cnn.texts(".outside .title") == ["stem_relu", "block_depthwise"]
        go_back()
        cnn.box("residual").wait_for()
        assert cnn.trail() == []


def test_a_node_shows_its_attributes_inputs_outputs_cost_and_weights(cnn):
    cnn.click("stem")
    cnn.click("Conv2D")
    assert cnn.titles(".selected") == ["Conv2D"]
    assert "'SAME'" in cnn.section("attributes").text_content()
    assert cnn.section("inputs").locator("code").all_text_contents() == [
        "float32[?, 16, 16, 3]",
        "stem/kernel",
        "float32[3, 3, 3, 8]",
    ]
    assert "float32[?, 16, 16, 8]" in cnn.section("outputs").text_content()
    cost = cnn.section("cost").text_content()
    assert f"parameters{3 * 3 * 3 * 8} " in cost and f"FLOPs{2 * 3 * 3 * 3 * 16 * 16 * 8 / 1000:.1f}k" in cost
    assert sum(map(int, cnn.texts(".histogram title"))) == 3 * 3 * 3 * 8
    cnn.section("outputs").get_by_role("button").click()
    assert cnn.titles(".selected") == ["BiasAdd"]


def test_a_weights_statistics_are_those_of_arithmetic(view):
    frames = view("graph", "layers/frames.pb", "-o")
    frames.click("repeat")
    # The kernel is 0, 1/16, .. 15/16.
    deviation = ((16**2 - 1) / 12) ** 0.5 / 16
    assert frames.section("weights").locator("small").all_text_contents() == [
        "min 0max 0.9375",
        f"mean 0.4688 · std {deviation:.4} · 1 zeros",
    ]


def test_a_loop_is_one_box_and_its_states_run_back(view):
    lstms = view("graph", "layers/lstms", "-o")
    assert lstms.titles() == ["series", "lstm_0", "lstm_1", "lstm_2", "lstm_3", "forecast", "output_0"]
    assert lstms.page.locator(".repeat").count() == 4
    lstms.click("lstm_0")
    lstms.click("while")
    # The two states of an LSTM, and the list of its outputs.
    assert len(lstms.titles(".state")) == lstms.page.locator(".edge.upwards").count() == 3
    assert "lstm_cell" in lstms.titles()


def test_a_branch_a_function_and_a_module_open(view):
    flax = view("graph", "layers/flax", "-o")
    flax.click("cond")
    assert flax.titles() == ["case 0", "case 1", "result"]
    mixed = view("graph", "layers/mixed", "-o")
    assert mixed.titles(".function") == ["prepare"]
    mixed.click("prepare")
    assert mixed.titles() == ["Abs", "Sqrt"]
    mixed.press("Escape")
    mixed.click("XlaCallModule")
    assert mixed.titles() == ["sin", "mul"]


def test_search_finds_a_name_an_op_and_a_node_without_a_box(view):
    lstms = view("graph", "layers/lstms", "-o")
    for query, trail, heading in [
        ("forecast", [], "forecast"),
        ("lstm_2 tanh_1", ["lstm_2", "while", "lstm_cell"], "Tanh_1"),
        ("TensorListStack", ["lstm_0"], "TensorArrayV2Stack"),
        ("lstm_1/zeros/packed", ["lstm_1", "while"], "packed"),
    ]:
        lstms.press("/")
        lstms.page.keyboard.type(query)
        lstms.press("Enter")
        assert (lstms.trail(), lstms.texts("#panel h2")) == (trail, [heading])
        assert len(lstms.titles(".selected")) == 1
    lstms.page.fill("#search", "no such thing")
    assert lstms.texts("#found li") == ["nothing is found"]


def test_the_keyboard_alone_will_do(cnn):
    cnn.press("ArrowDown", "ArrowDown")
    assert cnn.titles(".selected") == ["stem"]
    cnn.press("Enter", "ArrowDown", "ArrowDown")
    assert (cnn.trail(), cnn.titles(".selected")) == (["stem"], ["BiasAdd"])
    cnn.press("Escape", *["ArrowDown"] * 12)
    assert cnn.titles(".selected") == ["scores"]
    assert cnn.box("scores").bounding_box()["y"] < 768 - 40


def test_it_pans_and_zooms(cnn):
    def place():
        return cnn.box("stem").bounding_box()

    before = place()
    cnn.page.mouse.move(before["x"] + 10, before["y"] + 10)
    cnn.page.mouse.down()
    cnn.page.mouse.move(before["x"] + 110, before["y"] + 60, steps=4)
    cnn.page.mouse.up()
    assert (place()["x"], place()["y"]) == pytest.approx((before["x"] + 100, before["y"] + 50), abs=1)
    assert cnn.trail() == []
    cnn.press("+")
    assert place()["width"] == pytest.approx(1.25 * before["width"], rel=0.01)
    for held, changes in [("Alt", "y"), ("Control", "width")]:
        before, moved = place(), cnn.page.get_attribute("#scene", "transform")
        cnn.page.keyboard.down(held)
        cnn.page.mouse.wheel(0, 100)
        cnn.page.keyboard.up(held)
        cnn.page.wait_for_selector(f'#scene:not([transform="{moved}"])')
        assert place()[changes] < before[changes]


def test_a_link_restores_the_view(cnn):
    cnn.click("classes")
    cnn.click("Softmax")
    cnn.press("c", "-", "Shift+ArrowLeft")
    place = cnn.box("Softmax").bounding_box()
    cnn.page.wait_for_url(re.compile(r"select=.*colour=flops&view=.*,0\.920$"))
    address = cnn.page.url
    cnn.page.goto("about:blank")
    cnn.go_to(address)
    assert (cnn.trail(), cnn.titles(".selected"), cnn.page.input_value("#colour")) == (
        ["classes"],
        ["Softmax"],
        "flops",
    )
    assert cnn.box("Softmax").bounding_box() == pytest.approx(place, abs=1.5)

    cnn.page.goto("about:blank")
    cnn.go_to(address.split("#")[0] + "#open=99999&select=constructor&colour=<b>&view=a,b")
    assert (cnn.trail(), cnn.page.input_value("#colour")) == ([], "kind")


def test_colours_follow_flops_and_parameters(cnn):
    cnn.page.select_option("#colour", "parameters")
    assert cnn.texts("#legend span")[-1] == f"{3 * 3 * 8 * 8 + 8} parameters"
    assert cnn.fill("pool") == cnn.fill("residual") != cnn.fill("stem") != cnn.fill("block_conv")
    hottest = cnn.fill("block_conv")
    cnn.page.select_option("#colour", "flops")
    assert cnn.fill("block_conv") == hottest and cnn.fill("pool") != cnn.fill("image")


def test_obstacles_are_marked_and_explained(view, cnn):
    assert cnn.page.locator(".badge").count() == 0
    strings = view("graph", "toolbox/strings", "-o")
    assert strings.titles(":has(.obstacle)") == ["StringToHashBucketFast", "AsString"]
    strings.press("n", "n")
    assert strings.titles(".selected") == ["AsString"]
    assert "no StableHLO form" in strings.section("in the way of conversion").text_content()
