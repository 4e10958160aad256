"""A module's definitions as entries of the API reference."""

import ast
import re
from collections.abc import Iterator

from website.linked_files import fenced


def entries(body: list[ast.stmt], lines: list[str], in_class: bool = False) -> Iterator[str]:
    """Of the public functions and classes, and inside a class of its fields too."""
    for node in body:
        if isinstance(node, ast.AnnAssign) and in_class and ast.unparse(node.target)[0] != "_":
            yield _field(node, comment=lines[node.lineno - 1].partition("  # ")[2])
        elif isinstance(node, ast.ClassDef) and node.name[0] != "_":
            yield _class(node, lines)
        elif isinstance(node, ast.FunctionDef) and node.name[0] != "_":
            yield _function(node, in_class)


def _field(node: ast.AnnAssign, comment: str) -> str:
    heading = f"{ast.unparse(node.target)}\n:type: {ast.unparse(node.annotation)!r}"
    default = f"\n:value: {ast.unparse(node.value)!r}" if node.value else ""
    return _entry("attribute", heading + default, comment)


def _class(node: ast.ClassDef, lines: list[str]) -> str:
    starts = [n for n in node.body if isinstance(n, ast.FunctionDef) and n.name == "__init__"]
    text = [docstring(node), *map(docstring, starts), *entries(node.body, lines, in_class=True)]
    return _entry("class", node.name + "".join(map(_parameters, starts)), "\n\n".join(text))


def _function(node: ast.FunctionDef, in_class: bool) -> str:
    decorators = {ast.unparse(decorator) for decorator in node.decorator_list}
    result = ast.unparse(node.returns) if node.returns else "None"
    if decorators & {"property", "cached_property"}:
        return _entry("property", f"{node.name}\n:type: {result!r}", docstring(node))
    kind = min(decorators & {"classmethod", "staticmethod"}, default="method")
    signature = f"{node.name}{_parameters(node)} -> {result}"
    return _entry(kind if in_class else "function", signature, docstring(node))


def _parameters(node: ast.FunctionDef) -> str:
    return f"({re.sub(r'^(self|cls)(, |$)', '', ast.unparse(node.args))})"


def _entry(kind: str, heading: str, text: str) -> str:
    return fenced(f"{{py:{kind}}} {heading}", f"\n{text}")


def docstring(node: ast.Module | ast.ClassDef | ast.FunctionDef) -> str:
    """With any page of the manual that it names turned into a link."""
    return re.sub(r"\bdocs/[\w-]+\.md", r"[](../\g<0>)", ast.get_docstring(node) or "")
