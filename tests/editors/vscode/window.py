"""A VS Code window, driven as a user would."""

import re
import time

from playwright.sync_api import expect

PATIENCE = 45_000
expect.set_options(timeout=PATIENCE)


class Window:
    def __init__(self, page):
        page.set_default_timeout(PATIENCE)
        self.page = page
        self.panel = page.frame_locator("iframe.webview[src*='mini-lsp']").frame_locator("#active-frame")
        self.input = self.panel.locator("textarea")
        self.question = self.panel.locator(".question")
        self.status = page.locator("[id='mini-lsp.mini-lsp.status']")
        self.editor = page.locator(".editor-group-container.active .editor-instance")
        self.tab = page.locator(".editor-group-container.active .tab.active")
        self.toasts = page.locator(".notification-toast")
        self.dialogs = page.locator(".monaco-dialog-box")
        self.tabs = page.locator(".tab")
        self.changes = page.get_by_role("tree", name="Changes").get_by_role("treeitem")
        self.picker = page.locator(".quick-input-widget")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def type(self, text):
        self.page.keyboard.type(text)

    def type_until(self, finished):
        """Digits, as fast as a key repeats, until the event is set. Returns what was typed."""
        typed, deadline = "", time.monotonic() + 5 * PATIENCE / 1000
        while not finished.wait(0.03):
            assert time.monotonic() < deadline, f"Still typing after {len(typed)} keys."
            typed += str(len(typed) % 10)
            self.type(typed[-1])
        return typed

    def palette(self, title):
        self.press("F1")
        self.picker.locator("input[type=text]").fill(f">{title}")
        self.pick(title)

    def pick(self, label):
        self.picker.locator(".monaco-list-row .label-name", has_text=label).first.click()

    def answer_box(self, text):
        expect(self.picker.locator(".quick-input-message")).to_be_visible()
        self.picker.locator(".quick-input-box input").fill(text)
        self.press("Enter")

    def open(self, path):
        self.press("F1")
        self.picker.locator("input[type=text]").fill(str(path))
        self.pick(path.name)
        expect(self.editor.locator(f".monaco-editor.focused[data-uri$='{path}']")).to_be_visible()

    def run(self, prompt):
        self.palette("mini: Run a Task")
        self.answer_box(prompt)

    def send(self, prompt):
        self.input.fill(prompt)
        self.input.press("Enter")

    def focus_editor(self):
        self.tab.click()
        expect(self.editor.locator(".monaco-editor.focused")).to_be_visible()

    def expect_answer(self, text):
        """Waits until the task has ended with this answer."""
        expect(self.panel.locator(".entry.text").last).to_contain_text(text)
        self.expect_idle()

    def expect_idle(self):
        expect(self.status).to_have_text(re.compile(r"^\s*mini · "))

    def expect_buffer(self, text):
        """The lines are in the page in any order, each placed by its `top`."""
        read = """() => [...document.querySelectorAll('.editor-group-container.active .editor-instance .view-line')]
            .sort((a, b) => a.offsetTop - b.offsetTop)
            .map(line => line.textContent.replaceAll('\\u00a0', ' ')).join('\\n')"""
        self.expect(lambda: self.page.evaluate(read), text)

    def expect(self, look, value=True):
        for _ in range(PATIENCE // 100):
            if look() == value:
                return
            self.page.wait_for_timeout(100)
        assert look() == value

    def lens(self, title):
        return self.editor.locator(".codelens-decoration a", has_text=title).filter(visible=True)
