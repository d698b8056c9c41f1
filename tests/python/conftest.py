"""These tests are of the installed package, and take only their models from the checkout."""

import json
import subprocess
import sysconfig
from pathlib import Path

import pytest


@pytest.fixture
def models():
    return Path(__file__).resolve().parents[2] / "fixtures" / "models"


@pytest.fixture
def command():
    """Runs a program that the wheel has installed."""

    def run(program, *arguments):
        path = Path(sysconfig.get_path("scripts")) / program
        return subprocess.run([path, *map(str, arguments)], capture_output=True, text=True)

    return run


@pytest.fixture
def report_of(command):
    return lambda *arguments: json.loads(command("tfinspect", *arguments, "--format", "json").stdout)


@pytest.fixture
def module_of(tmp_path):
    """Writes a StableHLO function of one tensor `%x`, whose body defines `%y`."""

    def write(tensor, body="", result="%x"):
        path = tmp_path / "module.mlir"
        path.write_text(f"func.func @main(%x: {tensor}) -> {tensor} {{\n{body}\nreturn {result} : {tensor}\n}}")
        return path

    return write
