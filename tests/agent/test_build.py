"""A feature is one folder, and `build` alone wires it in."""

import re
from pathlib import Path

import tyke
from tyke.agent import build
from tyke.tools import catalog

SOURCE = Path(tyke.__file__).parent
FEATURES = [path.parent.name for path in SOURCE.glob("extensions/*/__init__.py")]


def test_no_lower_layer_names_an_extension_in_a_string():
    """import-linter cannot see these."""
    named = re.compile(rf"\bextensions[./]({'|'.join(FEATURES)})\b")
    layers = "core net safety documents models tools config spec".split()
    files = [path for layer in layers for path in (SOURCE / layer).rglob("*.py")]
    assert FEATURES and files
    assert [path for path in files if named.search(path.read_text())] == []


def test_every_tool_of_the_catalog_loads():
    for name in catalog.BUILT_IN:
        tool = build.load_tool(name)
        assert tool.spec.name == name and catalog.is_built_in(tool)
