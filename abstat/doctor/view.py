"""A diagnosis."""

from dataclasses import asdict, astuple

from abstat.doctor.diagnosis import Diagnosis, Resolution
from abstat.model.record import FORMAT_VERSION
from abstat.render.images import COLOURS
from abstat.render.page import Canvas, Figure, Page, Paragraph, Rendering, Table
from abstat.render.plain import parts_text, wrap
from abstat.units import percent, printable


def _size(resolution: Resolution) -> str:
    if resolution.in_ten_seconds is None:
        return f"unavailable ({resolution.problem})"
    return f"about {percent(resolution.in_ten_seconds, signed=False)}"


def _answer(diagnosis: Diagnosis) -> Paragraph:
    whole, sliced = map(_size, diagnosis.resolutions)
    return Paragraph(
        f"The smallest difference that this machine resolves in ten seconds is {whole} with whole "
        f"runs, and {sliced} with --slice (the 95% intervals of a short Python program compared "
        "with itself, scaled to ten seconds).",
        strong=True,
    )


def _trials(diagnosis: Diagnosis) -> Table:
    rows = [
        [
            r.method,
            f"{r.seconds:.1f}",
            str(r.rounds),
            "unavailable"
            if r.change is None or r.half_width is None
            else f"{percent(r.change)} +/- {percent(r.half_width, signed=False)}",
        ]
        for r in diagnosis.resolutions
    ]
    return Table(["compared with itself", "seconds", "rounds", "difference"], rows)


def _figure(diagnosis: Diagnosis) -> Figure:
    def draw(canvas: Canvas) -> None:
        axes = canvas.subplots()
        sizes = {
            r.method: 100 * r.in_ten_seconds for r in diagnosis.resolutions if r.in_ten_seconds
        }
        axes.barh(list(sizes), list(sizes.values()), color=COLOURS[0], height=0.6)
        axes.invert_yaxis()
        axes.set_xlabel("smallest difference resolved in ten seconds (%)")

    return Figure("Shorter is better.", draw, 1.6)


def _text(diagnosis: Diagnosis) -> str:
    lines = []
    if diagnosis.cpu is not None:
        lines.append(f"Facts for CPU {diagnosis.cpu}. Nothing is changed.\n")
    for fact in diagnosis.facts:
        lines += [
            wrap(f"{fact.name}: {fact.value or 'unavailable'}"),
            wrap(fact.effect, "    ", "    "),
        ]
        if fact.remedy:
            lines.append(f"    To change it: {printable(fact.remedy)}")
    return "\n".join([*lines, "", parts_text([_trials(diagnosis), _answer(diagnosis)]), ""])


def doctor_rendering(diagnosis: Diagnosis) -> Rendering:
    """What abstat doctor prints or exports."""
    facts = Table(
        ["fact", "effect"],
        [
            [
                f"{f.name}: {f.value or 'unavailable'}",
                f.effect + (f" To change it: {f.remedy}" if f.remedy else ""),
            ]
            for f in diagnosis.facts
        ],
        numeric=False,
    )
    resolved = [
        (f"resolution, {r.method}", r.in_ten_seconds, r.problem, None)
        for r in diagnosis.resolutions
    ]
    return Rendering(
        text=lambda: _text(diagnosis),
        page=lambda: Page(
            "abstat doctor", [_answer(diagnosis), _figure(diagnosis), _trials(diagnosis), facts]
        ),
        data=lambda: {"abstat": FORMAT_VERSION, "kind": "doctor", **asdict(diagnosis)},
        rows=lambda: [
            ("name", "value", "effect", "remedy"),
            *map(astuple, diagnosis.facts),
            *resolved,
        ],
    )
