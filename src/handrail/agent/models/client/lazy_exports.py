"""Import a vendor's generated modules when they are used, and not all at once.

OpenAI's and Anthropic's clients re-export a class for every object of their APIs, from thousands of
modules. For a package that does nothing else, this does what `lazy import` does from Python 3.15.
"""

import ast
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec
from types import ModuleType
from typing import Any

_GENERATED = ("openai.types", "anthropic.types", "anthropic.resources")


def defer_vendors_modules() -> None:
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name.startswith(_GENERATED) else None
        if spec and isinstance(spec.loader, SourceFileLoader) and spec.submodule_search_locations:
            spec.loader = _Loader(name, spec.loader.path)
        return spec


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        exports = _exports(ast.parse(self.get_data(self.path)))
        if exports is None:
            return super().exec_module(module)

        def load(name: str) -> Any:
            if name in exports:
                source, original = exports[name]
                value = vars(module)[name] = getattr(import_module(source, self.name), original)
                return value
            if name.isidentifier() and find_spec(f"{self.name}.{name}"):
                return import_module(f"{self.name}.{name}")
            raise AttributeError(f"module {self.name!r} has no attribute {name!r}")

        vars(module).update(__getattr__=load, __all__=list(exports))


def _exports(package: ast.Module) -> dict[str, tuple[str, str]] | None:
    """Return the module and the name behind each export, or None if the package does more."""
    exports: dict[str, tuple[str, str]] = {}
    for statement in package.body:
        match statement:
            case ast.ImportFrom(module="__future__") | ast.Assign(targets=[ast.Name(id="__all__")]):
                pass
            case ast.ImportFrom(module=str(source), level=1, names=names) if names[0].name != "*":
                exports |= {each.asname or each.name: (f".{source}", each.name) for each in names}
            case _:
                return None
    return exports


_FINDER = _Finder()
