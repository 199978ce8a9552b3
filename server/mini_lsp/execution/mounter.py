"""Mounts the layers, in whichever of two ways this system allows. Blocks.

The holder's way works with any bubblewrap, and never waits for the disk. But Ubuntu's AppArmor profile lets only
bubblewrap itself mount, which it can from 0.11.
"""

from mini_lsp.execution.layers import Layers
from mini_lsp.execution.support import Support


class Mounter:
    def __init__(self, layers: Layers, support: Support) -> None:
        """Raises OSError if neither works."""
        self._layers, self._holder = layers, support.holder
        self.options = ["--bind", str(layers.merged)]
        """For bubblewrap, before ROOT's path."""
        refusal = None
        if self._holder:
            try:
                self.mount()
                self.unmount()
                return
            except OSError as error:
                self._holder, refusal = None, error
        lower = ["--overlay-src", str(layers.root), "--overlay-src", str(layers.open)]
        self.options = [*lower, "--overlay", str(layers.upper), str(layers.own_work)]
        if reason := support.failure_with([*self.options, str(layers.root)]):
            raise refusal or OSError(0, reason)

    def mount(self) -> None:
        """Raises OSError."""
        if self._holder:
            self._holder.mount(self._layers.folder)

    def unmount(self) -> None:
        if self._holder:
            self._holder.unmount()
