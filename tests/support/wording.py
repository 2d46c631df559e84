"""Reading what frontier prints, however it is wrapped."""


def in_order(text, *parts):
    text, position = " ".join(text.split()), 0
    for part in parts:
        assert part in text[position:], f"{part!r} is not after {text[:position][-60:]!r} in\n{text}"
        position = text.index(part, position) + len(part)
