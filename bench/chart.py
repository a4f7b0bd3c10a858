"""A bar chart, in SVG, of each workload's time on each engine."""

from collections.abc import Mapping

COLOURS = {"Cofferdam": "#0b6bcb", "DuckDB": "#d99a00", "Flink": "#8a8f98"}
WIDTH, LEFT, LONGEST, TOP = 720, 80, 570, 64
BAR, GAP = 14, 10


def text(x: float, y: float, content: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{content}</text>'


def box(x: float, y: float, width: float, colour: str, opacity: float = 1) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.1f}" height="{BAR - 2}" fill="{colour}" opacity="{opacity}"/>'


def draw(times: Mapping[str, Mapping[str, float]], start_ups: Mapping[str, float]) -> str:
    """`times` has the seconds of each workload, by engine. Each workload has its own scale."""
    shapes = [text(LEFT, 22, "Seconds for the whole process. Each workload has its own scale; pale is start-up.")]
    for place, engine in enumerate(start_ups):
        shapes += [box(LEFT + 110 * place, 34, BAR, COLOURS[engine]), text(LEFT + 110 * place + 20, 44, engine)]
    y = TOP
    for workload, seconds in times.items():
        scale = LONGEST / max(seconds.values())
        shapes.append(text(LEFT - 10, y + 10, workload, 'text-anchor="end" font-weight="bold"'))
        for engine, whole in seconds.items():
            length, start_up = whole * scale, min(start_ups[engine], whole) * scale
            shapes.append(box(LEFT, y, length, COLOURS[engine], 0.35))
            shapes.append(box(LEFT + start_up, y, length - start_up, COLOURS[engine]))
            shapes.append(text(LEFT + length + 6, y + 10, f"{whole:.2f}"))
            y += BAR
        y += GAP
    size = f'width="{WIDTH}" height="{y}"'
    root = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([root, f'<rect {size} fill="white"/>', *shapes, "</svg>\n"])
