"""The keyword arguments that several calls share. Each may be left out, or be `None`, for its default.

Where a list is expected, one item by itself will do.
"""

from collections.abc import Mapping
from os import PathLike
from typing import Any, Literal, TypeAlias, TypedDict

from numpy.typing import ArrayLike

FilePath: TypeAlias = str | PathLike[str]
Names: TypeAlias = str | list[str] | tuple[str, ...]

Feed: TypeAlias = Mapping[str, ArrayLike] | FilePath
"""Arrays by key, or an npz, safetensors or JSON file of them."""

Feeds: TypeAlias = Feed | list[Any] | tuple[Feed, ...]
"""One feed or several. As samples, a path may also be a JSON Lines file, a TFRecord file or a folder of feeds."""


class Graph(TypedDict, total=False):
    """Which MetaGraph is meant."""

    tags: Names | None
    """The one with exactly these tags; by default the only one, else `serve`."""


class Selection(Graph, total=False):
    """Which computation is meant."""

    signature: str | None
    """The signature or StableHLO function; by default the only one, else `serving_default` or `main`."""
    inputs: Names | None
    """Feed these tensors, or these of the signature's keys, in place of all its inputs."""
    outputs: Names | None
    """Fetch these in place of all its outputs."""
    shapes: Mapping[str, list[Any] | tuple[int | str | None, ...]] | None
    """Shapes of inputs. A size of `None` stays dynamic, and a name ties sizes together. A key may have a `*`."""


class Import(Selection, total=False):
    """What a computation is made of."""

    gradients: Literal["inputs", "variables", "all"] | None
    """Also give `gradient/KEY` for each of these, from an input `cotangent/KEY` for each output of floats."""
    op_library: FilePath | None
    """An MLIR file whose functions define the ops of the same names."""
    keep_unknown_ops: bool | None
    """Keep each op that has no StableHLO form as a custom call."""
    result_types: Mapping[str, str] | None
    """The result types of such a node or op type, such as `"float32[?,8],int32[]"`, where the graph lacks them."""


class Run(Import, total=False):
    """How a computation runs."""

    engine: Literal["fast", "reference"] | None
    max_memory: int | None
    """Refuse a call whose tensors need more bytes. Mapped weights do not count."""
    taps: Names | None
    """Also give the tensors of the nodes whose names match. `*` and `?` are wildcards."""
    trap_nan: bool | None
    """Fail at the first node that makes a NaN or an infinity."""


class Tolerance(TypedDict, total=False):
    """An element matches if `abs(got - expected) <= atol + rtol * abs(expected)`. The defaults go by its type."""

    rtol: float | None
    atol: float | None


class Evaluate(Run, Tolerance, total=False):
    """What is done with one run."""

    random_seed: int | None
    """Make up the inputs that are not fed, from this seed."""
    expect: Feed | None
    """Compare the outputs with these."""
    bisect: FilePath | None
    """Find the first node whose value differs from the intermediates in this file."""
    check_gradients: bool | None
    """Compare the gradients with central differences."""
    repeat: int | None
    """Run this many more times, and report the median time."""
    profile: bool | None
    """Time each node."""
    output: FilePath | None
    """Write the outputs to this npz, safetensors, npy or JSON file."""
    core_inputs: FilePath | None
    """For a split model: write what enters its core."""
    core_outputs: FilePath | None
    """Likewise, what leaves it."""


class Convert(Import, total=False):
    """What a converted module holds."""

    compiler: Literal["xla", "iree"] | None
    """Rewrite what this compiler cannot take, and refuse what cannot be rewritten."""
    no_dynamic_reshape: bool | None
    """Spell ops as for IREE, so that no `dynamic_reshape` is left."""
    composites: bool | None
    """Keep softmax, GELU, norms, attention and their kin as `stablehlo.composite`."""
    explicit_state: bool | None
    """Make the variables that a call changes extra arguments and results, keyed `state/NAME`."""
    all_signatures: bool | None
    """Convert every signature, each as a function of its name."""
    quantize: Literal["weights", "dynamic", "static"] | None
    """Use int8 inside the module: for the stored weights, or for the products too."""
    calibrate: Feeds | None
    """The samples that static ranges are taken from."""
    calibration_method: Literal["min_max", "average", "percentile", "mse"] | None
    percentile: float | None
    """Calibrate by this percentile; 99.99 is the default for that method."""
    ranges: FilePath | None
    """In place of a calibration, a file that `save_ranges` wrote."""
    samples: Feeds | None
    """The samples that the loss is measured on; by default those of the calibration."""
    quantize_skip: Names | None
    """Leave as floats the layers that have one of these in their names, or in those of their weights."""
    quantized_types: bool | None
    """Write StableHLO's `!quant.uniform` types, and not arithmetic on plain integers."""


class Export(Convert, Tolerance, total=False):
    """How a module is written and verified."""

    format: Literal["text", "bytecode", "saved_model", "split"] | None
    """By default, as the path ends: `.mlir` or `.mlirbc`."""
    target_version: str | None
    """The StableHLO version of bytecode; by default the oldest from 1.0.0 on that can express the module."""
    strip_locations: bool | None
    """Leave out the names of the nodes that ops came from."""
    elide_constants: bool | None
    """Leave large constants out of text, which is then for reading only."""
    weights: FilePath | None
    """Make the weights named arguments, and write them to this safetensors or npz file."""
    save_ranges: FilePath | None
    """Write the calibrated ranges to this JSON file."""
    sync: bool | None
    """Wait until each file is on the disk before giving it its name."""
    verify: bool | None
    """Read the result back and run it, and keep it only if it is right. A tolerance, or an option below, implies it."""
    feed: Feeds | None
    """The inputs to verify on; by default the model's warm-up requests, else random ones."""
    expect: Feed | None
    """What the original framework gave for them. Without it, only the passes and the writer are checked."""
    recordings: list[tuple[Feed, Feed]] | None
    """Further pairs of inputs and expected outputs."""
    seed: int | None
    """Of random inputs."""
    max_error: float | None
    """The relative error that each output of a quantized module may have; 0.05 by default."""


class Diff(Selection, Tolerance, total=False):
    """How two models are compared, and what counts as a failure."""

    run: bool | None
    """Also run both, and compare their outputs. `samples`, `feed` and `seed` imply it."""
    samples: FilePath | list[Any] | None
    """JSON Lines files, TFRecord files or folders of feeds to run over."""
    batch_size: int | None
    """The samples that run at once; 64 by default."""
    feed: Feeds | None
    """Inputs for the run; the rest are made from the seed."""
    seed: int | None
    platform: str | None
    """The one to take from a module that was exported for several."""
    policy: FilePath | None
    """A YAML file with the options below as its fields. Those that are given here override it."""
    fail_on: Names | None
    """`breaking`, `nonfinite`, `signatures`, `graph`, `weights`, `assets`, `tables`, `outputs`, `any` or `never`."""
    ignore: Names | None
    """Leave out the changes whose name or key has one of these in it; with `*` or `?`, that match it whole."""
    max_drift: float | dict[str, float] | list[Any] | None
    """Fail if a weight's relative change is over this: one limit, limits by pattern, or a list of both."""
    min_agreement: float | None
    """Fail if an output has the same argmax, or value, on less than this share of the examples."""
    serving_only: bool | None
    """Leave out what no signature reads."""
    weight_atol: float | None
    weight_rtol: float | None
    output_atol: float | None
    output_rtol: float | None
