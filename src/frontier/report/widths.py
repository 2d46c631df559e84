"""How wide text is in a fixed-width font, without rich: most runs in CI never import it."""

import unicodedata


def cells(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(_character_cells(character) for character in text)


def _character_cells(character: str) -> int:
    if unicodedata.combining(character):
        return 0
    return 2 if unicodedata.east_asian_width(character) in ("W", "F") else 1


def fit(text: str, width: int) -> str:
    """Exactly `width` cells: cut short, or padded."""
    if cells(text) > width:
        text = text[:width]
        while text and cells(text) >= width:
            text = text[:-1]
        if width > 0:
            text += "…"
    return text + " " * (width - cells(text))


def shorten(text: str, width: int) -> str:
    """At most `width` cells."""
    return fit(text, min(cells(text), width))
