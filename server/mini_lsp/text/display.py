"""Text made safe, and short enough, to show."""


def visible(text: str) -> str:
    """Control and direction characters spelled out, so that text cannot hide or move other text."""
    if text.replace("\n", "").replace("\t", "").isprintable():
        return text
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


def one_line(text: str, limit: int) -> str:
    line = visible(" ".join(text[: limit * 10].split()))
    return line if len(line) <= limit else line[: limit - 1] + "…"


def shorten(text: str, limit: int) -> str:
    """At most about `limit` bytes: both ends, and a line that says how much is missing between them."""
    if len(text) * 4 <= limit or len(data := text.encode(errors="replace")) <= limit:
        return text
    gap = f"\n[... {len(data) - limit:,} bytes cut ...]\n".encode()
    return (data[: limit // 2] + gap + data[-limit // 2 :]).decode(errors="replace")


def fenced(text: str) -> str:
    """As a Markdown code block that the text cannot end."""
    fence = "```"
    while fence in text:
        fence *= 2
    return f"{fence}\n{text}\n{fence}"
