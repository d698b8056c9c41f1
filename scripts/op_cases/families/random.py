"""Stateless draws, which must be TensorFlow's own, and stateful ones, which need only fit their distributions."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf
from scipy import stats

from scripts.differential.draw import Draw, Tensor

from ..recipe import Source, after, call, cases, fed, floats, single
from ..variables import read, variable

SHAPE = [3, 5]
SEED = fed([7, 1234567])
PHILOX = 1
KEY_COUNTER_ALGORITHM = fed([0x1234_5678_9ABC], "uint64"), fed([5, 9], "uint64"), PHILOX

single("StatelessRandomNormal StatelessRandomUniform StatelessTruncatedNormal", SHAPE, SEED)
single("StatelessRandomUniformInt", SHAPE, SEED, fed(-5), fed(90))
single("StatelessRandomUniformFullInt", SHAPE, SEED, dtype=tf.int32)
single("StatelessRandomNormalV2 StatelessRandomUniformV2 StatelessTruncatedNormalV2", SHAPE, *KEY_COUNTER_ALGORITHM)
single("StatelessRandomUniformIntV2", SHAPE, *KEY_COUNTER_ALGORITHM, fed(-5), fed(90))
single("StatelessRandomUniformFullIntV2", SHAPE, *KEY_COUNTER_ALGORITHM, dtype=tf.uint64)
single("StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg", SEED)
single("StatelessRandomGetAlg")
single("StatelessMultinomial", floats(2, 5), 8, SEED)
single("StatelessRandomGammaV2", [4, 3], SEED, fed([0.5, 1.0, 7.0]))
single("StatelessRandomGammaV3", [4, 3], *KEY_COUNTER_ALGORITHM, fed([0.5, 1.0, 7.0]))
single("StatelessRandomPoisson", [4, 3], SEED, fed([0.8, 6.0, 40.0]), dtype=tf.int32)


@cases("RngReadAndSkip")
def generator_state(d: Draw, op: str) -> Any:
    state = variable(fed([11, 22, 33], "int64")(d), is_resource=True)
    with after(state.ready):
        earlier = call(op, state.handle, PHILOX, np.uint64(5))
    with after(earlier):
        return earlier, read(state)


DRAWS = 2000
# By the Dvoretzky-Kiefer-Wolfowitz inequality, right draws miss by this much with a chance of 2 exp(-2 n e²) = 1e-6.
GREATEST_MISS = 0.06
SEEDS: dict[str, Any] = {"seed": 1, "seed2": 2}


def fits(draws: Tensor, distribution: Any) -> list[Tensor]:
    """Whether the draws are in the distribution's range, and the right share of them is up to each of its deciles."""
    column = tf.reshape(tf.cast(draws, tf.float32), [DRAWS, 1])
    deciles = distribution.ppf(np.arange(1, 10) / 10)
    shares = tf.reduce_mean(tf.cast(column <= deciles, tf.float32), 0)
    least, most = map(float, distribution.support())
    return [
        tf.abs(shares - distribution.cdf(deciles)) < GREATEST_MISS,
        tf.reduce_all((column >= least) & (column <= most)),
    ]


@cases("RandomStandardNormal RandomUniform TruncatedNormal", Source.PROPERTY)
def standard_distribution(d: Draw, op: str) -> Any:
    distributions = {
        "RandomStandardNormal": stats.norm(),
        "RandomUniform": stats.uniform(),
        "TruncatedNormal": stats.truncnorm(-2, 2),
    }
    draws = call(op, [DRAWS], dtype=tf.float32, **SEEDS)
    # The deciles cannot tell a normal distribution from a truncated one, but the greatest draw can.
    return fits(draws, distributions[op]), tf.reduce_max(draws) > distributions[op].ppf(0.99)


@cases("RandomUniformInt", Source.PROPERTY)
def uniform_integers(d: Draw, op: str) -> Any:
    return fits(call(op, [DRAWS], fed(-2)(d), fed(5)(d), **SEEDS), stats.randint(-2, 5))


@cases("RandomGamma RandomPoisson RandomPoissonV2", Source.PROPERTY)
def distribution_with_parameter(d: Draw, op: str) -> Any:
    # Small and large parameters are drawn by different algorithms.
    parameters = [0.7, 15.0]
    distribution = stats.gamma if op == "RandomGamma" else stats.poisson
    draws = call(op, [DRAWS], fed(parameters)(d), **SEEDS)
    return [fits(draws[:, index], distribution(parameter)) for index, parameter in enumerate(parameters)]


@cases("Multinomial", Source.PROPERTY)
def categories(d: Draw, op: str) -> Any:
    chances = [0.15, 0.5, 0.1, 0.25]
    draws = call(op, fed([np.log(chances) + 1])(d), DRAWS, **SEEDS)
    return fits(draws, stats.rv_discrete(values=(range(4), chances)))


@cases("RandomShuffle", Source.PROPERTY)
def shuffle(d: Draw, op: str) -> Any:
    ordered = fed(np.arange(50))(d)
    shuffled = call(op, ordered, **SEEDS)
    has_moved = tf.reduce_sum(tf.cast(tf.not_equal(shuffled, ordered), tf.int32)) > 35
    return tf.equal(tf.sort(shuffled), ordered), has_moved
