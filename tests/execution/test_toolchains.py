"""Toolchains in hidden places work, and bring nothing else of the user's along. Stand-ins have the real layouts."""

import os
import subprocess

import pytest

from tests.execution.test_overlay import run
from tests.execution.test_second_gate import files_in
from tests.rig import needs, put

pytestmark = needs("bwrap", "git")
TOOL = '#!/bin/sh\ncd "$(dirname "$(readlink -f "$0")")/.." && cat {}\n'
LAYOUTS = {
    "maven": ("lib/maven-core.jar", "boot/classworlds.jar"),
    "jdk": ("include/jni.h", "release"),
    "go": ("pkg/tool/compile", "go.env"),
    "other": ("lib/a.so", "share/tool/data"),
}


def install(prefix, layout="maven"):
    put(prefix, {"bin/tool": TOOL.format(" ".join(LAYOUTS[layout])), **dict.fromkeys(LAYOUTS[layout], "ok\n")})
    (prefix / "bin/tool").chmod(0o755)


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.symlink_to(target)


def readable(*folders):
    """A command that lists the files there which hold a canary."""
    return f"grep -Rls canary {' '.join(map(str, folders))} | sort; echo end"


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("way", ["path", "link", "links", "variable"])
async def test_an_unpacked_toolchain(start, api, home, env, layout, way):
    prefix = home / "opt/tool-1"
    install(prefix, layout)
    put(home, {"opt/notes": "canary", "opt/tool-1/.env": "canary", ".local/share/notes": "canary"})
    link(home / "opt/current", "tool-1")
    link(home / "alternatives/tool", "../opt/current/bin/tool")
    env["PATH"] += f":{home}/.local/bin"
    if way == "path":
        env["PATH"] += f":{home}/opt/current/bin"
    elif way == "variable":
        env["JAVA_HOME" if layout == "other" else "TOOL_HOME"] = f"{home}/opt/current"
    else:
        link(home / ".local/bin/tool", prefix / "bin/tool" if way == "link" else home / "alternatives/tool")
    tool = "~/opt/current/bin/tool" if way == "variable" else "tool"
    line = f"{tool}; touch {prefix}/bin/new 2>/dev/null; {readable(home)}"
    assert await run(await start(), api, line) == "ok\nok\nend\n"
    assert os.listdir(prefix / "bin") == ["tool"]


async def test_a_toolchain_that_is_installed_or_switched_later(start, api, home, env):
    env["PATH"] += f":{home}/bin"
    editor = await start()
    assert await run(editor, api, "type -t tool || echo none") == "none\n"
    link(home / "bin/tool", "../opt/current/bin/tool")
    for version in ("1", "2"):
        install(home / "opt" / version)
        link(home / "opt/current", version)
        assert await run(editor, api, "tool; ls ~/opt") == f"ok\nok\n{version}\ncurrent\n"


async def test_the_users_own_folders_are_no_toolchains(start, api, home, env):
    others = "lib/a notes .local/include/a .local/share/a go/src/a Downloads/a shop/.git/a shop/include/a shop/lib/a"
    put(home, dict.fromkeys(others.split(), "canary"))
    for name in ("bin/a", ".local/bin/b", "go/bin/c", "shop/bin/d", "Downloads/e"):
        put(home, {name: f"#!/bin/sh\necho {name[-1]}\n"})
        (home / name).chmod(0o755)
    link(home / "bin/e", "../Downloads/e")
    link(home / "bin/notes", "../notes")
    link(home / "bin/downloads", "../Downloads")
    env["PATH"] += "".join(f":{home}/{name}" for name in ("bin", ".local/bin", "go/bin", "shop/bin"))
    env |= {"JAVA_HOME": str(home), "PNPM_HOME": f"{home}/.local", "SHOP_ROOT": f"{home}/shop"}
    assert await run(await start(), api, f"a; b; c; d; e; {readable(home)}") == "a\nb\nc\nd\ne\nend\n"


@pytest.mark.parametrize("place", ["project", "writable"])
async def test_what_a_command_can_write_leads_to_nothing_hidden(start, api, root, home, env, place):
    folder = root if place == "project" else home / "writable"
    install(home / "private")
    put(home, {"private/lib/a": "canary", "notes": "canary"})
    put(folder, {"settings": "[core]\nexcludesFile = ~/notes\n"})
    link(folder / "bin/tool", home / "private/bin/tool")
    link(home / "bin/other", folder / "bin/tool")
    link(home / ".gitconfig", folder / "settings")
    env["PATH"] += f":{folder}/bin:{home}/bin"
    editor = await start(commands={"writable": [str(home / "writable")]})
    editor.answer = "yes"
    assert await run(editor, api, readable(home / "private", home / "notes")) == "end\n"


