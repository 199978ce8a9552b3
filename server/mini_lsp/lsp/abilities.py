"""What a client can do: what it claims in `initialize`, corrected by its quirks."""

from dataclasses import dataclass

from lsprotocol import types

from mini_lsp.lsp.quirks import Quirks, quirks_of


@dataclass(frozen=True)
class Abilities:
    extensions: frozenset[str]
    """Those of docs/protocol.md."""
    quirks: Quirks
    file_operations: frozenset[types.ResourceOperationKind]
    takes_document_changes: bool
    """Otherwise an edit is `changes`, which can name no version and no file operation."""
    checks_versions: bool
    takes_narrow_edits: bool
    keeps_mixed_endings: bool
    shows_progress: bool


def abilities_of(client: types.ClientInfo, capabilities: types.ClientCapabilities) -> Abilities:
    extensions = _extensions(capabilities.experimental)
    quirks = quirks_of(client, extensions)
    workspace = capabilities.workspace or types.WorkspaceClientCapabilities()
    edits = workspace.workspace_edit or types.WorkspaceEditClientCapabilities()
    window = capabilities.window or types.WindowClientCapabilities()
    return Abilities(
        extensions=extensions,
        quirks=quirks,
        file_operations=frozenset(edits.resource_operations or ()),
        takes_document_changes=bool(edits.document_changes or edits.resource_operations),
        checks_versions=bool(edits.document_changes) or quirks.checks_versions_unclaimed,
        takes_narrow_edits=bool(edits.document_changes) and not quirks.edits_line_by_line,
        keeps_mixed_endings=not edits.normalizes_line_endings or quirks.keeps_mixed_endings,
        shows_progress=bool(window.work_done_progress),
    )


def _extensions(experimental: object) -> frozenset[str]:
    match experimental:
        case {"mini": dict(listed)}:
            return frozenset(name for name, is_on in listed.items() if is_on)
    return frozenset()
