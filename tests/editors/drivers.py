"""The three real editors behind one interface, worked by keys alone.

Each opens the file `name` in `root`, with `server` in place of mini-lsp, and is set up as the docs say. Its settings
for editing and saving are its defaults; `auto_save` is None for the default too.
"""

import contextlib
import json
import subprocess
from pathlib import Path

from playwright.sync_api import expect

from tests.editors.terminal import Terminal
from tests.editors.vscode import host
from tests.editors.vscode.window import Window
from tests.rig import SERVER, put


def set_up(editor, env):
    subprocess.run([SERVER, "setup", editor], env=env, stdin=subprocess.DEVNULL, capture_output=True, check=True)


class InTerminal:
    def type(self, text):
        self.terminal.type(text.replace("\n", "\r"))

    def screen(self):
        return self.terminal.screen()

    def close(self):
        self.terminal.close()


class Neovim(InTerminal):
    saves_for_mini = True
    AUTO_SAVE = "set autowriteall | autocmd TextChanged,TextChangedI * silent! update"

    def __init__(self, root, name, env, server, auto_save=None):
        set_up("nvim", env)
        init = [f"let g:mini_lsp = #{{cmd: ['{server}', 'serve']}}", "inoremap <C-s> <Cmd>silent wall<CR>"]
        if auto_save:
            init.append(self.AUTO_SAVE)
        put(Path(env["HOME"]), {".config/nvim/init.vim": "\n".join(init) + "\n"})
        self.terminal = Terminal(["nvim", "-i", "NONE", name], root, env)

    def go_to_end_of(self, line):
        self.terminal.press("C-\\", "C-n")
        self.type(f"{line + 1}GA")

    def save(self):
        self.terminal.press("C-s")


class Helix(InTerminal):
    saves_for_mini = False
    KEYS = '[keys.insert]\nC-s = ":write-all"\nF2 = "normal_mode"\n'
    """Escape and the key after it can be read as one key with Alt."""
    AUTO_SAVE = "[editor.auto-save]\nfocus-lost = true\nafter-delay = { enable = true, timeout = 50 }\n"

    def __init__(self, root, name, env, server, auto_save=None):
        set_up("helix", env)
        folder = Path(env["HOME"], ".config/helix")
        languages = (folder / "languages.toml").read_text().replace(SERVER, str(server))
        put(folder, {"languages.toml": languages, "config.toml": self.KEYS + (self.AUTO_SAVE if auto_save else "")})
        self.terminal = Terminal(["hx", name], root, env)

    def go_to_end_of(self, line):
        self.terminal.press("F2")
        self.type(f"{line + 1}ggA")

    def save(self):
        self.terminal.press("C-s")


class VSCode:
    saves_for_mini = True

    def __init__(self, root, name, env, server, auto_save=None, *, extensions):
        settings = {key: value for key, value in host.SETTINGS.items() if not key.startswith(("editor.", "files."))}
        settings["mini.path"] = str(server)
        if auto_save is not None:
            settings["files.autoSave"] = "afterDelay" if auto_save else "off"
        self.picture = Path(env["HOME"], "window.png")
        with contextlib.ExitStack() as stack:
            address = stack.enter_context(host.code_server(extensions, env, {}))
            put(Path(env["HOME"]), {"code-server/User/settings.json": json.dumps(settings)})
            page = stack.enter_context(host.chromium()).new_page(viewport={"width": 1000, "height": 600})
            page.goto(f"{address}?folder={root}")
            self.window = Window(page)
            expect(self.window.status).to_be_visible()
            self.window.open(root / name)
            self.close = stack.pop_all().close

    def type(self, text):
        self.window.type(text)

    def go_to_end_of(self, line):
        self.window.press("Control+g")
        self.window.picker.locator("input[type=text]").fill(f":{line + 1}")
        expect(self.window.picker).to_contain_text(f"line {line + 1}")
        self.window.press("Enter")
        expect(self.window.editor.locator(".monaco-editor.focused")).to_be_visible()
        self.window.press("End")

    def save(self):
        self.window.press("Control+s")

    def screen(self):
        self.window.page.screenshot(path=self.picture)
        prompts = self.window.page.locator(".monaco-dialog-box, .notification-toast").all_inner_texts()
        return "\n".join([*prompts, f"See {self.picture}"])
