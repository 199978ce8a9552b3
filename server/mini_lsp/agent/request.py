"""A user's request, as a command's argument gives it."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, NonNegativeInt, ValidationError

from mini_lsp.base.errors import MiniError
from mini_lsp.base.messages import Json
from mini_lsp.text.lines import split_lines
from mini_lsp.workspace.editor import path_of

PROMPT_LIMIT = 2_000_000


class Lenient(BaseModel):
    model_config = ConfigDict(extra="allow", defer_build=True)


class RequestPosition(Lenient):
    line: NonNegativeInt
    character: NonNegativeInt


class RequestRange(Lenient):
    start: RequestPosition
    end: RequestPosition


class Diagnostic(Lenient):
    range: RequestRange
    message: str


class Request(Lenient):
    prompt: str = ""
    uri: str | None = None
    range: RequestRange | None = None
    diagnostics: list[Diagnostic] = []
    comment: str | None = None
    name: str | None = None
    wait: bool = True

    @classmethod
    def parse(cls, argument: object) -> Request:
        try:
            request = cls.model_validate(argument if isinstance(argument, dict) else {"prompt": argument or ""})
        except ValidationError as error:
            raise MiniError(f"The request is not valid. {explain(error)}") from None
        if len(request.prompt) > PROMPT_LIMIT:
            raise MiniError(f"The prompt has over {PROMPT_LIMIT:,} characters. Put the text in a file, and name that.")
        return request

    def with_words(self) -> Request:
        """Itself, unless it asks for nothing."""
        if not (self.prompt.strip() or self.name):
            raise MiniError('Say what to do: the argument is a string, or {"prompt": "..."}.')
        return self

    @property
    def path(self) -> Path | None:
        return path_of(self.uri) if self.uri else None

    @property
    def settings(self) -> Json:
        return self.model_extra or {}


def explain(error: ValidationError) -> str:
    return " ".join(f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}." for problem in error.errors()[:10])


def without_comment(comment: str, near: int, text: str | None) -> str:
    """Removes the comment where it ends the line nearest to `near`, and the line too if that is all it holds."""
    if text is None:
        raise MiniError("The file is gone.")
    lines = split_lines(text)
    places = [number for number, line in enumerate(lines) if line.rstrip().endswith(comment)]
    if places:
        nearest = min(places, key=lambda number: abs(number - near))
        line = lines[nearest]
        code, ending = line.rstrip().removesuffix(comment).rstrip(), line[len(line.rstrip("\r\n")) :]
        lines[nearest] = code + ending if code else ""
    return "".join(lines)
