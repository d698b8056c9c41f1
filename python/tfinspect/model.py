"""Opening a model, and all that can be done with one."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from . import _native, options, reports
from ._arrays import Array, copies_of, native_options, view_of
from .errors import _of_kind, _usage
from .module import Module
from .options import Feeds, FilePath, Names
from .session import Session

if TYPE_CHECKING:
    from typing_extensions import Unpack


def _listed(names: Names | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or [])


class Model:
    """A SavedModel, GraphDef, checkpoint, StableHLO module or TF-dialect MLIR file.

    Its files stay mapped, and must not change while it, or a weight or a session of it, is in use. Keyword arguments
    are described in `tfinspect.options`.
    """

    def __init__(self, native: _native.Model) -> None:
        if not isinstance(native, _native.Model):
            raise TypeError("open a model with tfinspect.Model.open(path)")
        self._native = native
        self._plain_session: Session | None = None

    @classmethod
    def open(cls, path: FilePath, *, platform: str | None = None) -> Model:
        """Opens a folder, an archive or a file, which is recognised by its content.

        Of what was exported for several platforms it takes `platform`, by default the CPU.
        """
        return cls(_native.Model(path, platform))

    @property
    def path(self) -> Path:
        """What it was opened from."""
        return self._native.path

    def __repr__(self) -> str:
        return f"tfinspect.Model.open({str(self.path)!r})"

    # Looking

    def summary(self, **keywords: Unpack[options.Graph]) -> reports.Summary:
        """The model at a glance, and whether each of its signatures converts."""
        return reports.Summary._of(self._native.summary(native_options(keywords)))

    def meta_graphs(self) -> list[reports.MetaGraph]:
        """The tags and the signatures of each MetaGraph. A StableHLO module has one, without tags."""
        return [reports.MetaGraph._of(fields) for fields in self._native.signatures()["meta_graphs"]]

    def signatures(self, *, tags: Names | None = None) -> dict[str, reports.Signature]:
        """The signatures of the MetaGraph with these tags, by default the only one or `serve`, by name."""
        graphs = self.meta_graphs()
        wanted = {"serve"} if tags is None else set(_listed(tags))
        for graph in graphs:
            if set(graph.tags) == wanted or (tags is None and len(graphs) == 1):
                return graph.signatures
        choices = ", ".join(f"tags={graph.tags}" for graph in graphs)
        raise _usage(f"no MetaGraph has exactly the tags {sorted(wanted)}", f"choose from: {choices}")

    def layers(self, *, depth: int | None = None, **keywords: Unpack[options.Selection]) -> reports.Layers:
        """The layers with their output shapes, parameters and FLOPs. Printed, it is a table like Keras's summary.

        A `depth` over 1 lists the layers inside layers in their place.
        """
        return reports.Layers._of(self._native.layers(native_options(keywords), depth))

    def cost(self, *, depth: int | None = None, **keywords: Unpack[options.Selection]) -> reports.Cost:
        """The FLOPs and memory of one call, by op and by the first `depth` parts of names. Dynamic sizes count as 1."""
        return reports.Cost._of(self._native.cost(native_options(keywords), depth))

    def ops(self, **keywords: Unpack[options.Selection]) -> list[reports.OpCount]:
        """Counts the ops that a computation reaches, through calls and into embedded modules."""
        return [reports.OpCount._of(fields) for fields in self._native.ops(native_options(keywords))]

    def all_ops(self, **keywords: Unpack[options.Graph]) -> list[reports.OpCount]:
        """Counts every node of the graph and its library, reached or not."""
        return [reports.OpCount._of(fields) for fields in self._native.all_ops(native_options(keywords))]

    def functions(self, *, depth: int | None = None, **keywords: Unpack[options.Selection]) -> list[reports.Function]:
        """The functions that a computation reaches, to a depth of calls, with their nodes. The root is first."""
        return [reports.Function._of(fields) for fields in self._native.functions(native_options(keywords), depth)]

    def modules(self, **keywords: Unpack[options.Graph]) -> list[reports.EmbeddedModule]:
        """The StableHLO module of each `XlaCallModule` node."""
        found = self._native.modules(native_options(keywords))
        return [reports.EmbeddedModule._of(fields, data=data) for fields, data in found]

    def audit(self, *, allow: Names | None = None) -> reports.Audit:
        """Finds Python in Keras's metadata, and the ops that are not known to be pure. Runs nothing.

        The report is true if every finding is of an op type in `allow`.
        """
        fields, passes = self._native.audit(_listed(allow))
        return reports.Audit._of(fields, passes=passes)

    def check(self) -> reports.Check:
        """Checks the checksums, fingerprint, graph, variables and modules. The report is true if all hold."""
        return reports.Check._of(self._native.check())

    def snapshot(self) -> str:
        """The model as YAML to commit. `tfinspect.diff` takes such a file in place of a model."""
        return self._native.snapshot()

    # Weights and tables

    def variables(
        self, matching: Names | None = None, *, stats: bool = False, **keywords: Unpack[options.Graph]
    ) -> list[reports.Variable]:
        """Describes the checkpoint's tensors, and then the large constants.

        `matching` keeps those with one of these in their name or key; with `*` or `?`, that match it whole.
        """
        found = self._native.variables(native_options(keywords), _listed(matching), stats)
        saved = [reports.Variable._of(fields, constant=False) for fields in found["variables"]]
        return saved + [reports.Variable._of(fields, constant=True) for fields in found["constants"]]

    def weights(self) -> dict[str, Array]:
        """The numeric variables and large constants, without the optimizer's, under their author's names.

        The arrays are read-only views of the model's files. A type that NumPy lacks, such as `bfloat16`, is widened
        exactly, which copies it.
        """
        return {name: view_of(tensor) for name, tensor in self._native.weights().items()}

    def weight(self, name: str, **keywords: Unpack[options.Graph]) -> Array:
        """One weight by its name or its key, as `weights` gives it: an optimizer's too, or one of strings."""
        return view_of(self._native.weight(native_options(keywords), name))

    def tables(self, **keywords: Unpack[options.Graph]) -> list[reports.Table]:
        """Describes the lookup tables, whether they are stored in constants, an asset or the checkpoint."""
        return [reports.Table._of(fields) for fields in self._native.tables(native_options(keywords))]

    def table(self, name: str, **keywords: Unpack[options.Graph]) -> reports.TableEntries:
        """The keys and the values of one lookup table."""
        return reports.TableEntries(*map(view_of, self._native.table(native_options(keywords), name)))

    # Pictures

    def to_html(self, **keywords: Unpack[options.Selection]) -> str:
        """A page on which to open, search and colour the layers. Save it as UTF-8; it needs no server."""
        return self._native.html(native_options(keywords))

    def to_svg(self, *, depth: int | None = None, **keywords: Unpack[options.Selection]) -> str:
        """A picture of the layers, or of the scopes that the first `depth` parts of names make."""
        return self._native.svg(native_options(keywords), depth)

    def to_dot(self, *, depth: int | None = None, **keywords: Unpack[options.Selection]) -> str:
        """The same picture, for Graphviz."""
        return self._native.dot(native_options(keywords), depth)

    # Running

    def run(
        self, feed: Mapping[str, ArrayLike] | ArrayLike | None = None, /, **keywords: Unpack[options.Run]
    ) -> dict[str, Array]:
        """Computes the outputs, as `Session.run` does.

        Calls without keyword arguments share one session. With any, each prepares the model anew, so use `session`.
        """
        session = None if keywords else self._plain_session
        if session is None:
            session = self.session(**keywords)
        if not keywords:
            self._plain_session = session
        return copies_of(session._native.run(session._tensors(feed)))

    def session(
        self, *, keep_variables: bool = False, most_plans: int | None = None, **keywords: Unpack[options.Run]
    ) -> Session:
        """Prepares one computation for many calls.

        With `keep_variables`, what a call assigns is there for the next; otherwise each starts from the checkpoint.
        A plan is kept for the last `most_plans` shapes of the inputs, 16 by default.
        """
        given = native_options(keywords, keep_variables=keep_variables, most_plans=most_plans)
        return Session(self._native.session(given))

    def evaluate(self, feed: Feeds | None = None, **keywords: Unpack[options.Evaluate]) -> reports.Run:
        """Runs once, and compares, bisects, times or saves the outputs. The report is true if nothing differs."""
        fields, matches, values = self._native.evaluate(native_options(keywords, feed=feed))
        return reports.Run._of(fields, matches=matches, values=copies_of(values))

    def run_samples(
        self,
        samples: FilePath | list[FilePath],
        *,
        output: FilePath | None = None,
        batch_size: int | None = None,
        feed: Feeds | None = None,
        random_seed: int | None = None,
        **keywords: Unpack[options.Run],
    ) -> reports.SamplesRun:
        """Runs each example of JSON Lines files, TFRecord files or folders of feeds, and writes a line for each.

        `feed` has the inputs that all share, and `random_seed` makes up the rest.
        """
        given = native_options(
            keywords, samples=samples, output=output, batch_size=batch_size, feed=feed, random_seed=random_seed
        )
        return reports.SamplesRun._of(self._native.run_samples(given))

    def calibrate(
        self,
        samples: Feeds | None = None,
        *,
        bins: int | None = None,
        feed: Feeds | None = None,
        random_seed: int | None = None,
        **keywords: Unpack[options.Run],
    ) -> reports.Calibration:
        """The range and the histogram of a graph's inner tensors, or of its `taps`, over some samples."""
        given = native_options(keywords, samples=samples, bins=bins, feed=feed, random_seed=random_seed)
        return reports.Calibration._of(self._native.calibrate(given))

    # Converting

    def convert(self, **keywords: Unpack[options.Convert]) -> Module:
        """Converts one computation to a self-contained StableHLO module, in memory."""
        return Module(self._native.convert(native_options(keywords)))

    def export(self, path: FilePath, **keywords: Unpack[options.Export]) -> reports.Export:
        """Converts to a file or a folder, which appears whole, and verified if that is asked for, or not at all.

        A verification that fails, or shows nothing, raises `VerificationError`.
        """
        report = reports.Export._of(self._native.export(native_options(keywords), path))
        if not report.written:
            message = f"{_native.escaped(str(path))} was not written"
            text = f"{message}\n{report.verification}"
            hint = "its `report` has each comparison"
            raise _of_kind(kind="verification", text=text, message=message, hint=hint, report=report)
        return report

    def export_weights(self, path: FilePath, *, sync: bool = False, **keywords: Unpack[options.Graph]) -> None:
        """Writes all the weights to a `.safetensors` or `.npz` file, whether or not the model converts."""
        self._native.export_weights(native_options(keywords, sync=sync), path)
