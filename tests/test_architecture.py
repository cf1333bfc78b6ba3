import ast
import subprocess
import sys
from pathlib import Path

import pytest

import pm4py_ext as px

PACKAGE = Path(px.__file__).parent
MAY_IMPORT = {
    "logs": set(),
    "stats": set(),
    "petri": {"logs"},
    "features": {"logs", "stats"},
    "alignments": {"logs", "stats", "petri", "features"},
    "discovery": {"logs", "stats", "petri", "features", "alignments"},
    "prediction": {"logs", "stats", "petri", "features", "alignments", "discovery"},
    "valuation": {"logs", "stats"},
    "conformance": {"logs", "stats", "petri", "features"},
    "performance": {"logs", "stats", "features", "conformance"},
}
ANALYSES = set(MAY_IMPORT)
MAY_IMPORT |= {"storage": ANALYSES, "vis": ANALYSES, "report": ANALYSES | {"vis"}}


def list_imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name.split(".")[1] for name in names if name.startswith("pm4py_ext."))


def test_every_layer_has_a_rule():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == MAY_IMPORT.keys()


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_imports_run_one_way(layer):
    for path in (PACKAGE / layer).rglob("*.py"):
        assert set(list_imported_layers(path)) & MAY_IMPORT.keys() <= MAY_IMPORT[layer] | {layer}, (
            path
        )


def test_the_shared_modules_import_no_layer():
    for path in [*PACKAGE.glob("_[a-z]*.py"), PACKAGE / "errors.py"]:
        assert MAY_IMPORT.keys().isdisjoint(list_imported_layers(path)), path


def test_importing_the_package_loads_no_library():
    script = "import sys, pm4py_ext; print(*{'numpy', 'pandas', 'pm4py'} & set(sys.modules))"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert not loaded.stdout.strip()


def test_every_public_name_loads_and_is_documented():
    assert [name for name in px.__all__ if not getattr(px, name).__doc__] == []
