"""Reading the code in a notebook's cells, without running it."""

import ast
import hashlib
import re
import symtable
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress

Definition = ast.FunctionDef | ast.ClassDef
# IPython's own lines are not Python, though what follows a plain %time or %timeit is.
MAGIC = re.compile(r"^%time(?:it)? +(?=\w)|^[%!].*", re.MULTILINE)


def definition(code: str, name: str) -> Definition | None:
    """The last function or class called `name`, unless `code` has none or has a syntax error."""
    with _unfinished_code():
        for node in reversed(ast.parse(MAGIC.sub("", code)).body):
            if isinstance(node, Definition) and node.name == name:
                return node
    return None


def functions_of(code: str, name: str) -> list[ast.FunctionDef]:
    """The function called `name`, or the methods of the class."""
    node = definition(code, name)
    parts = node.body if isinstance(node, ast.ClassDef) else [node]
    return [each for each in parts if isinstance(each, ast.FunctionDef)]


def version_of(code: str, name: str) -> str | None:
    """A short digest of a definition, which comments and layout do not change."""
    node = definition(code, name)
    return hashlib.sha256(ast.unparse(node).encode()).hexdigest()[:6] if node else None


def statements(code: str) -> list[tuple[slice, bool]]:
    """The lines of each top-level statement, and whether it defines a function.

    Code with a syntax error counts as one statement.
    """
    with _unfinished_code():
        found = []
        for node in ast.parse(MAGIC.sub("", code)).body:
            first = min(each.lineno for each in [node, *getattr(node, "decorator_list", [])])
            found.append((slice(first - 1, node.end_lineno), isinstance(node, ast.FunctionDef)))
        return found
    return [(slice(None), False)]


def defined_names(code: str) -> set[str]:
    """The names that `code` leaves for later cells, or the functions that it was meant to."""
    with _unfinished_code():
        symbols = symtable.symtable(MAGIC.sub("", code), "cell", "exec").get_symbols()
        return {each.get_name() for each in symbols if each.is_assigned() or each.is_imported()}
    return set(re.findall(r"^(?:def|class) (\w+)", code, re.MULTILINE))


def used_names(code: str) -> set[str]:
    """The notebook's names that `code` reads, at once or in a function."""
    with _unfinished_code():
        scopes = [symtable.symtable(MAGIC.sub("", code), "cell", "exec")]
        for scope in scopes:  # the list grows, down to the innermost
            scopes += scope.get_children()
        symbols = [each for scope in scopes for each in scope.get_symbols()]
        return {each.get_name() for each in symbols if each.is_global() and each.is_referenced()}
    return set()


@contextmanager
def _unfinished_code() -> Iterator[None]:
    with suppress(SyntaxError), warnings.catch_warnings(action="ignore"):
        yield
