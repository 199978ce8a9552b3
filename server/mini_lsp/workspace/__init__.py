"""The project as the user sees it, buffers over disk, and every change that mini makes to it."""
