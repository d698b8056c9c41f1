"""Runs a converted module on XLA's CPU compiler, from jaxlib."""

from __future__ import annotations

import os

import numpy as np


def run(bytecode: bytes, inputs: list[np.ndarray]) -> list[np.ndarray] | str:
    """The results for these arguments, or why there are none."""
    # By default XLA's `maximum` and `minimum` may drop a NaN, which StableHLO's do not.
    os.environ["XLA_FLAGS"] = "--xla_cpu_enable_fast_min_max=false"
    import jax
    from jax._src.interpreters import mlir
    from jax.extend.backend import get_backend
    from jaxlib import lapack, xla_client
    from jaxlib.mlir import ir
    from jaxlib.mlir.dialects import stablehlo
    from jaxlib.mlir.passmanager import PassManager

    jax.config.update("jax_enable_x64", True)
    stablehlo.register_stablehlo_passes()
    lapack._lapack.initialize()
    cpu = get_backend("cpu")
    try:
        with mlir.make_ir_context() as context, ir.Location.unknown():
            module = stablehlo.deserialize_portable_artifact(context, bytecode)
            if inputs:
                types = ",".join(str(ir.RankedTensorType.get(x.shape, mlir.dtype_to_ir_type(x.dtype))) for x in inputs)
                fix_arguments = f"builtin.module(stablehlo-refine-arguments{{types='{types}'}})"
                PassManager.parse(fix_arguments).run(module.operation)
            static = mlir.refine_polymorphic_shapes(module)
            devices = xla_client.DeviceList((cpu.local_devices()[0],))
            program = cpu.compile_and_load(static, devices, xla_client.CompileOptions())
            return [np.asarray(result) for result in program.execute([jax.device_put(x) for x in inputs])]
    except Exception as error:  # jaxlib raises many kinds, some of which cannot cross to the parent process.
        return " ".join(str(error).split())[:300]
