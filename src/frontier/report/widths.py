"""How wide text is in a fixed-width font, without rich: most runs in CI never import it."""

import unicodedata


def cell_width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(_character_width(character) for character in text)


def _character_width(character: str) -> int:
    if unicodedata.combining(character):
        return 0
    return 2 if unicodedata.east_asian_width(character) in ("W", "F") else 1


def fit(text: str, width: int) -> str:
    """Cut or pad the text to exactly `width` cells."""
    if cell_width(text) > width:
        text = text[:width]
        while text and cell_width(text) >= width:
            text = text[:-1]
        if width > 0:
            text += "…"
    return text + " " * (width - cell_width(text))


def shorten(text: str, width: int) -> str:
    """Cut the text to at most `width` cells."""
    return fit(text, min(cell_width(text), width))