async def test_homes_that_variables_name(start, api, home, env, tmp_path):
    disk = tmp_path / "disk"
    needed = ["rustup/toolchains/a", "cargo/registry/a", "one/pkg/sumdb/a", "modules/a", "data/uv/python/a"]
    others = ["cargo/credentials", "cargo/credentials.toml", "cargo/credentials.bak", "one/src/a", "data/a", "a"]
    put(disk, dict.fromkeys(needed, "ok\n") | dict.fromkeys([*others, "data/uv/credentials/a"], "canary"))
    put(disk, {"cargo/config.toml": '[registry]\ntoken = "canary"\ndefault = "ours"\n'})
    put(home, {".config/go/env": f"GOMODCACHE={disk}/modules\nGOPROXY=https://me:canary@proxy.test\n"})
    env |= {"RUSTUP_HOME": f"{disk}/rustup", "CARGO_HOME": f"{disk}/cargo", "GOPATH": f"{disk}/one:{disk}/two"}
    env["XDG_DATA_HOME"] = f"{disk}/data"
    line = f"(cd {disk}; cat {' '.join(needed)} cargo/config.toml); tail -1 ~/.config/go/env; {readable(disk, home)}"
    settings = '[registry]\ntoken = "withheld"\ndefault = "ours"\nGOPROXY=https://proxy.test\n'
    assert await run(await start(), api, line) == "ok\n" * 5 + settings + "end\n"


async def test_a_home_folder_that_is_a_link(start, api, home, env, tmp_path):
    put(home, {".rustup/settings.toml": "ok\n", "notes": "canary"})
    link(tmp_path / "me", home)
    env["HOME"] = str(tmp_path / "me")
    assert await run(await start(), api, f"cat ~/.rustup/*; {readable('~/')}") == "ok\nend\n"


async def test_tools_find_their_downloads_and_write_their_caches_privately(start, api, home, env):
    put(home, {".cache/node/corepack/a": "pnpm\n", ".cache/ms-playwright/a": "browser\n", "target/a": ""})
    env["CARGO_TARGET_DIR"] = f"{home}/target"
    line = "cat $COREPACK_HOME/a $PLAYWRIGHT_BROWSERS_PATH/a; mkdir -p $CARGO_TARGET_DIR/debug; echo $UV_NO_SYNC"
    assert await run(await start(), api, line) == "pnpm\nbrowser\n1\n"
    assert os.listdir(home / "target") == ["a"]


@pytest.mark.parametrize("way", ["home", "xdg", "variable", "include", "condition", "repository", "default"])
async def test_git_ignores_what_it_does_on_the_host(start, api, root, home, env, way):
    setting = "[core]\nexcludesFile = ~/dotfiles/ignore\n"
    subprocess.run(["git", "init", "-q", root], check=True)
    files = {
        "home": {".gitconfig": setting},
        "xdg": {"xdg/git/config": setting},
        "variable": {"dotfiles/git": setting},
        "include": {".gitconfig": "[include]\npath = dotfiles/a", "dotfiles/a": '[include]\npath = "b c" # more'},
        "condition": {".gitconfig": f'[includeIf "gitdir:{root}/"]\npath = ~/dotfiles/b c\n'},
        "repository": {root / ".git/config": setting},
        "default": {"xdg/git/ignore": "*.log\n"},
    }
    put(home, {"dotfiles/ignore": "*.log\n", "dotfiles/b c": setting, "dotfiles/notes": "canary", **files[way]})
    env["XDG_CONFIG_HOME"] = f"{home}/xdg"
    if way == "variable":
        env["GIT_CONFIG_GLOBAL"] = f"{home}/dotfiles/git"
    editor = await start({"a.log": "", "b": ""})
    assert await run(editor, api, f"git status --short; {readable(home)}") == "?? b\nend\n"


async def test_git_settings_come_without_credentials(start, api, root, home):
    settings = r"""
        [user]
        name = "A \"B\" \\ C"
        [github]
        token = canary
        [http "https://a.test"]
        extraHeader = Authorization: Basic canary
        [url "https://canary@a.test/"]
        insteadOf = https://a.test/
        [credential]
        helper = "!echo canary"
        [sendemail]
        smtpPass = canary
        [core]
        quotePath
        attributesFile = ~/.netrc
        [commit]
        gpgSign = true
    """
    put(home, {".gitconfig": "[include]\npath = local\n", "local": settings})
    put(home, {".netrc": "canary", "notes": "canary"})
    put(root, {".git/HEAD": "ref: refs/heads/a\n", ".git/objects/a": "", ".git/config": "[core]\nexcludesFile=~/notes"})
    result = await run(await start(), api, f"cd /; git config --file ~/local --list; {readable(home)}")
    assert result == 'user.name=A "B" \\ C\ncore.quotepath\ncore.attributesfile=~/.netrc\nend\n'


