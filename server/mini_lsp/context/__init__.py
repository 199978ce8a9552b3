"""Everything that the model sees. docs/context.md shows how to change it."""

from mini_lsp.context.builder import ContextBuilder, Runtime
from mini_lsp.context.filters import Filter, MessageCount, TokenBudget
from mini_lsp.context.orientation import Orientation
from mini_lsp.context.parts import MessageProvider, Part, Scene
from mini_lsp.context.providers import (
    ActiveSkills,
    EditorState,
    History,
    InstructionFiles,
    Persona,
    SkillsSummary,
    ToolDefinitions,
    ToolProtocol,
)

__all__ = [
    "ActiveSkills",
    "ContextBuilder",
    "EditorState",
    "Filter",
    "History",
    "InstructionFiles",
    "MessageCount",
    "MessageProvider",
    "Orientation",
    "Part",
    "Persona",
    "Runtime",
    "Scene",
    "SkillsSummary",
    "TokenBudget",
    "ToolDefinitions",
    "ToolProtocol",
]
