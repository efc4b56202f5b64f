"""Which code a step runs, found by following import statements without running them."""

import ast
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path

from invsobol.study.cache import digest, is_installed

_distributions = cache(metadata.packages_distributions)


@dataclass(frozen=True)
class Sources:
    """Files with their digests, and installed libraries with their versions."""

    files: dict[str, str] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of_files(cls, paths: Iterable[Path | None]) -> "Sources":
        return cls({str(path): digest(path) for path in paths if path is not None})

    def __or__(self, other: "Sources") -> "Sources":
        return Sources(self.files | other.files, self.versions | other.versions)

    def content(self) -> object:
        """What a key depends on. Absolute paths are left out, so that a study or an environment can be moved."""
        files = [(Path(path).name if Path(path).is_absolute() else path, value) for path, value in self.files.items()]
        return files, sorted(self.versions.items())


def code_of(entry: Path | str) -> Sources:
    """A script or a module, and all that it imports. Other installed libraries count by their versions."""
    is_script = isinstance(entry, Path)
    roots = (Path(entry).absolute().parent, Path.cwd()) if is_script else (Path.cwd(),)
    followed = {"invsobol", "" if is_script else str(entry).partition(".")[0]}
    files = [Path(entry)] if is_script else []
    pending = _imports(Path(entry), "") if is_script else [str(entry)]
    versions: dict[str, str] = {}
    seen = set()
    while pending:
        name = pending.pop()
        top = name.partition(".")[0]
        if name in seen or (package := _find(top, roots)) is None:
            continue
        seen.add(name)
        if is_installed(_home(package)) and top != "invsobol":
            versions |= _versions(top)
            if top not in followed:
                continue
        if (spec := _find(name, roots)) is None:
            continue
        pending.append(name.rpartition(".")[0] or top)
        if spec.origin:
            files.append(path := Path(spec.origin))
            is_package = spec.submodule_search_locations is not None
            if path.suffix == ".py":
                pending += _imports(path, name if is_package else name.rpartition(".")[0])
            if is_package and name.startswith("invsobol."):
                files += _data_files(path.parent)
    return Sources.of_files(files) | Sources(versions=versions)


def can_import(module: str) -> bool:
    return _find(module, (Path.cwd(),)) is not None


@cache
def _find(name: str, roots: tuple[Path, ...]) -> ModuleSpec | None:
    """As `find_spec`, but it imports no parent package and passes over the standard library."""
    parent, _, tail = name.rpartition(".")
    if parent:
        package = _find(parent, roots)
        return PathFinder.find_spec(tail, list(package.submodule_search_locations or [])) if package else None
    local = PathFinder.find_spec(name, list(map(str, roots)))
    if (local and local.origin) or name in sys.stdlib_module_names or name in ("", "__main__"):
        return local
    return find_spec(name) or local


def _home(package: ModuleSpec) -> Path:
    return Path(package.origin or next(iter(package.submodule_search_locations or [])))


@cache
def _versions(package: str) -> dict[str, str]:
    try:
        return {package: metadata.version(package)}
    except metadata.PackageNotFoundError:  # Such as sklearn, from scikit-learn. This way is much slower.
        return {name: metadata.version(name) for name in _distributions().get(package, [])}


def _data_files(folder: Path) -> Iterator[Path]:
    """A package's templates and styles."""
    for path in sorted(folder.iterdir()):
        if path.is_file() and path.suffix != ".py" and not path.name.startswith("."):
            yield path
        elif path.is_dir() and path.name != "__pycache__" and not (path / "__init__.py").exists():
            yield from _data_files(path)


def _imports(path: Path, package: str) -> list[str]:
    """Every name that may be a module which `path` imports, also inside functions."""
    names = []
    for node in _import_statements(path.read_bytes(), str(path)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        else:
            base = package.rsplit(".", node.level - 1)[0] if node.level else ""
            module = ".".join(filter(None, [base, node.module]))
            names += [module, *(f"{module}.{alias.name}" for alias in node.names)]
    return names


@cache
def _import_statements(source: bytes, filename: str) -> list[ast.Import | ast.ImportFrom]:
    try:
        nodes: list[ast.AST] = list(ast.parse(source, filename).body)
    except SyntaxError as error:
        raise ValueError(f"{filename}, line {error.lineno}: {error.msg}") from None
    for node in nodes:
        typing_only = isinstance(node, ast.If) and getattr(node.test, "id", "") == "TYPE_CHECKING"
        for block in ("orelse",) if typing_only else ("body", "orelse", "handlers", "finalbody", "cases"):
            nodes += getattr(node, block, [])
    return [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
