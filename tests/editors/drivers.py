"""The three real editors and the fake one behind one interface. The real ones are worked by keys alone.

Each opens the file `name` in `root`, with `server` in place of mini-lsp, and is set up as the docs say. Its settings
for editing and saving are its defaults; `auto_save` is None for the default too. `plugin=False` leaves out mini's own
client, for the editor's stock handlers.
"""

import asyncio
import atexit
import contextlib
import functools
import json
import os
import re
import shutil
import subprocess
import tempfile
import threading
from pathlib import Path

from playwright.sync_api import expect

from tests.editors.terminal import PATIENCE, Terminal, until
from tests.editors.vscode import host
from tests.editors.vscode.window import Window
from tests.rig import SERVER, put
from tests.rig.editor import Editor


def set_up(editor, env):
    subprocess.run([SERVER, "setup", editor], env=env, stdin=subprocess.DEVNULL, capture_output=True, check=True)


class InTerminal:
    SIZE = (180, 36)
    """Wide enough for a revert's message, which is cut to one line."""

    def type(self, text):
        self.terminal.type(text.replace("\n", "\r"))

    def save(self):
        self.terminal.press("C-s")

    def write(self):
        """Saves in any mode."""
        self.command("write")

    def undo(self):
        self.to_normal_mode()
        self.type("u")

    def command(self, line):
        self.to_normal_mode()
        self.terminal.command(line)

    def says(self, message):
        until(lambda: self.message() == message, self.screen)

    def screen(self):
        return self.terminal.screen()

    def close(self):
        self.terminal.close()


class Neovim(InTerminal):
    saves_for_mini = True
    AUTO_SAVE = "set autowriteall | autocmd TextChanged,TextChangedI * silent! update"

    def __init__(self, root, name, env, server, auto_save=None, plugin=True):
        init = ["inoremap <C-s> <Cmd>silent update<CR>"]
        if plugin:
            set_up("nvim", env)
            init.append(f"let g:mini_lsp = #{{cmd: ['{server}', 'serve']}}")
        else:
            init.append(f"lua vim.lsp.config('mini', {{ cmd = {{ '{server}', 'serve' }}, root_dir = '{root}' }})")
            init.append("lua vim.lsp.enable('mini')")
            init.append("lua print = function() end")  # two messages about stale edits make a prompt
        if auto_save:
            init.append(self.AUTO_SAVE)
        put(Path(env["HOME"]), {".config/nvim/init.vim": "\n".join(init) + "\n"})
        self.terminal = Terminal(["nvim", "-i", "NONE", name], root, env, self.SIZE)

    def to_normal_mode(self):
        self.terminal.press("C-\\", "C-n")

    def open(self, name):
        self.command(f"silent edit {name}")

    def open_as_cyrillic(self, name):
        self.command(f"silent edit ++enc=cp1251 {name}")

    def close_file(self):
        self.command("enew | bdelete #")  # keeps the window

    def go_to_end_of(self, line):
        self.to_normal_mode()
        self.type(f"{line + 1}GA")

    def revert(self):
        self.command("Mini revert")

    def revert_file(self, name):
        self.open(name)
        self.command("Mini revert file")

    def message(self):
        return self.screen().splitlines()[-1].removeprefix("mini: ")

    def decline_to_overwrite(self):
        self.terminal.shows("Do you really want to write to it")
        self.terminal.type("n")
        self.terminal.press("C-c", "C-l")


class Helix(InTerminal):
    saves_for_mini = False
    KEYS = '[keys.insert]\nC-s = ":write"\nF2 = "normal_mode"\nF3 = ":write-all"\n'
    """Escape and the key after it can be read as one key with Alt."""
    AUTO_SAVE = "[editor.auto-save]\nfocus-lost = true\nafter-delay = { enable = true, timeout = 50 }\n"

    def __init__(self, root, name, env, server, auto_save=None, plugin=False):
        set_up("helix", env)
        folder = Path(env["HOME"], ".config/helix")
        languages = (folder / "languages.toml").read_text().replace(SERVER, str(server))
        put(folder, {"languages.toml": languages, "config.toml": self.KEYS + (self.AUTO_SAVE if auto_save else "")})
        self.root = root
        self.terminal = Terminal(["hx", name], root, env, self.SIZE)

    def to_normal_mode(self):
        self.terminal.press("F2")

    def open(self, name):
        self.command(f"open {name}")

    def open_as_cyrillic(self, name):
        """Helix guesses the encoding."""
        self.open(name)

    def close_file(self):
        self.command("buffer-close")

    def go_to_end_of(self, line):
        self.to_normal_mode()
        self.type(f"{line + 1}ggA")

    def save_all(self):
        self.terminal.press("F3")

    def revert(self):
        self.command("lsp-workspace-command mini.revert")

    def revert_file(self, name):
        self.open(name)
        self.command("lsp-workspace-command mini.revert " + json.dumps({"uri": (self.root / name).as_uri()}))

    def message(self):
        """Less the reminder to save, which shares its line."""
        return re.sub(r"Not saved yet: \S+", "", self.screen().splitlines()[-1]).strip()

    def decline_to_overwrite(self):
        self.terminal.shows("modified by an external process")


