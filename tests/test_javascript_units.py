"""Which of a script's functions an edit changes."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from abstat.project.sameness.javascript_units import ENCODING, ParsedScript

TOP = ""


def edited(old, new):
    scripts = [ParsedScript(text.encode(ENCODING)) for text in (old, new)]
    before, after = (own.units(other.words) for own, other in (scripts, scripts[::-1]))
    names = set()
    for own, others in ((before, after), (after, before)):
        for key, unit in own.items():
            if key not in others or others[key].code != unit.code:
                names.add(unit.name)
    return names


@pytest.mark.parametrize(
    ("old", "new", "names"),
    [
        (
            "function f(a, b) { return 'é😀' }",
            '// why\nfunction f(\n a, b,\n) { return "é😀"; }',
            [],
        ),
        ("function f() { return 1 } f()", "function f() { return 2 } f()", ["f"]),
        ("const N = 1; const f = () => N", "const N = 2; const f = () => N", [TOP]),
        ("export function f() {}", "export function g() {}\nexport function f() {}", ["g"]),
        ("export { f }", "const N = 3, g = () => N; export { f, g }", ["g"]),
        ("import { a } from 'x'", "import { a, b } from 'x'", []),
        ("import { a as c } from 'x'", "import { b as c } from 'x'", [TOP]),
        ("let f", "let f; import 'x'", [TOP]),
        ("let f", "let f; const table = build()", [TOP]),
        ("f(Map)", "const Map = 1; f(Map)", [TOP]),
        ("module.exports = { f }", "function g() {} module.exports = { f, g }", ["g"]),
        ("use({ f })", "use({ f, g })", [TOP]),
        ("class A { m() { 1 } n() {} }", "class A { n() {} m() { 2 } o() {} }", ["A.m", "A.o"]),
        ("class A { size = 1 }", "class A { size = 2 }", [TOP]),
        ("class A extends B {}", "class A extends C {}", [TOP]),
        ("A.prototype.m = function () { 1 }", "A.prototype.m = function () { 2 }", ["A.m"]),
        ("function f(a = 1) {}", "function f(a = 2) {}", ["f"]),
        ("function f() { g(() => 1, () => 2) }", "function f() { g(() => 2, () => 1) }", ["f"]),
        ("function f() { return\n1 }", "function f() { return 1 }", ["f"]),
        ("x = [1, , 2]", "x = [1, 2]", [TOP]),
        ("x = 'a b'", "x = 'a  b'", [TOP]),
        ("x = `a${b} `", "x = `a${b}  `", [TOP]),
        ("for (a; ; ) f()", "for (; a; ) f()", [TOP]),
        ("x = /a+/", "x = /a*/", [TOP]),
        ("f(", "f( ", [TOP]),
        (
            '__vite_ssr_exportName__("f", () => { try { return f } catch {} });',
            'Object.defineProperty(__vite_ssr_exports__, "g", { get(){ return g }});',
            [],
        ),
    ],
)
def test_what_an_edit_changes(old, new, names):
    assert edited(old, new) == set(names)


@given(st.text(alphabet="af(){}[]=>;,.'`$ \n/😀", max_size=40))
def test_any_text_has_units_and_is_like_itself(text):
    assert ParsedScript(text.encode(ENCODING)).units(()) and not edited(text, text)


def test_a_script_that_is_nested_too_deeply_is_one_unit():
    deep = "[" * 3000 + "{}" + "]" * 3000
    assert edited(deep.format(1), deep.format(2)) == {TOP}
