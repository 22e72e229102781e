import random
import sqlite3
from contextlib import closing

import pytest

from glassnet.data import cache
from glassnet.data.cache import Cache

ENTRIES = {bytes([number]): random.Random(number).randbytes(3000) for number in range(100)}


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("GLASSNET_CACHE_DIR", str(tmp_path))
    assert remade() == len(ENTRIES)
    return tmp_path / "test" / "entries.sqlite"


def remade():
    """A run that wants every entry. It must get right ones only."""
    count = 0
    with Cache("test") as entries:
        for key, value in ENTRIES.items():
            if (kept := entries.get(key)) is None:
                entries.put(key, value)
                count += 1
            assert kept in (None, value)
    return count


def test_a_changed_entry_is_made_again(store):
    content = bytearray(store.read_bytes())
    content[content.index(ENTRIES[b"\7"][1000:1020])] ^= 1
    store.write_bytes(content)
    assert [remade(), remade()] == [1, 0]


@pytest.mark.parametrize("seed", range(20))
def test_any_damage_heals(store, seed):
    content, generator = bytearray(store.read_bytes()), random.Random(seed)
    for _ in range(generator.choice([1, 30])):
        place, size = int(generator.random() ** 3 * len(content)), generator.choice([1, 50, 5000])
        content[place : place + size] = generator.randbytes(size)
    store.write_bytes(content[: len(content) // generator.choice([1, 1, 2])])
    remade(), remade()
    assert remade() == 0


def test_a_store_without_checksums_is_begun_anew(store):
    store.unlink()
    with closing(sqlite3.connect(store)) as database, database:
        database.execute("CREATE TABLE entries (key BLOB UNIQUE, value BLOB)")
        database.execute("INSERT INTO entries VALUES (?, ?)", (b"\0", b"unchecked"))
    assert [remade(), remade()] == [len(ENTRIES), 0]


def test_the_oldest_entries_go(store, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 1_000_000)
    with Cache("test") as entries:
        for number in range(200):
            entries.put(bytes([number, 0]), bytes(10_000))
    with Cache("test") as entries:
        assert (entries.get(bytes([0, 0])), entries.get(bytes([199, 0]))) == (None, bytes(10_000))
