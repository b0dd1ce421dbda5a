"""Bodies and answers on their way: in memory while they are small, and else on the disk."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

from glmserve.drift.tally import RowTally
from glmserve.errors import TooLarge
from glmserve.json_types import Notice
from glmserve.scratch import memory_folder, scratch_folder
from glmserve.settings import MIB, Limits, Settings

IN_MEMORY_BYTES = MIB
LIGHT_BYTES = MIB // 2
"""Stored JSON that the serving process may read for one request. More is heavy work."""
_COMPRESSED = (b"\x1f\x8b", b"PK\x03\x04")


@dataclass(frozen=True)
class SavedBody:
    content: bytes | Path
    """A path is made up by the server, and removed when the request ends."""

    def read(self, most: int = -1) -> bytes:
        if isinstance(self.content, bytes):
            return self.content if most < 0 else self.content[:most]
        with self.content.open("rb") as file:
            return file.read(most)

    def rows_of_text(self, most_bytes: int) -> int | None:
        """The lines after the first or the JSON objects, if this is a short text."""
        text = self.content
        if isinstance(text, Path) or len(text) > most_bytes:
            return None
        if b"\0" in text or text.startswith(_COMPRESSED):
            return None
        return max(len(text.splitlines()) - 1, text.count(b"{"))

    @contextmanager
    def as_file(self, settings: Settings) -> Iterator[Path]:
        """A small one needs no disk, unless it is compressed and so may grow to any size."""
        if isinstance(self.content, Path):
            yield self.content
            return
        may_grow = self.content.startswith(_COMPRESSED)
        with scratch_folder(settings.scratch_dir if may_grow else memory_folder()) as folder:
            (folder / "body").write_bytes(self.content)
            yield folder / "body"


def check_answer_size(size: int, limits: Limits) -> None:
    if size > limits.max_answer_bytes:
        raise TooLarge(
            "answer_too_large",
            f"The answer would have more than {limits.max_answer_bytes:,} bytes "
            "(GLMSERVE_MAX_ANSWER_BYTES). Ask for fewer rows at a time.",
        )


class SpooledAnswer:
    """An answer that is complete before its first byte is sent, so a bad last row is still a 4xx.

    Its files have no names, so nothing is left of them however the process ends.
    """

    def __init__(self, settings: Settings) -> None:
        self._folder = str(settings.scratch_dir)
        self._limits: Limits = settings
        self._files: list[IO[bytes]] = []
        self.size = 0
        self.headers: dict[str, str] = {}
        self.warnings: list[Notice] = []
        self.predicted: RowTally | None = None
        """The rows that it answers, for the serving process to count."""

    @contextmanager
    def writing(self) -> Iterator["SpooledAnswer"]:
        try:
            yield self
            self.check()
            self._files = [_rewound(file) for file in self._files]
        except BaseException:
            self.close()
            raise

    def new_file(self) -> IO[bytes]:
        self._files.append(SpooledTemporaryFile(IN_MEMORY_BYTES, dir=self._folder))  # noqa: SIM115
        return self._files[-1]

    def check(self, still_to_come: int = 0) -> None:
        self.size = sum(file.tell() for file in self._files)
        check_answer_size(self.size + still_to_come, self._limits)

    def pieces(self) -> Iterator[bytes]:
        for file in self._files:
            while piece := file.read(MIB // 4):
                yield piece

    def close(self) -> None:
        for file in self._files:
            file.close()


def spooled(settings: Settings, *pieces: bytes) -> SpooledAnswer:
    with SpooledAnswer(settings).writing() as answer:
        answer.check(sum(map(len, pieces)))
        answer.new_file().writelines(pieces)
    return answer


def _rewound(file: IO[bytes]) -> IO[bytes]:
    size = file.tell()
    file.seek(0)
    if size > IN_MEMORY_BYTES:
        return file
    with file:
        return io.BytesIO(file.read())
