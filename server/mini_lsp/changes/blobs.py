"""The contents of files in the journal, by hash. Each is stored as its difference from an earlier one."""

import sqlite3
from collections.abc import Iterable
from compression import zstd

from mini_lsp.base.errors import MiniError
from mini_lsp.base.storage import digest
from mini_lsp.policy.credentials import seal, unseal

LONGEST_CHAIN = 200
"""Of differences that have to be applied to read one content."""
SHORTEST_BASE = 256
RECENT = 8
"""Contents that are kept in memory."""


class Damaged(MiniError):
    def __init__(self) -> None:
        super().__init__("mini's copy is damaged, or holds a key that mini no longer has")


def pack(data: bytes, base: bytes | None = None) -> bytes:
    setting = zstd.CompressionParameter
    options: dict[int, int] = {setting.compression_level: 1, setting.checksum_flag: 1}
    if base is None:
        return zstd.compress(seal(data), options=options)
    options[setting.window_log] = min(27, (len(base) + len(data) + 1024).bit_length())
    options[setting.enable_long_distance_matching] = 1
    return zstd.compress(seal(data), options=options, zstd_dict=zstd.ZstdDict(seal(base), is_raw=True).as_prefix)


def unpack(data: bytes, base: bytes | None = None) -> bytes:
    try:
        prefix = None if base is None else zstd.ZstdDict(seal(base), is_raw=True).as_prefix
        return unseal(zstd.decompress(data, zstd_dict=prefix))
    except zstd.ZstdError, LookupError:
        raise Damaged from None


class Blobs:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._recent: dict[str, bytes] = {}

    def put(self, data: bytes, name: bytes) -> str:
        """`name` is the file's, whose last content is likely to have much in common with this."""
        key = self._recent_key(data) or digest(data)
        is_stored = self._connection.execute("SELECT 1 FROM blobs WHERE key = ?", (key,)).fetchone()
        if is_stored and self._intact(key) is not None:
            return key
        base_key, base, depth = None, None, 0
        if not is_stored and (found := self._base_for(name)):  # a damaged one is stored whole, or chains could loop
            base_key, base, depth = found
        self._connection.execute(
            "REPLACE INTO blobs VALUES (?, ?, ?, ?, ?)", (key, name, base_key, depth, pack(data, base))
        )
        self._remember(key, data)
        return key

    def get(self, key: str) -> bytes:
        differences: list[bytes] = []
        at: str | None = key
        while at is not None and at not in self._recent:
            row = self._connection.execute("SELECT base, data FROM blobs WHERE key = ?", (at,)).fetchone()
            if row is None or len(differences) > LONGEST_CHAIN:
                raise Damaged
            at, difference = row
            differences.append(difference)
        data = None if at is None else self._recent[at]
        for difference in reversed(differences):
            data = unpack(difference, data)
        if data is None or (differences and digest(data) != key):
            raise Damaged
        self._remember(key, data)
        return data

    def keep_only(self, keys: Iterable[str]) -> None:
        """Erases all but these contents, and those that they are differences from."""
        unused = dict(self._connection.execute("SELECT key, base FROM blobs"))
        for key in keys:
            while key in unused:
                key = unused.pop(key)
        self._connection.executemany("DELETE FROM blobs WHERE key = ?", ((key,) for key in unused))

    def _base_for(self, name: bytes) -> tuple[str, bytes, int] | None:
        """The file's last content, if a difference from it will do: its key, its data and the difference's depth."""
        query = "SELECT key, depth FROM blobs WHERE name = ? ORDER BY rowid DESC LIMIT 1"
        row = self._connection.execute(query, (name,)).fetchone()
        if row is None:
            return None
        key, depth = row
        base = self._intact(key) if depth < LONGEST_CHAIN else None
        if base is None or len(base) < SHORTEST_BASE:
            return None
        return key, base, depth + 1

    def _intact(self, key: str) -> bytes | None:
        try:
            return self.get(key)
        except Damaged:
            return None

    def _recent_key(self, data: bytes) -> str | None:
        return next((key for key, recent in self._recent.items() if recent == data), None)

    def _remember(self, key: str, data: bytes) -> None:
        self._recent.pop(key, None)
        self._recent[key] = data
        room = RECENT if len(data) < 2**20 else 2
        while len(self._recent) > room:
            oldest = next(iter(self._recent))
            del self._recent[oldest]
