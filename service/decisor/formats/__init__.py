"""Bytes to table, and result to bytes."""

from decisor.formats.answers import write_answer
from decisor.formats.compression import inflate
from decisor.formats.json_reader import read_json
from decisor.formats.json_writer import write_json
from decisor.formats.reading import Payload, read_samples

__all__ = [
    "Payload",
    "inflate",
    "read_json",
    "read_samples",
    "write_answer",
    "write_json",
]
