import json

import pytest
import tfinspect
from tfinspect import Model


@pytest.fixture
def releases(models):
    return models / "releases"


def test_a_model_does_not_differ_from_itself_or_its_snapshot(releases, tmp_path):
    live = Model.open(releases / "live")
    (tmp_path / "live.yaml").write_text(live.snapshot(), encoding="utf-8")
    for other in [live, releases / "live", str(tmp_path / "live.yaml")]:
        report = tfinspect.diff(other, live)
        assert not report and not report.failed and report.changes == []


def test_samples_ask_for_a_run_whose_agreement_is_tensorflows(releases):
    report = tfinspect.diff(releases / "live", releases / "drifted", samples=releases / "tickets.tfrecord")
    recorded = json.loads((releases / "agreement.json").read_text())
    scores = next(output for output in report.outputs if output.key == "scores")
    assert scores.top1_agreement == recorded["top1_agreement"]
    assert scores.error.max == pytest.approx(recorded["error"]["max"], rel=1e-4)
    assert [worst.example for worst in scores.worst] == recorded["worst"]
    assert report and report.changed == ["weights", "outputs"] and "outputs" in report.to_markdown()
    assert 'id="structure"' in report.to_html() and "tickets.tfrecord" in report.to_html()


@pytest.mark.parametrize(
    ("candidate", "policy", "fails"),
    [
        ("retrained", {}, True),
        ("retrained", {"fail_on": "breaking", "max_drift": 0.1}, False),
        ("drifted", {"fail_on": "breaking", "max_drift": 0.1}, True),
        ("drifted", {"fail_on": ["breaking"], "max_drift": [{"kernel": 9}, 0.1]}, False),
        ("diverged", {"fail_on": ("breaking", "nonfinite")}, True),
        ("demanding", {"fail_on": "breaking"}, True),
        ("retrained", {"serving_only": True, "weight_atol": 0.1}, False),
        ("drifted", {"ignore": "kernel"}, False),
    ],
)
def test_a_policy_decides(releases, candidate, policy, fails):
    assert tfinspect.diff(releases / "live", releases / candidate, **policy).failed is fails


def test_keywords_lie_over_a_policy_file(releases, tmp_path):
    (tmp_path / "policy.yaml").write_text("fail_on: breaking\n")
    sides = releases / "live", releases / "drifted"
    assert not tfinspect.diff(*sides, policy=tmp_path / "policy.yaml").failed
    assert tfinspect.diff(*sides, policy=tmp_path / "policy.yaml", fail_on="weights").failed


def test_what_cannot_be_answered_raises(releases):
    with pytest.raises(tfinspect.UsageError, match="max_drift=") as raised:
        tfinspect.diff(releases / "live.snapshot-v2.yaml", releases / "drifted", fail_on="breaking", max_drift=0.1)
    assert raised.value.report.failed and raised.value.report.changed == ["weights"]
    for options in [{"min_agreement": 0.9}, {"samples": []}, {"shapes": {"tickets": [1]}}, {"max_drift": float("nan")}]:
        with pytest.raises(tfinspect.UsageError):
            tfinspect.diff(releases / "live", releases / "live", **options)


def test_the_page_is_that_of_the_command(models, command, tmp_path):
    sides = models / "layers/cnn", models / "layers/edited_cnn"
    command("tfinspect", "diff", *sides, "--html", tmp_path / "page.html")
    own, written = tfinspect.diff(*sides).to_html(), (tmp_path / "page.html").read_text(encoding="utf-8")

    def without_the_graph(page):
        """Its notes name a keyword or a flag."""
        return [line for line in page.splitlines() if 'id="structure"' not in line]

    assert 'id="structure"' in own and without_the_graph(own) == without_the_graph(written)
