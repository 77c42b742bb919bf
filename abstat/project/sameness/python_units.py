"""A Python module as units: its functions, its classes' headings, and its other statements.

A unit's text leaves out what no call runs: comments, docstrings, line numbers and annotations.
"""

import ast
import builtins
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

COMPUTED = "getattr"  # among a unit's attributes, for any whose name is worked out as it runs
_Function = ast.FunctionDef | ast.AsyncFunctionDef
# These decorators leave a function to be run as it is written, and do not read its annotations.
_PLAIN_DECORATORS = {
    *("abstractmethod", "classmethod", "staticmethod", "final", "overload", "override", "wraps"),
    *("property", "setter", "deleter", "cached_property", "cache", "lru_cache"),
    *("contextmanager", "asynccontextmanager", "fixture", "parametrize"),
}
# These base classes make nothing of a subclass's attributes and annotations.
_PLAIN_BASES = {*dir(builtins), "ABC", "Generic", "Protocol"}
_CHANGES_ITS_OBJECT = {
    *("add", "append", "appendleft", "clear", "discard", "extend", "insert", "pop", "register"),
    *("remove", "reverse", "setdefault", "sort", "update"),
}
_BY_NAME = {"getattr", "hasattr", "setattr", "attrgetter", "methodcaller"}


@dataclass(eq=False, kw_only=True)
class Unit:
    """The smallest part of a module that is said to have changed."""

    kind: Literal["function", "class", "import", "statement"]
    name: str  # of a function or a class, with those of the classes around it
    text: str
    lines: range
    owner: "Unit | None"  # the heading of the class that it lies in
    binds: set[str] = field(default_factory=set)
    names: set[str] = field(default_factory=set)  # the variables that it uses
    attributes: set[str] = field(default_factory=set)  # that it uses, of a module or any object
    alters: set[str] = field(default_factory=set)  # the variables and attributes that it changes
    is_plain: bool = True  # no decorator, base class or metaclass may make something else of it
    is_for_effect: bool = False  # it changes some object, or throws a call's result away
    makes_calls: bool = False
    is_main: bool = False  # it runs only if the module is the program


def units_of(source: bytes) -> list[Unit]:
    """A module's units. Raises SyntaxError or ValueError if this Python cannot parse the module."""
    with warnings.catch_warnings(action="ignore"):
        module = ast.parse(source)
    return list(_units_in(module.body, None, (), _plain_bases(module)))


def _plain_bases(module: ast.Module) -> set[str]:
    """The classes, of Python's and the module's own, whose subclasses stay as they are written."""
    imports = [node for node in ast.walk(module) if isinstance(node, ast.alias)]
    shadowed = {alias.asname or alias.name for alias in imports} & set(dir(builtins))
    bases = _PLAIN_BASES - shadowed
    for node in module.body:
        if isinstance(node, ast.ClassDef):
            members = {getattr(member, "name", "") for member in node.body}
            if _is_plain_class(node, bases) and "__init_subclass__" not in members:
                bases.add(node.name)
            else:
                bases.discard(node.name)
    return bases


def _is_plain_class(node: ast.ClassDef, plain_bases: set[str]) -> bool:
    has_plain_bases = plain_bases.issuperset(map(_last_name, node.bases))
    return has_plain_bases and not node.decorator_list and not node.keywords


def _units_in(
    body: Sequence[ast.stmt],
    owner: Unit | None,
    conditions: Sequence[ast.AST],
    plain_bases: set[str],
) -> Iterator[Unit]:
    """`conditions` are the tests and the like under which these statements run."""
    for node in body:
        if _is_docstring(node) or isinstance(node, ast.Pass):
            continue
        if isinstance(node, ast.If):
            if not ast.unparse(node.test).endswith("TYPE_CHECKING"):
                yield from _units_in(node.body, owner, [*conditions, node.test], plain_bases)
            negated = ast.UnaryOp(ast.Not(), node.test)
            yield from _units_in(node.orelse, owner, [*conditions, negated], plain_bases)
        elif isinstance(node, ast.Try):
            blocks = [
                node.body,
                node.orelse,
                node.finalbody,
                *(each.body for each in node.handlers),
            ]
            for number, block in enumerate(blocks):
                yield from _units_in(block, owner, [*conditions, ast.Constant(number)], plain_bases)
        elif isinstance(node, ast.ClassDef):
            heading = _heading(node, owner, conditions)
            heading.is_plain = _is_plain_class(node, plain_bases)
            yield heading
            yield from _units_in(node.body, heading, conditions, plain_bases)
        elif isinstance(node, _Function):
            yield _function(node, owner, conditions)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            yield from _imports(node, owner, conditions)
        elif statement := _statement(node, owner, conditions):
            yield statement


