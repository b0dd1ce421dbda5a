"""Whether a line ends inside a quoted cell."""


def ends_in_quotes(text: bytes, separator: str, starts_in_quotes: bool) -> bool:
    """`text` is whole lines. It is read from its end, where one quote usually settles it.

    Two quotes in a row change nothing. One more opens or closes a cell if it stands where a cell
    could start. Anywhere else it closes one or is plain text, so that no cell is open after it.
    """
    bounds, is_turned, end = f"{separator}\r\n".encode(), False, len(text)
    while (last := text.rfind(b'"', 0, end)) >= 0:
        end = last
        while end and text[end - 1] == ord('"'):
            end -= 1
        if (last - end) % 2 == 0:
            if end and text[end - 1] not in bounds:
                return is_turned
            is_turned = not is_turned
    return starts_in_quotes != is_turned