async def test_a_deny_rule_hides_a_tools_settings(start, api, home):
    put(home, {".m2/settings.xml": "<settings><localRepository>canary</localRepository></settings>"})
    editor = await start(permissions={"deny": ["Read(~/.m2/settings.xml)"]})
    assert await run(editor, api, readable(home)) == "end\n"


async def test_maven_keeps_its_mirrors_and_loses_its_passwords(start, api, home, env):
    kept = (
        "<localRepository>${user.home}/jars</localRepository>"
        "<mirrors><mirror><id>ours</id><url>https://a.test</url><mirrorOf>*</mirrorOf></mirror></mirrors>"
    )
    settings = (
        f'<settings xmlns="http://maven.apache.org/SETTINGS/1.2.0">{kept.replace("//", "//me:canary@")}<!-- canary -->'
        "<servers><server><password>canary</password></server></servers>"
        "<profiles><profile><id>a</id><properties><gpg>canary</gpg></properties></profile></profiles></settings>"
    )
    install(home / "maven")
    put(home, dict.fromkeys((".m2/settings.xml", ".m2/settings-work.xml", "maven/conf/settings.xml"), settings))
    put(home, {"jars/a.jar": "jar\n"})
    env["PATH"] += f":{home}/maven/bin"
    result = await run(await start(), api, f"cat ~/jars/a.jar ~/.m2/*.xml ~/maven/conf/*; {readable(home)}")
    shown = f"<settings>{kept}<profiles><profile><id>a</id></profile></profiles></settings>"
    assert result == f"jar\n{shown}{shown}end\n"


@pytest.mark.parametrize("folder", [".gradle", "elsewhere"])
async def test_gradle_has_a_home_to_write_in(start, api, root, home, env, folder):
    wrapper = "wrapper/dists/gradle-9-bin/hash"
    files = {
        "caches/modules-2/a.jar": "jar\n",
        f"{wrapper}/gradle-9/lib/a.jar": "gradle\n",
        f"{wrapper}/gradle-9-bin.zip.ok": "",
        f"{wrapper}/gradle-9-bin.zip.lck": "",
        "init.d/mirror.gradle": "mirror\n",
        "init.d/publish.gradle": "password = 'canary'\n",
        "daemon/9/daemon.log": "canary",
        "gradle.properties": "# canary\norg.gradle.jvmargs=-Xmx1g\nours : can\\\n  ary\nrepoUrl=https://a.test/m2\n",
    }
    put(home / folder, files)
    if folder != ".gradle":
        env["GRADLE_USER_HOME"] = str(home / folder)
    editor = await start()
    writes = f"echo 1 | tee {wrapper}/gradle-9-bin.zip.lck caches/a; mkdir daemon"
    assert await run(editor, api, f"cd $GRADLE_USER_HOME; {writes}") == "1\n"
    reads = f"cat caches/a $GRADLE_RO_DEP_CACHE/modules-2/* {wrapper}/*.ok {wrapper}/*/lib/* init.d/* gradle.properties"
    result = await run(editor, api, f"cd $GRADLE_USER_HOME; {reads}; {readable(home, '.')}")
    properties = "org.gradle.jvmargs=-Xmx1g\nours=withheld\nrepoUrl=https://a.test/m2\n"
    assert result == f"1\njar\ngradle\nmirror\n{properties}end\n"
    assert {name: (home / folder / name).read_text() for name in files_in(home / folder)} == files
    assert (files_in(root), editor.questions) == ([], [])


async def test_build_caches_last_through_a_restart_and_stay_with_their_project(start, api, root, home, tmp_path):
    editor = await start()
    await run(editor, api, "mkdir -p $GOCACHE; touch $GOCACHE/a $GRADLE_USER_HOME/caches/b /tmp/c")
    await editor.stop()
    line = "find $GOCACHE $GRADLE_USER_HOME/caches/ /tmp/c -type f -printf '%f\\n' 2>/dev/null; sleep 0"
    assert await run(await start(), api, f"{line}; echo end") == "a\nb\nend\n"
    (tmp_path / "other").mkdir()
    assert await run(await start(initialize={"root": tmp_path / "other"}), api, f"{line}; echo end") == "end\n"
    assert (files_in(root), (home / ".cache").exists()) == ([], False)


@needs("npm")
async def test_npm_does_not_wait_for_a_network(start, api):
    assert await run(await start(), api, "npm config get fetch-retries") == "0\n"
