import pytest

from mini_lsp.policy.credentials import child_environment, register, scrub

KEY = "a-made-up-key-of-some-length"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *((name, "x") for name in ["GITHUB_TOKEN", "AWS_SECRET_ACCESS_KEY", "AWS_ACCESS_KEY_ID", "OPENAI_API_KEY"]),
        *((name, "x") for name in ["PGPASSWORD", "MYSQL_PWD", "DB_PASS", "SENTRY_DSN", "SSH_AUTH_SOCK", "my_apikey"]),
        ("npm_config__authToken", "x"),
        ("DATABASE_URL", "postgres://app:letmein@localhost/app"),
        ("DEPLOY", "-----BEGIN OPENSSH PRIVATE KEY-----"),
    ],
)
def test_a_child_gets_a_credential_only_if_settings_name_it(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert name not in child_environment()
    assert child_environment([name])[name] == value


@pytest.mark.parametrize(
    "name", ["PATH", "PWD", "OLDPWD", "GIT_AUTHOR_NAME", "GIT_CONFIG_KEY_0", "TOKENIZERS_PARALLELISM", "KEYBOARD"]
)
def test_ordinary_variables_pass(monkeypatch, name):
    monkeypatch.setenv(name, "https://localhost:8080/a@b")
    assert name in child_environment()


def test_no_setting_hands_on_minis_own_key_under_any_name(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setenv("COPY", f"x-api-key: {KEY}")
    assert not {"ANTHROPIC_API_KEY", "COPY"} & child_environment(["ANTHROPIC_API_KEY", "COPY"]).keys()


def test_scrubs_keys_from_the_environment_and_from_a_command(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", KEY)
    register("printed-by-the-key-command\n")
    assert scrub(f"a {KEY} b printed-by-the-key-command") == "a [mini's credential] b [mini's credential]"


def test_a_placeholder_key_mangles_no_text(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "none")
    assert scrub("none of it") == "none of it"
