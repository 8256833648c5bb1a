"""The release's Python, as syntax trees. Names are followed through imports, and nothing is run."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

from thinkingbox_data.errors import InputError, quoted
from thinkingbox_loaders.release.files import Files


class Modules:
    def __init__(self, files: Files, root: str = "") -> None:
        """`root` is the folder that module names start from."""
        self._modules = {}
        for path, text in files.items():
            if path.startswith(root) and path.endswith(".py"):
                parts = PurePosixPath(path.removeprefix(root)).with_suffix("").parts
                name = ".".join(parts).removesuffix(".__init__")
                self._modules[name] = Module(self, path, parts[:-1], text)

    def __getitem__(self, name: str) -> "Module":
        if name not in self._modules:
            raise InputError(f"The release has no module {name}.")
        return self._modules[name]

    def __contains__(self, name: str) -> bool:
        return name in self._modules

    def inside(self, package: str) -> Iterator["Module"]:
        return (module for name, module in sorted(self._modules.items()) if name.startswith(f"{package}."))


@dataclass(frozen=True, eq=False)
class Module:
    modules: Modules
    path: str
    package: tuple[str, ...]
    text: str

    @cached_property
    def tree(self) -> ast.Module:
        try:
            return ast.parse(self.text)
        except SyntaxError as error:
            raise InputError(f"{self.path} is not valid Python: {error}") from error

    @cached_property
    def classes(self) -> dict[str, ast.ClassDef]:
        return {node.name: node for node in self.tree.body if isinstance(node, ast.ClassDef)}

    def find_class(self, name: str) -> tuple["Module", ast.ClassDef] | None:
        """The class that a name means here, and the module that defines it."""
        if name in self.classes:
            return self, self.classes[name]
        for node in self.tree.body:
            if isinstance(node, ast.ImportFrom) and any(alias.name == name for alias in node.names):
                base = self.package[: len(self.package) + 1 - node.level] if node.level else ()
                home = ".".join([*base, *filter(None, [node.module])])
                return self.modules[home].find_class(name) if home in self.modules else None
        return None

    def constant(self, name: str) -> Any:
        if name not in (values := assignments(self.tree)):
            raise InputError(f"{self.path} does not define {name}.")
        return self.literal(values[name])

    def literal(self, node: ast.expr) -> Any:
        """A literal, in which an enum's member stands for its value."""
        match node:
            case ast.List(items):
                return [self.literal(item) for item in items]
            case ast.Attribute(ast.Name(enum), member) if (found := self.find_class(enum)) and (
                value := assignments(found[1]).get(member)
            ):
                return found[0].literal(value)
        try:
            return ast.literal_eval(node)
        except ValueError:
            raise self.refusal(node) from None

    def refusal(self, node: ast.expr | ast.stmt | ast.keyword) -> InputError:
        code = quoted(ast.unparse(node))
        return InputError(f"{self.path}, line {node.lineno}: {code} cannot be understood without running it.")


def assignments(scope: ast.Module | ast.ClassDef) -> dict[str, ast.expr]:
    return {
        node.targets[0].id: node.value
        for node in scope.body
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name)
    }
