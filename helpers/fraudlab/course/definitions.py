"""Reading the code in a notebook's cells, without running it."""

import ast
import hashlib
import re
import symtable
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress

MAGIC = re.compile(r"^[%!].*", re.MULTILINE)  # IPython's own lines, which are not Python


def definition(code: str, name: str) -> ast.FunctionDef | None:
    """The last function called `name`. None if there is none, or if `code` has a syntax error."""
    with _unfinished_code():
        for node in reversed(ast.parse(MAGIC.sub("", code)).body):
            if isinstance(node, ast.FunctionDef) and node.name == name:
                return node
    return None


def version_of(code: str, name: str) -> str | None:
    """A short digest of a function, which comments and layout do not change."""
    node = definition(code, name)
    return hashlib.sha256(ast.unparse(node).encode()).hexdigest()[:6] if node else None


def defined_names(code: str) -> set[str]:
    """The names that `code` leaves for later cells."""
    with _unfinished_code():
        symbols = symtable.symtable(MAGIC.sub("", code), "cell", "exec").get_symbols()
        return {each.get_name() for each in symbols if each.is_assigned() or each.is_imported()}
    return set()


@contextmanager
def _unfinished_code() -> Iterator[None]:
    with suppress(SyntaxError), warnings.catch_warnings(action="ignore"):
        yield
