import itertools

import pytest

LUMINANCE = """(colour) => {
  const context = new OffscreenCanvas(1, 1).getContext("2d");
  context.fillStyle = colour;
  context.fillRect(0, 0, 1, 1);
  const linear = [...context.getImageData(0, 0, 1, 1).data].map((part) => ((part / 255 + 0.055) / 1.055) ** 2.4);
  return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2];
}"""
PLACES = "elements => elements.map(element => element.getBoundingClientRect().toJSON())"


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_stands_out_from_every_colour(view, scheme):
    cnn = view("graph", "layers/cnn", "-o", color_scheme=scheme)
    text = cnn.page.evaluate(LUMINANCE, cnn.page.locator(".title").first.evaluate("own => getComputedStyle(own).fill"))
    assert (text > 0.5) == (scheme == "dark")
    for colour in ["kind", "flops"]:
        cnn.page.select_option("#colour", colour)
        for title in cnn.titles():
            darker, lighter = sorted([text, cnn.page.evaluate(LUMINANCE, cnn.fill(title))])
            # The contrast that WCAG asks of normal text.
            assert (lighter + 0.05) / (darker + 0.05) >= 4.5, f"{title} by {colour}"


@pytest.mark.parametrize("model", ["layers/cnn", "layers/flax", "served/model"])
@pytest.mark.parametrize("width", [1280, 700])
def test_it_fits_the_screen_and_nothing_overlaps(view, model, width):
    viewer = view("graph", model, "-o", viewport={"width": width, "height": 720})
    size = viewer.page.evaluate("[document.documentElement.scrollWidth, document.documentElement.scrollHeight]")
    assert size == [width, 720]
    boxes, labels = (viewer.page.locator(own).evaluate_all(PLACES) for own in [".box rect:last-of-type", ".label rect"])
    for a, b in itertools.combinations(boxes + labels, 2):
        assert a["right"] <= b["left"] or b["right"] <= a["left"] or a["bottom"] <= b["top"] or b["bottom"] <= a["top"]
    for line in [".title", ".detail"]:
        for box, text in zip(boxes, viewer.page.locator(f".box {line}").evaluate_all(PLACES)):
            assert box["left"] < text["left"] and text["right"] < box["right"]


@pytest.mark.parametrize(
    "name", ["</script><script>alert(1)</script>", "<img src=x onerror=alert(1)>", '"><!--', "&lt;__proto__"]
)
def test_names_stay_text(view, tmp_path, name):
    def write(folder, op):
        path = tmp_path / folder / "<i>.pbtxt"
        path.parent.mkdir()
        attribute = f"attr {{ key: '{name}' value {{ s: '{name}' }} }}"
        path.write_text(
            f"node {{ name: 'x' op: 'Placeholder' }} node {{ name: '{name}' op: '{op}' input: 'x' {attribute} }}"
        )
        return path

    old, new = write("old", "Neg"), write("new", name)
    for viewer in [view("graph", new, "-o"), view("diff", old, new, "--html")]:
        viewer.page.fill("#search", name)
        assert name in viewer.texts("#found code")
        viewer.press("Enter")
        assert name in viewer.page.text_content("#panel")
        assert viewer.page.locator("img, #trail i, h1 i").count() == 0
        assert viewer.page.locator("script").count() == 2


def test_a_quarter_of_a_million_nodes_open_and_can_be_searched(view, tmp_path):
    nodes = (f"node {{ name: 'n{index}' op: 'Neg' input: 'n{index - 1}' }}\n" for index in range(1, 250_000))
    (tmp_path / "chain.pbtxt").write_text("node { name: 'n0' op: 'Placeholder' }\n" + "".join(nodes))
    chain = view("graph", tmp_path / "chain.pbtxt", "-o")
    assert chain.titles()[1] == "n10000 … n19999"
    chain.page.fill("#search", "n123456")
    chain.press("Enter")
    assert (chain.trail(), chain.titles(".selected")) == (["n120000 … n129999", "n123400 … n123499"], ["n123456"])
