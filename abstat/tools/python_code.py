"""The Python code that one benchmark depends on, within the benchmark's own module."""

import ast
from collections.abc import Iterator, Sequence

from abstat.tools.benchmark_code import CodePart, reached_from, words_in

_BENCHMARK_PREFIXES = ("time_", "timeraw_", "mem_", "peakmem_", "track_")
_FOR_EVERY_BENCHMARK = ("setup", "teardown", "pytest")  # how the names of such things start


def python_code(texts: Sequence[str], selector: str | None) -> object:
    """The definitions that a selector leads to, or that any benchmark does, without comments."""
    try:
        parts = [part for text in texts for node in ast.parse(text).body for part in _parts(node)]
    except (SyntaxError, ValueError, RecursionError):  # as for the syntax of a later Python
        return texts
    roots = words_in(selector or "")
    if selector is None:
        roots = {name for part in parts if _is_benchmark(part) for name in part.names}
    return reached_from(roots, parts)


def _is_benchmark(part: CodePart) -> bool:
    """A test may get its fixture through any other, so only a test with no arguments is not."""
    is_plain_test = part.text.startswith("def test") and "():" in part.text.partition("\n")[0]
    is_test = any(name.lower().startswith(("test", "bench")) for name in part.names)
    is_timed = any(f"def {prefix}" in part.text for prefix in _BENCHMARK_PREFIXES)
    return is_timed or (is_test and not is_plain_test)


def _parts(node: ast.stmt) -> Iterator[CodePart]:
    text = ast.unparse(node)
    if isinstance(node, ast.Import | ast.ImportFrom):
        for alias in node.names:
            name = (alias.asname or alias.name).partition(".")[0]
            names = frozenset() if name == "*" else frozenset({name})
            yield CodePart(names, f"{getattr(node, 'module', '')} {ast.unparse(alias)}")
        return
    names = frozenset()
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        names = frozenset({node.name})
    elif isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
        names = frozenset({node.targets[0].id})
    elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return  # a docstring
    if "autouse" in text or any(name.startswith(_FOR_EVERY_BENCHMARK) for name in names):
        names = frozenset()
    yield CodePart(names, text)
