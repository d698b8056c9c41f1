import multiprocessing
import signal
import sys
import threading

import numpy as np
import pytest
from tfinspect import Model

# A negative input never reaches 0, so the loop's 20 million iterations would take hours.
COUNTDOWN = """
%start = stablehlo.constant dense<0.001> : tensor<300x300xf32>
%y, %m = stablehlo.while(%n = %x, %a = %start) : tensor<i32>, tensor<300x300xf32> cond {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %more = stablehlo.compare NE, %n, %zero : (tensor<i32>, tensor<i32>) -> tensor<i1>
  stablehlo.return %more : tensor<i1>
} do {
  %one = stablehlo.constant dense<1> : tensor<i32>
  %next = stablehlo.subtract %n, %one : tensor<i32>
  %square = stablehlo.dot %a, %a : (tensor<300x300xf32>, tensor<300x300xf32>) -> tensor<300x300xf32>
  stablehlo.return %next, %square : tensor<i32>, tensor<300x300xf32>
}
%corner = stablehlo.slice %m [0:1, 0:1] : (tensor<300x300xf32>) -> tensor<1x1xf32>
%scalar = stablehlo.reshape %corner : (tensor<1x1xf32>) -> tensor<f32>
%z = stablehlo.convert %scalar : (tensor<f32>) -> tensor<i32>
"""


@pytest.fixture
def countdown(module_of):
    return Model.open(module_of("tensor<i32>", COUNTDOWN, "%z"))


def press_ctrl_c_soon():
    """From another Python thread, which can run only while the GIL is released."""
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()


@pytest.mark.parametrize("engine", ["fast", "reference"])
def test_ctrl_c_stops_a_call_and_the_session_lives_on(countdown, engine):
    session = countdown.session(engine=engine)
    session.run(1)
    with pytest.raises(KeyboardInterrupt):
        press_ctrl_c_soon()
        session.run(-1)
    assert session.run(2)["result0"] == 0


def test_ctrl_c_leaves_no_output(countdown, tmp_path):
    (tmp_path / "out").mkdir()
    with pytest.raises(KeyboardInterrupt):
        press_ctrl_c_soon()
        countdown.export(tmp_path / "out/m.mlir", feed={"arg0": np.int32(-1)})
    assert not list((tmp_path / "out").iterdir())


def largest_mean(path):
    return max(row.mean for row in Model.open(path).variables(stats=True))


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_process_does_not_wait_for_its_parents_workers(models):
    expected = largest_mean(models / "keras_cnn/model")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(largest_mean, [models / "keras_cnn/model"]).get(timeout=120) == expected
