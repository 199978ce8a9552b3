from pathlib import Path

import pytest

from mini_lsp.policy.paths import is_protected, is_secret
from tests.rig import put
from tests.rig.user import as_new_user  # noqa: F401

SECRETS = """
    .env .ENV .env.local .env.production .env~ .env.swp api/.env prod.env .envrc id_rsa id_ed25519 tls/server.key
    privkey.pem cert-key.pem a:b.pem store.p12 .netrc .npmrc .git-credentials credentials.json secrets.yaml prod.tfvars
    .ssh/config .aws/credentials
"""
ORDINARY = """
    .env.example .env.sample .env.local.template example.env id_rsa.pub cacert.pem fullchain.pem public.pem env.py
    src/secrets.py keys.ts .environment README.md
"""
VARIANTS = """
    secrets.prod.yaml secrets-prod.yml prod.secrets.yaml db_credentials.json secrets2.toml credentials.example.com.json
    .env2 prod.env.old staging.npmrc kubeconfig-prod.yaml prod.tfvars.json terraform.tfstate.1700000000.backup
    old_id_rsa example.com.key .env.js .ssh.bak/config .aws-old/credentials .secrets~/token
"""
COPIES = [
    *("{}~", "#{}#", ".#{}", ".{}.swp", "._{}", "{}.~2~", "{}.bak", "{}.BAK", "{}.orig", "{}.rej", "{}.1", "{}_old"),
    *("{}-2027-01-02", "{}.before-upgrade", "{}.bak.gz", "{}.txt", "{} copy", "{} (1)", "Copy of {}", "backup-{}"),
]
COPIED_STEMS = ["{} copy", "{} copy 2", "{} - Copy", "{} (1)", "{}(1)", "{}_BACKUP_123", "{}.old", "{}2"]
SOURCE = """
    secrets.py credentials.test.ts secrets.py.bak kubeconfig.go kubeconfig_test.go api.key.ts api.key.ts.orig
    process.env.d.ts secrets.yaml.md secrets.example.yaml secrets.yaml.example example.secrets.yaml secrets.schema.json
    .env.example.bak id_rsa.pub.old cacert.pem~ secretary.json hotkey.json a.keymap package.json.bak valid_rsa.txt
    .azure-pipelines/ci.yml .secrets.baseline
"""
PROTECTED = """
    .git .git/config .GIT/hooks/pre-commit sub/.git/config .git./config .g\u200cit/config store/HEAD mini.toml MINI.toml
    .mcp.json .vscode/tasks.json .VSCode/settings.json a.code-workspace .nvim.lua .helix/languages.toml .envrc AGENTS.md
    docs/agents.md CLAUDE.local.md .claude/rules/a.md .agents/skills/a/run.sh skills/a/SKILL.md .github/workflows/ci.yml
    node_modules/a/index.js .venv/bin/python env/lib/python3.11/site-packages/a.pth .husky/pre-push src/../.git/config
"""


@pytest.mark.parametrize("name", [*SECRETS.split(), *VARIANTS.split()])
def test_secret_names(root, name):
    assert is_secret(root / name)


@pytest.mark.parametrize("name", [*ORDINARY.split(), *SOURCE.split()])
def test_ordinary_names(root, name):
    assert not is_secret(root / name)
    assert not is_protected(root / name, root)


def test_a_copy_of_a_secret_is_a_secret(root, home):
    secrets = [Path(name) for name in SECRETS.split()]
    copies = [path.with_name(form.format(path.name)) for path in secrets for form in COPIES]
    copies += [path.with_stem(form.format(path.stem)) for path in secrets for form in COPIED_STEMS]
    copies += [home / ".claude.json.backup", home / ".config/gh.old/hosts.yml"]
    assert [str(path) for path in copies if not is_secret(root / path)] == []


def test_a_link_is_as_secret_as_what_it_leads_to(root, home):
    put(home, {".config/gh/hosts.yml": "token"})
    (root / "notes").symlink_to(".env")
    (root / "docs").symlink_to(home / ".config/gh")
    (root / "loop").symlink_to("loop")
    assert is_secret(root / "notes")
    assert is_secret(root / "docs/hosts.yml")
    assert not is_secret(root / "loop")


def test_a_virtual_environment_may_be_called_dot_env(root):
    put(root, {".env/pyvenv.cfg": "", ".env/bin/activate": ""})
    assert not is_secret(root / ".env")
    assert is_protected(root / ".env/bin/activate", root)


def test_process_environments_and_minis_own_files_are_secret(home):
    assert is_secret(Path("/proc/self/environ"))
    assert is_secret(home / ".config/mini-lsp/config.toml")
    assert is_secret(home / ".local/state/mini-lsp/projects/a/rules.jsonl")
    assert not is_secret(home / ".config/mini-lsp/AGENTS.md")
    assert not is_secret(home / ".config/mini-lsp/skills/a/SKILL.md")


@pytest.mark.parametrize("name", PROTECTED.split())
def test_protected_names(root, name):
    assert is_protected(root / name, root)


def test_protection_follows_links_both_ways(root):
    put(root, {".git/hooks/a.sample": "", "scripts/check": "", "scripts/other": "", "docs/rules.txt": ""})
    (root / "innocent").symlink_to(".git")
    (root / "CLAUDE.md").symlink_to("docs/rules.txt")
    (root / ".git/hooks/pre-commit").symlink_to("../../scripts/check")
    assert is_protected(root / "innocent/config", root)
    assert is_protected(root / "docs/rules.txt", root)
    assert is_protected(root / "scripts/check", root)
    assert not is_protected(root / "scripts/other", root)


def test_a_project_inside_a_protected_folder_is_an_ordinary_project(home):
    root = home / ".config/nvim"
    assert not is_protected(root / "init.lua", root)
