"""Restores a backup, and plants in one the sequence numbers that it would take years to reach."""

import shutil
import struct
import zlib
from pathlib import Path

from ensemble import Ensemble
from world import revive, run_latchd

HEADER = 12


async def restore(node: Ensemble, backup: Path, settings: str) -> None:
    """Replaces a lone node with one that has only the backup, and waits until that serves with `settings`."""
    node.kill(0)
    shutil.rmtree(node.root / "1/data")
    await run_latchd(node, "restore", str(backup), "--config", str(node.root / "1/zoo.cfg"))
    node.extra = settings
    await revive(node)


def plant_sequences(backup: Path, next_by_pzxid: dict[int, int]) -> None:
    """Each parent, known by its pzxid, has had one child. docs/storage.md has the file's format."""
    file = backup.read_bytes()
    records = [record for block in _split(file[HEADER:], gap=4) for record in _split(block)]
    for pzxid, number in next_by_pzxid.items():
        # A parent's record has its count of creations, and then its pzxid.
        old, new = (b"\1" + _varint(count) + _varint(pzxid) for count in (1, number))
        [index] = [index for index, record in enumerate(records) if old in record]
        records[index] = records[index].replace(old, new)

    changed, checksum = file[:HEADER], int.from_bytes(file[HEADER - 4 : HEADER], "little")
    for block in (b"".join(_length(record) + record for record in records), b""):
        checksum = zlib.crc32(_length(block) + block, checksum)
        changed += _length(block) + struct.pack("<I", checksum) + block
    backup.write_bytes(changed)


def _split(data: bytes, gap: int = 0) -> list[bytes]:
    """Each part comes after its length and `gap` more bytes."""
    parts = []
    while data:
        end = 4 + gap + int.from_bytes(data[:4], "little")
        parts.append(data[4 + gap : end])
        data = data[end:]
    return parts


def _length(data: bytes) -> bytes:
    return struct.pack("<I", len(data))


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)
