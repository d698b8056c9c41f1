import re
import shutil

import numpy as np
import pytest


@pytest.fixture
def follow(models, tmp_path, monkeypatch):
    """Runs a page's Python in a folder of a copy of the fixtures, and gives the names that it defined."""

    def run(page, folder):
        monkeypatch.chdir(shutil.copytree(models, tmp_path / "models") / folder)
        names = {}
        for block in re.findall(r"```python\n(.*?)```", (models.parents[1] / page).read_text("utf-8"), re.DOTALL):
            exec(block, names)
        return names

    return run


def test_the_readme_gives_the_frameworks_outputs(follow):
    outputs = follow("README.md", "keras_mlp")["outputs"]
    np.testing.assert_allclose(outputs["output_0"], np.load("outputs-0.npz")["output_0"], rtol=1e-4, atol=1e-5)


def test_the_manual_runs_as_it_is_written(follow):
    names = follow("docs/python.md", ".")
    assert (names["kernel"].shape, names["scores"].shape) == ((3, 3, 3, 8), (8, 10))