class VSCode:
    saves_for_mini = True

    def __init__(self, root, name, env, server, auto_save=None, plugin=True):
        settings = {key: value for key, value in host.SETTINGS.items() if not key.startswith(("editor.", "files."))}
        settings["mini.path"] = str(server)
        if auto_save is not None:
            settings["files.autoSave"] = "afterDelay" if auto_save else "off"
        self.root, home = root, Path(env["HOME"])
        self.picture = home / "window.png"
        extensions = packaged_extension() if plugin else plain_client(home / "extensions")
        with contextlib.ExitStack() as stack:
            address = stack.enter_context(host.code_server(extensions, env, {}))
            put(home, {"code-server/User/settings.json": json.dumps(settings)})
            page = stack.enter_context(host.chromium()).new_page(viewport={"width": 1000, "height": 600})
            page.goto(f"{address}?folder={root}")
            self.window = Window(page)
            expect(page.get_by_role("treeitem", name=name)).to_be_visible()
            if plugin:
                expect(self.window.status).to_be_visible()
            self.open(name)
            self.close = stack.pop_all().close

    def open(self, name):
        self.window.open(self.root / name)

    def open_as_cyrillic(self, name):
        self.open(name)
        self.window.palette("Change File Encoding")
        self.window.pick("Reopen with Encoding")
        self.window.picker.locator("input[type=text]").fill("1251")
        self.window.pick("Cyrillic (Windows 1251)")
        expect(self.window.page.locator("[id='status.editor.encoding']")).to_have_text("Windows 1251")
        expect(self.window.editor).not_to_contain_text("\ufffd")

    def close_file(self):
        self.window.palette("View: Close Editor")

    def type(self, text):
        self.window.type(text)

    def write(self):
        self.save()

    def undo(self):
        self.window.press("Control+z")

    def revert(self):
        self.window.palette("mini: Revert the Last Task")

    def revert_file(self, name):
        self.open(name)
        self.window.palette("mini: Revert File")

    def says(self, message):
        expect(self.window.toasts.get_by_text(message, exact=True)).to_be_visible()
        self.window.palette("Notifications: Clear All Notifications")  # more than three would hide the next

    def go_to_end_of(self, line):
        self.window.press("Control+g")
        self.window.picker.locator("input[type=text]").fill(f":{line + 1}")
        expect(self.window.picker).to_contain_text(f"line {line + 1}")
        self.window.press("Enter")
        expect(self.window.picker).to_be_hidden()
        expect(self.window.page.locator("[id='status.editor.selection']")).to_contain_text(f"Ln {line + 1},")
        expect(self.window.editor.locator(".monaco-editor.focused")).to_be_visible()
        self.window.press("End")

    def save(self):
        self.window.press("Control+s")

    def decline_to_overwrite(self):
        expect(self.window.toasts.filter(has_text="is newer")).to_be_visible()
        self.window.palette("Notifications: Clear All Notifications")

    def screen(self):
        self.window.page.screenshot(path=self.picture)
        prompts = self.window.page.locator(".monaco-dialog-box, .notification-toast").all_inner_texts()
        return "\n".join([*prompts, f"See {self.picture}"])


@functools.cache
def packaged_extension():
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    return host.install(Path(folder))


def plain_client(extensions):
    manifest = {"name": "plain", "publisher": "test", "version": "1.0.0", "engines": {"vscode": "^1.91.0"}}
    manifest |= {"main": "main.js", "activationEvents": ["onStartupFinished"]}
    put(extensions, {"test.plain-1.0.0/package.json": json.dumps(manifest)})
    modules, source = host.CLIENT / "node_modules", Path(__file__).with_name("plain_client.js")
    command = [modules / ".bin/esbuild", source, "--bundle", "--platform=node", "--external:vscode"]
    command += [f"--outfile={extensions}/test.plain-1.0.0/main.js", "--log-level=error"]
    subprocess.run(command, env={**os.environ, "NODE_PATH": str(modules)}, check=True)
    return extensions


class Fake:
    """tests/rig's editor, on an event loop of its own."""

    def __init__(self, profile, root, name, env, server, auto_save=None, plugin=True):
        self.editor = Editor(root, profile, ("attach", "confirm", "reload", "save") if plugin else ())
        self.loop = asyncio.new_event_loop()
        threading.Thread(target=self.loop.run_forever, daemon=True).start()
        self.wait(self.editor.start(env, spawn=str(server)))
        self.open(name)

    def wait(self, work):
        return asyncio.run_coroutine_threadsafe(work, self.loop).result(PATIENCE)

    def do(self, action, *arguments):
        async def perform():
            return action(*arguments)

        return self.wait(perform())

    def open(self, name):
        self.name, self.line = name, 0
        self.do(self.editor.open, name)

    def go_to_end_of(self, line):
        self.line = line

    def type(self, text):
        def at_the_cursor():
            buffer = self.editor.open(self.name)
            self.editor.type(self.name, text, self.editor.offset(buffer.text, {"line": self.line, "character": 9999}))

        self.do(at_the_cursor)
        self.line += text.count("\n")

    def save(self):
        self.saved = self.do(self.editor.save, self.name)

    def decline_to_overwrite(self):
        assert not self.saved

    def screen(self):
        return ""

    def close(self):
        self.wait(self.editor.stop())
        self.loop.call_soon_threadsafe(self.loop.stop)
