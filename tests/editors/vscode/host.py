"""Builds the extension, and runs code-server and Chromium."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from tests.rig import needs, put

MARKS = [needs("code-server", "chromium", "npm"), pytest.mark.xdist_group("vscode"), pytest.mark.timeout(400)]
CLIENT = Path(__file__).parents[3] / "client-vscode"
SETTINGS = {
    "chat.disableAIFeatures": True,
    "editor.autoClosingBrackets": "never",
    "editor.minimap.enabled": False,
    "editor.quickSuggestions": {"other": "off"},
    "extensions.autoCheckUpdates": False,
    "extensions.ignoreRecommendations": True,
    "files.autoSave": "off",
    "git.enabled": False,
    "json.schemaDownload.enable": False,
    "npm.fetchOnlinePackageInfo": False,
    "remote.autoForwardPorts": False,
    "telemetry.telemetryLevel": "off",
    "typescript.disableAutomaticTypeAcquisition": True,
    "workbench.enableExperiments": False,
    "workbench.reduceMotion": "on",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.hover.delay": 600_000,  # a tooltip under the resting mouse would cover what is clicked next
    "workbench.startupEditor": "none",
}


def install(folder):
    """Packages the extension, installs it under `folder`, and returns the folder of extensions."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    subprocess.run(["npm", "run", "package"], cwd=CLIENT, env={**os.environ, "PATH": path}, check=True)
    command = ["code-server", "--extensions-dir", folder / "extensions"]
    command += ["--install-extension", CLIENT / "mini-lsp.vsix"]
    subprocess.run(command, env=for_code_server({"PATH": path, "HOME": str(folder)}), check=True)
    return folder / "extensions"


def for_code_server(env):
    """conda-forge's launcher needs the `node` beside it. Without VSCODE_CLI, a login shell would replace PATH."""
    beside = Path(shutil.which("code-server")).resolve().parent
    return {**env, "PATH": f"{beside}{os.pathsep}{env['PATH']}", "VSCODE_CLI": "1", "EXTENSIONS_GALLERY": "{}"}


@contextlib.contextmanager
def chromium():
    loopback_only = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[loopback_only])


@contextlib.contextmanager
def code_server(extensions, env, settings):
    """Yields its address."""
    data = Path(env["HOME"]) / "code-server"
    put(data, {"User/settings.json": json.dumps({**SETTINGS, **settings})})
    command = [shutil.which("code-server"), "--user-data-dir", data, "--extensions-dir", extensions]
    command += ["--auth", "none", "--bind-addr", "127.0.0.1:0"]
    command += ["--disable-telemetry", "--disable-update-check", "--disable-workspace-trust"]
    process = subprocess.Popen(
        command,
        env=for_code_server(env),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    try:
        yield next(match[1] for line in process.stdout if (match := re.search(r"listening on (http://\S+)", line)))
    finally:
        os.killpg(process.pid, signal.SIGKILL)  # the launcher alone would leave its children running
        process.wait()
        process.stdout.close()
