"""Holds the product's answers for a case, on its own engines and on XLA, against TensorFlow's."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from . import xla
from .case import Case
from .child import Child, Crashed

RIGHT, NOT_FOR_XLA, REFUSED, WRONG = "right", "right but not for XLA", "refused", "wrong"
REJECTED = "rejected as by TensorFlow"

# What a module has left, once its inputs' shapes are fixed, if a shape depends on values.
DYNAMIC_TYPE = re.compile(r"tensor<[0-9x]*\?|real_dynamic_slice|dynamic_pad|dynamic_reshape|dynamic_broadcast_in_dim")


class Fault(Exception):
    def __init__(self, verdict: str, why: str) -> None:
        self.verdict, self.why = verdict, why


def _compare(step: str, case: Case, results: Mapping[str, np.ndarray]) -> None:
    for key, want in case.outputs.items():
        got = results[key]
        if got.shape != want.shape or not (got.dtype == want.dtype or got.dtype.kind == want.dtype.kind == "S"):
            raise Fault(WRONG, f"{step}: {key} is {got.dtype} {got.shape}, not {want.dtype} {want.shape}")
        if want.dtype.kind in "fc":
            scale = min(max(1.0, float(np.abs(want[np.isfinite(want)]).max(initial=0))), 30)
            same = np.isclose(got, want, case.tolerance, case.tolerance * scale / 10, equal_nan=True)
        else:
            same = got == want
        if not same.all():
            raise Fault(WRONG, f"{step}: {key} {want.dtype}: {got[~same][:3]}, not {want[~same][:3]}")


class Judge:
    def __init__(self, programs: Path, uses_xla: bool) -> None:
        self.programs = programs
        self.xla = Child() if uses_xla else None

    def verdict(self, case: Case, folder: Path) -> tuple[str, str]:
        """One of the verdicts, and why. `folder` holds the saved case."""
        model, converted = folder / "model.pb", folder / "model.mlirbc"
        try:
            if case.is_rejected:
                return self._verdict_on_rejected(case, folder, model)
            self._run("run", case, folder, [model, *case.cut()])
            if case.only_runs:
                self._run("reference engine", case, folder, [model, *case.cut(), "--engine", "reference"])
                return NOT_FOR_XLA, ""
            self._command("convert", "tfconvert", [model, *case.cut(), "-o", converted])
            self._run("reference engine", case, folder, [converted, "--engine", "reference"])
            if self.xla:
                shapes = [f"--shape={key}={','.join(map(str, value.shape))}" for key, value in case.inputs.items()]
                if DYNAMIC_TYPE.search(
                    self._command("convert with shapes", "tfconvert", [model, *case.cut(), *shapes])
                ):
                    return NOT_FOR_XLA, ""
                self._run_on_xla(self.xla, case, converted)
        except Fault as fault:
            return fault.verdict, fault.why
        return RIGHT, ""

    def _verdict_on_rejected(self, case: Case, folder: Path, model: Path) -> tuple[str, str]:
        command = [self.programs / "tfinspect", "run", model, *case.cut(), "--feed", folder / "inputs.npz"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)  # type: ignore[arg-type]
        if done.returncode in (1, 2) and "internal error" not in done.stderr:
            return REJECTED, ""
        return WRONG, f"TensorFlow rejects these inputs: {done.stderr.strip()[-330:] or 'the run accepts them'}"

    def _command(self, step: str, program: str, arguments: list[Path | str]) -> str:
        done = subprocess.run([self.programs / program, *arguments], capture_output=True, text=True, timeout=60)
        if done.returncode:
            said = " ".join(re.sub(r"(?m)^(note|  hint).*$", "", done.stderr).split())
            raise Fault(REFUSED if "in the way of" in said else WRONG, f"{step}: {said[-330:]}")
        return done.stdout

    def _run(self, step: str, case: Case, folder: Path, model: list[Path | str]) -> None:
        feed = [f"--feed={folder / 'inputs.npz'}"] if case.inputs else []
        self._command(step, "tfinspect", ["run", *model, *feed, "-o", folder / "got.npz"])
        with np.load(folder / "got.npz") as results:
            _compare(step, case, results)

    @staticmethod
    def _run_on_xla(child: Child, case: Case, module: Path) -> None:
        try:
            results = child.call(xla.run, module.read_bytes(), list(case.inputs.values()))
        except Crashed:
            raise Fault(WRONG, "XLA crashed") from None
        if isinstance(results, str):
            raise Fault(WRONG, f"XLA: {results}")
        _compare("XLA", case, dict(zip(case.outputs, results)))