def _is_docstring(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _unit(
    kind: Literal["function", "class", "import", "statement"],
    node: ast.stmt,
    parts: Sequence[ast.AST],
    owner: Unit | None,
    conditions: Sequence[ast.AST],
) -> Unit:
    """The unit at a statement, made of these parts of the statement."""
    decorators = getattr(node, "decorator_list", [])
    first = min(each.lineno for each in (node, *decorators))
    name = ".".join(filter(None, [owner.name if owner else "", getattr(node, "name", "")]))
    unit = Unit(
        kind=kind,
        name=name,
        text=" ".join([name, *map(ast.dump, (*conditions, *parts))]),
        lines=range(first, (node.end_lineno or first) + 1),
        owner=owner,
        is_main=any(ast.unparse(each) == "__name__ == '__main__'" for each in conditions),
    )
    for part in (*conditions, *parts):
        for inner in ast.walk(part):
            _note_use(unit, inner)
    return unit


def _note_use(unit: Unit, node: ast.AST) -> None:
    if isinstance(node, ast.Name):
        unit.names.add(node.id)
    elif isinstance(node, ast.Global):
        unit.alters.update(node.names)
    elif isinstance(node, ast.ImportFrom):
        unit.attributes.update(alias.name for alias in node.names)
    elif isinstance(node, ast.Call) and _last_name(node.func) in _BY_NAME:
        texts = [each.value for each in node.args[:2] if isinstance(each, ast.Constant)]
        unit.attributes.update(map(str, texts or [COMPUTED]))
    elif isinstance(node, ast.Subscript) and not isinstance(node.ctx, ast.Load):
        unit.alters.add(_last_name(node.value))
    elif isinstance(node, ast.Attribute):
        unit.attributes.add(node.attr)
        if node.attr in _CHANGES_ITS_OBJECT:
            unit.alters.add(_last_name(node.value))
        # What a method gives its own object is reached through whatever holds that object.
        elif not isinstance(node.ctx, ast.Load) and _last_name(node.value) != "self":
            unit.alters.add(node.attr)


def _last_name(node: ast.expr) -> str:
    """The last name in an expression such as `a.b[c]` or `a.b(c)`, which is `b`."""
    if isinstance(node, ast.Call):
        return _last_name(node.func)
    if isinstance(node, ast.Subscript):
        return _last_name(node.value)
    return str(getattr(node, "attr", None) or getattr(node, "id", ""))


def _heading(node: ast.ClassDef, owner: Unit | None, conditions: Sequence[ast.AST]) -> Unit:
    parts = [*node.decorator_list, *node.bases, *node.keywords]
    unit = _unit("class", node, parts, owner, conditions)
    unit.binds.add(node.name)
    return unit


def _function(node: _Function, owner: Unit | None, conditions: Sequence[ast.AST]) -> Unit:
    is_plain = _is_plain(node)
    unit = _unit("function", node, [_Stripper().visit(node)], owner, conditions)
    unit.binds.add(node.name)
    unit.is_plain = is_plain
    local = {each.arg for each in ast.walk(node) if isinstance(each, ast.arg)}
    for each in ast.walk(node):
        if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store):
            local.add(each.id)
    declared = [each.names for each in ast.walk(node) if isinstance(each, ast.Global)]
    unit.alters -= local.difference(*declared) - unit.attributes
    return unit


def _is_plain(node: _Function) -> bool:
    return _PLAIN_DECORATORS.issuperset(map(_last_name, node.decorator_list))


class _Stripper(ast.NodeTransformer):
    """Takes the docstrings and annotations out of a function, and out of those within."""

    def visit_FunctionDef(self, node: _Function) -> ast.AST:
        node.body = [each for each in node.body if not _is_docstring(each)]
        if _is_plain(node):
            node.returns = None
            for argument in ast.walk(node.args):
                if isinstance(argument, ast.arg):
                    argument.annotation = None
        return self.generic_visit(node)

    def visit_AsyncFunctionDef(self, node: _Function) -> ast.AST:
        return self.visit_FunctionDef(node)

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        return node  # its annotations may be its fields

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | None:
        return ast.Assign([node.target], node.value) if node.value else None


def _imports(
    node: ast.Import | ast.ImportFrom, owner: Unit | None, conditions: Sequence[ast.AST]
) -> Iterator[Unit]:
    """A unit for each name, so that adding one to a list changes no other."""
    for alias in node.names:
        alone: ast.stmt = ast.Import([alias])
        if isinstance(node, ast.ImportFrom):
            alone = ast.ImportFrom(node.module, [alias], node.level)
        unit = _unit("import", node, [alone], owner, conditions)
        unit.binds.add((alias.asname or alias.name).partition(".")[0])
        yield unit


def _statement(node: ast.stmt, owner: Unit | None, conditions: Sequence[ast.AST]) -> Unit | None:
    part: ast.AST | None = node
    if owner is None or owner.is_plain:
        part = _Stripper().visit(node)
    if part is None:
        return None
    unit = _unit("statement", node, [part], owner, conditions)
    for each in ast.walk(part):
        if isinstance(each, ast.Name) and not isinstance(each.ctx, ast.Load):
            unit.binds.add(each.id)
        elif isinstance(each, _Function | ast.ClassDef):
            unit.binds.add(each.name)
        elif isinstance(each, ast.Expr) and isinstance(each.value, ast.Call):
            unit.is_for_effect = True
    unit.makes_calls = any(isinstance(each, ast.Call) for each in ast.walk(part))
    # Any other name may stand for the object that is changed.
    unit.is_for_effect |= bool(unit.alters)
    unit.is_for_effect &= "__all__" not in unit.names
    return unit
