"""One class name means one thing in the whole tree."""

import ast
from collections import defaultdict
from pathlib import Path

import tyke

SOURCE = Path(tyke.__file__).parent


def defined_names(node):
    if isinstance(node, ast.ClassDef):
        return [node.name]
    if isinstance(node, ast.Assign | ast.AnnAssign):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        return [target.id for target in targets if isinstance(target, ast.Name)]
    return []


def test_no_class_or_type_alias_is_defined_twice():
    homes = defaultdict(set)
    for path in SOURCE.rglob("*.py"):
        for node in ast.parse(path.read_bytes()).body:
            for name in defined_names(node):
                bare = name.lstrip("_")
                if bare[:1].isupper() and not bare.isupper():
                    homes[bare].add(path.relative_to(SOURCE).as_posix())
    assert "Agent" in homes
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}
