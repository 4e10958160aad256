"""Lifting definitions out of a source file, together with the imports that they need."""

import ast
from importlib.resources import files
from pathlib import Path

from fraudlab.course.definitions import Definition


def excerpt(source: str, names: list[str], module: str | None = None) -> str:
    """Runnable code for the top-level `names`. Their siblings are imported from `module`."""
    tree, lines = ast.parse(source), source.splitlines()
    defined = {node.name: node for node in tree.body if isinstance(node, Definition)}
    chosen = [defined[name] for name in names]
    used = {n.id for node in chosen for n in ast.walk(node) if isinstance(n, ast.Name)} - set(names)
    imports, siblings = [], set(defined)
    for node in tree.body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            node.names = [n for n in node.names if (n.asname or n.name.split(".")[0]) in used]
            imports += [ast.unparse(node)] if node.names else []
        elif isinstance(node, ast.Assign):
            targets = [n for target in node.targets for n in ast.walk(target)]
            siblings |= {n.id for n in targets if isinstance(n, ast.Name)}
    if module and used & siblings:
        imports.append(f"from {module} import {', '.join(sorted(used & siblings))}")
    bodies = [
        "\n".join(lines[min(n.lineno for n in [node, *node.decorator_list]) - 1 : node.end_lineno])
        for node in chosen
    ]
    return "\n\n\n".join(["\n".join(dict.fromkeys(imports)), *bodies]).strip()


def package_excerpt(statement: str) -> str:
    """Turn `from fraudlab.x import a, b` into the source of `a` and `b`."""
    (node,) = ast.parse(statement).body
    if not (isinstance(node, ast.ImportFrom) and node.module):
        raise ValueError(f"A from-package cell holds one `from ... import ...`, not: {statement}")
    # Found by its path, since importing it would cost every build seconds of loading torch.
    package, *inner = node.module.split(".")
    path = Path(str(files(package))).joinpath(*inner)
    source = (path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_text("utf-8")
    return excerpt(source, [alias.name for alias in node.names], node.module)
