"""Draws the headline ratios as an SVG."""

_ROW, _LEFT, _WIDTH = 24, 230, 380


def bar_chart(figures):
    """`figures` maps a title to each contender's Figure."""
    groups = {
        f"{title}: wall time, floor = 1": {name: it.seconds / group["floor"].seconds for name, it in group.items()}
        for title, group in figures.items()
    }
    scale = _WIDTH / max(ratio for ratios in groups.values() for ratio in ratios.values())
    shapes, y = [], 8
    for title, ratios in groups.items():
        shapes.append(f'<text x="12" y="{(y := y + _ROW)}" font-weight="bold">{title}</text>')
        for name, ratio in ratios.items():
            colour = "#1f6feb" if name.startswith("sweeper") else "#9aa4af"
            shapes.append(f'<text x="24" y="{(y := y + _ROW)}">{name}</text>')
            shapes.append(f'<rect x="{_LEFT}" y="{y - 14}" width="{ratio * scale:.0f}" height="18" fill="{colour}"/>')
            shapes.append(f'<text x="{_LEFT + ratio * scale + 6:.0f}" y="{y}">{ratio:.2f}</text>')
        y += 8
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="670" height="{y + 8}" style="font: 14px sans-serif">'
    return "\n".join([head, '<rect width="100%" height="100%" fill="white"/>', *shapes, "</svg>\n"])
