import json

import pytest

from mini_lsp.mcp.config import expand, parse
from mini_lsp.settings import McpServer


def parsed(data):
    warnings = []
    return parse(data, warnings.append), warnings


def file(**servers):
    return json.dumps({"mcpServers": servers})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_written_for_another_agent_loads(encoding):
    text = file(
        local={"command": "npx", "args": ["x"], "env": None, "timeout": 30000},
        remote={"type": "streamable-http", "url": "u", "timeout": 45, "oauth": {}},
        off={"command": "x", "disabled": True},
    )
    assert parsed(text.encode(encoding)) == (
        {
            "local": McpServer(command="npx", args=["x"], timeout=30),
            "remote": McpServer(type="streamable-http", url="u", timeout=45),
        },
        ["`remote` in .mcp.json has keys that mini does not use: oauth."],
    )


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"url": "u"}, "needs the `type` `http`"),
        ({"type": "sse", "url": "u"}, "`type`"),
        ({"type": "http"}, "no `url`"),
        ({}, "no `command`"),
        ({"command": "x", "args": "--token=hush"}, "`args`"),
        ("npx", "not an object"),
    ],
)
def test_a_broken_entry_is_named_without_its_values_and_costs_no_other(entry, cause):
    servers, [warning] = parsed(file(bad=entry, good={"command": "x"}).encode())
    assert list(servers) == ["good"]
    assert "`bad`" in warning and cause in warning and "hush" not in warning


@pytest.mark.parametrize(
    ("data", "cause"), [(b"{,}", "line 1"), (b"[]", "mcpServers"), (b'{"servers": {}}', "mcpServers")]
)
def test_a_broken_file_is_reported(data, cause):
    servers, [warning] = parsed(data)
    assert servers == {} and cause in warning


def test_variables_expand_once_but_never_to_minis_key(monkeypatch):
    key = "a-made-up-key-of-some-length"
    for name, value in {"SET": "${EMPTY}", "EMPTY": "", "ANTHROPIC_API_KEY": key, "COPY": f"Bearer {key}"}.items():
        monkeypatch.setenv(name, value)
    args = ["${SET}", "${EMPTY}", "${EMPTY:-b}", "${NEVER_SET:-}", "${NEVER_SET}", "${ANTHROPIC_API_KEY}", "${COPY:-c}"]
    warnings = []
    server = expand("s", McpServer(command="x", args=args), warnings.append)
    assert server.args == ["${EMPTY}", "", "b", "", "${NEVER_SET}", "${ANTHROPIC_API_KEY}", "c"]
    assert len(warnings) == 3
