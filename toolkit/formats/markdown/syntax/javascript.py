"""Where JavaScript in a page ends. Only brackets, strings and comments are read."""

import regex

_TOKEN = regex.compile(
    rb"""(?s)(?<!\w)"(?:[^"\\\n]|\\.){0,2000}+"|(?<!\w)'(?:[^'\\\n]|\\.){0,2000}+'|/\*(?:(?!\*/|/\*).)*+\*/"""
    rb"|(?<![:\w])//[^\n]*+|\\.|[`{}()\[\]]|\n(?=[ \t]*+\n)"
)
_IN_TEMPLATE = regex.compile(rb"(?s)\\.|`|\$\{")


def end_of_expression(data: bytes, start: int, limit: int) -> int | None:
    """Just past the brace that closes the one at `start`."""
    return _end(data, start, limit, is_module=False)


def end_of_module(data: bytes, start: int) -> int | None:
    """An `import` or `export` runs to the first blank line outside of brackets."""
    return _end(data, start, len(data), is_module=True)


def _end(data: bytes, position: int, limit: int, is_module: bool) -> int | None:
    opened: list[bytes] = []
    brackets = 0  # round and square ones, which text in JSX may leave unbalanced
    while match := (_IN_TEMPLATE if opened[-1:] == [b"`"] else _TOKEN).search(data, position, limit):
        token, position = match[0], match.end()
        if token == b"}" or (token == b"`" and opened[-1:] == [b"`"]):
            del opened[-1:]
            if not opened and not is_module:
                return position
        elif token in (b"{", b"${", b"`"):
            opened.append(token)
        elif token in b"()[]" and not opened:
            brackets += 1 if token in b"([" else -1
        elif token == b"\n" and is_module and not opened and brackets <= 0:
            return match.start()
    return len(data.rstrip()) if is_module and not opened and brackets <= 0 else None
