"""Choosing the reader of text files, which otherwise depends on what a process has read before."""

from types import SimpleNamespace

from decisor.formats.delimited import compiled, reader

READERS = ("row by row", "compiled")


def use_reader(monkeypatch, name):
    module = compiled if name == "compiled" else None
    monkeypatch.setattr(reader, "compiled", SimpleNamespace(module=module, request=lambda _: None))
    monkeypatch.setattr(reader, "SMALL", 0 if module else 2**62)
