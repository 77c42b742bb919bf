"""A script's functions, each with the code that is its own, in a form that sides can compare."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

import tree_sitter_javascript
from tree_sitter import Language, Node, Parser

from abstat.machine.javascript_calls import Span

ENCODING = "utf-16-le"
_UNIT = 2  # bytes
_DECLARED_FUNCTIONS = {
    "function_declaration",
    "generator_function_declaration",
    "method_definition",
}
_FUNCTIONS = {*_DECLARED_FUNCTIONS, "function_expression", "generator_function", "arrow_function"}
_DECLARATIONS = {"lexical_declaration", "variable_declaration", "class_declaration"}
_HAS_EFFECTS = {
    "call_expression",
    "new_expression",
    "await_expression",
    "yield_expression",
    "assignment_expression",
    "augmented_assignment_expression",
    "update_expression",
    "class_static_block",
}
_NAMING_FIELDS = ("name", "key", "property", "left")  # of a function, or of what holds one
# These only hand a name on, as ES modules, CommonJS, vite and esbuild each write that.
_HANDS_ON = re.compile(
    r"""(?:\w+\.)?exports\.([\w$]+)=\1;?
    |(?:__vite_ssr_exportName__\(|Object\.defineProperty\((?:__vite_ssr_exports__|exports),)
        "([\w$]+)",[^;]*?return\2\b.*
    |__name\(([\w$]+),"\3"\);?
    |([\w$]+):\(\)=>\4
    |"?importedNames"?:\[.*""",
    re.VERBOSE,
)
_MAY_HAND_ON = {"expression_statement", "pair"}
_LONGEST_HANDING_ON = 600  # bytes


class ScriptUnit(NamedTuple):
    """A function, or all of a script that lies outside its functions."""

    name: str  # its own, or that of the nearest function around it that has one
    code: str  # with no comments, no layout, and no code of the functions within it
    span: Span | None  # None for the script itself


Key = tuple[object, ...]
"""The way to a function through those around it, by names and not by lines."""


class ParsedScript:
    """One side's text of a script."""

    def __init__(self, text: bytes) -> None:
        self._text = text
        parser = Parser(Language(tree_sitter_javascript.language()))
        self._root = parser.parse(text, encoding="utf16le").root_node
        self.words = set(re.findall(r"[\w$]+", text.decode(ENCODING, errors="replace")))

    def units(self, others_words: Collection[str]) -> dict[Key, ScriptUnit]:
        """The units by key. A script that cannot be parsed is one unit."""
        units: dict[Key, ScriptUnit] = {}
        if not self._root.has_error:
            try:
                self._add(self._root, (), "", others_words, units)
                return units
            except RecursionError:
                pass
        return {(): ScriptUnit("", self._text_of(self._root), None)}

    def _text_of(self, node: Node) -> str:
        return self._text[node.start_byte : node.end_byte].decode(ENCODING, errors="replace")

    def _add(
        self,
        function: Node,
        key: Key,
        name: str,
        words: Collection[str],
        units: dict[Key, ScriptUnit],
    ) -> None:
        namesakes: Counter[str] = Counter()

        def add_inner(node: Node) -> None:
            own = self._name_of(node)
            namesakes[own] += 1
            self._add(node, (*key, own, namesakes[own]), own or name, words, units)

        def code_of(node: Node) -> str:
            if node.type == "comment" or self._hands_on(node):
                return ""
            if self._matters_only_if_used(node, words):
                for inner in _functions_in(node):
                    add_inner(inner)
                return ""
            if node.type in _FUNCTIONS:
                add_inner(node)
                return "function"
            return code_within(node)

        def code_within(node: Node) -> str:
            if not node.children:
                return self._text_of(node)
            # The brackets keep the structure, so only an array's holes need their commas.
            ignored = {";", "'", '"'} if node.type == "array" else {";", ",", "'", '"'}
            parts = [code_of(child) for child in node.children if child.type not in ignored]
            parts = list(filter(None, parts))
            if node.type == "export_statement" and parts in (["export"], ["export", "clause({ })"]):
                return ""
            return f"{node.type.removeprefix('export_')}({' '.join(parts)})"

        span = (function.start_byte // _UNIT, function.end_byte // _UNIT) if key else None
        units[key] = ScriptUnit(name, code_within(function), span)

    def _name_of(self, function: Node) -> str:
        holder = function.parent
        for node in filter(None, (function, holder)):
            if name := next(filter(None, map(node.child_by_field_name, _NAMING_FIELDS)), None):
                break
        else:
            return ""
        text = self._text_of(name).replace(".prototype.", ".")
        if holder and holder.type == "class_body" and holder.parent:
            return ".".join(filter(None, [self._name_of(holder.parent), text]))
        return text

    def _hands_on(self, node: Node) -> bool:
        """Whether a node imports or exports a name under that same name."""
        if node.type in ("import_specifier", "export_specifier"):
            return node.child_by_field_name("alias") is None
        if node.type == "shorthand_property_identifier" and node.parent and node.parent.parent:
            target = node.parent.parent.child_by_field_name("left")
            return target is not None and self._text_of(target) == "module.exports"
        if node.type not in _MAY_HAND_ON or node.end_byte - node.start_byte > _LONGEST_HANDING_ON:
            return False
        return bool(_HANDS_ON.fullmatch("".join(self._text_of(node).split())))

    def _matters_only_if_used(self, node: Node, others_words: Collection[str]) -> bool:
        """True of a function's declaration, and of one that only binds names which are new."""
        if node.type in _DECLARED_FUNCTIONS:
            return True
        if node.type not in _DECLARATIONS:
            return False
        declared = [node] if node.type == "class_declaration" else node.named_children
        names = [each.child_by_field_name("name") for each in declared]
        if not all(name and name.type == "identifier" for name in names):
            return False
        is_new = not any(self._text_of(name) in others_words for name in filter(None, names))
        return is_new and not _has_effects(node)


def _functions_in(node: Node) -> Iterator[Node]:
    """The outermost functions in a node."""
    if node.type in _FUNCTIONS:
        yield node
        return
    for child in node.children:
        yield from _functions_in(child)


def _has_effects(node: Node) -> bool:
    if node.type in _FUNCTIONS:
        return False
    return node.type in _HAS_EFFECTS or any(map(_has_effects, node.children))
