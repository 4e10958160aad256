"""The API reference, a page per subpackage.

It is read from the source and not by autodoc, because the docstrings are Markdown, and so that
the build imports neither torch nor anything that only a GPU or a Triton server has.
sphinx-autodoc2 reads the source too, but stops at a t-string and cannot follow a lazy import.
"""

import ast
import re
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from fraudlab.errors import FraudlabError
from website.definitions import docstring, entries

IMPORT = re.compile(r"from (fraudlab[\w.]*) import (\([^)]*\)|.*)")
LEFT_OUT = re.compile(r"fraudlab\.(cli|course\.exercises)\b")


@dataclass(frozen=True)
class Module:
    path: str
    lines: list[str]
    tree: ast.Module
    imports: dict[str, str]  # the module that each name is imported from
    exports: list[str]


def reference_pages(root: Path, readers: list[str]) -> dict[str, str]:
    """Markdown by page name, for `fraudlab` and the modules that the texts `readers` import."""
    package = _read_package(root)
    used = {"fraudlab"} | (_imported("\n".join(readers)) & package.keys())
    used |= {_home(package, name, export) for name in used for export in package[name].exports}
    chosen = sorted(name for name in used - {"fraudlab"} if not LEFT_OUT.match(name))
    pages, rows = {}, []
    for top, group in groupby(chosen, lambda name: ".".join(name.split(".")[:2])):
        pages[f"api/{top}.md"] = "\n\n".join(_section(package, n) for n in sorted({top, *group}))
        summary = docstring(package[top].tree).partition("\n")[0]
        rows.append(f"| [`{top}`]({top}.md) | {summary} |")
    index = [
        _section(package, "fraudlab"),
        "## Modules",
        "The modules of `fraudlab` that the lessons and the manual use.",
        "\n".join(["| Part | Job |", "|---|---|", *rows]),
        "```{toctree}\n:hidden:\n:glob:\n\n*\n```",
    ]
    return pages | {"api/index.md": "\n\n".join(index)}


def _read_package(root: Path) -> dict[str, Module]:
    package = {}
    for path in root.glob("helpers/fraudlab/**/*.py"):
        name = ".".join(path.relative_to(root / "helpers").with_suffix("").parts)
        source = path.read_text("utf-8")
        tree, exports = ast.parse(source), []
        imports: dict[str, str] = {}
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom):
                imports |= {alias.name: str(node.module) for alias in node.names}
            elif isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__":
                exports = ast.literal_eval(node.value)
        module = Module(
            path.relative_to(root).as_posix(), source.splitlines(), tree, imports, exports
        )
        package[name.removesuffix(".__init__")] = module
    return package


def _imported(text: str) -> set[str]:
    """Each module imported from, and each name imported, which may itself be a module."""
    return {
        module + suffix
        for module, names in IMPORT.findall(text)
        for suffix in ["", *(f".{name}" for name in re.findall(r"\w+", names))]
    }


def _home(package: dict[str, Module], module: str, name: str) -> str:
    """The module that defines what `module` calls `name`."""
    source = package[module].imports.get(name, module) if module in package else module
    return module if source == module else _home(package, source, name)


def _section(package: dict[str, Module], name: str) -> str:
    module, below = package[name], name.split(".")[2:]
    title = "The package" if name == "fraudlab" else name
    _qualify_types(package, name)
    blocks = [
        f"## {'.'.join(below)}" if below else f"# {title}",
        f"```{{py:module}} {name}\n```",
        docstring(module.tree),
    ]
    exports = dict(_export(package, name, each) for each in module.exports)
    if exports and name == "fraudlab":
        rows = [f"| {link} | {summary} |" for link, summary in exports.items()]
        blocks.append("\n".join(["| Import from `fraudlab` | Job |", "|---|---|", *rows]))
    elif exports:
        blocks.append(f"Import these from `{name}` itself: {', '.join(exports)}.")
    if found := list(entries(module.tree.body, module.lines)):
        blocks += [f"Source: [`{module.path}`](../{module.path})", *found]
    return "\n\n".join(blocks)


def _export(package: dict[str, Module], module: str, name: str) -> tuple[str, str]:
    """A link to its definition, and its docstring's first paragraph."""
    home = _home(package, module, name)
    body = package[home].tree.body if home in package else []
    node = next((node for node in body if getattr(node, "name", None) == name), None)
    words = (word.id for node in body for word in ast.walk(node) if isinstance(word, ast.Name))
    if home == module and not (node or name in words or f"{module}.{name}" in package):
        raise FraudlabError(
            f"{package[module].path} has {name} in __all__, but neither defines nor imports it. "
            "If it is loaded lazily, import it under `if TYPE_CHECKING:` too."
        )
    opening = docstring(node).partition("\n\n")[0] if node else ""
    summary = " ".join(opening.split()).replace("|", r"\|")
    return f"{{py:obj}}`~{home}.{name}`", summary


def _qualify_types(package: dict[str, Module], name: str) -> None:
    """Sphinx would link a bare `Settings` or `Mapping` to any class of that name."""
    for node in ast.walk(package[name].tree):
        if annotation := getattr(node, "annotation", None) or getattr(node, "returns", None):
            for word in ast.walk(annotation):
                if isinstance(word, ast.Name) and word.id in package[name].imports:
                    word.id = f"~{_home(package, name, word.id)}.{word.id}"
