"""The compiled reader of JSON checks no index, so its buffers are put before forbidden memory."""

import ctypes
import json
import mmap
import random
import sys

import numpy as np
import pytest

from decisor.formats.json_loops import read_items
from tests.formats.test_json import STYLES, damaged, random_samples, strictly

DENSEST = ["[1,1,1,1,1,1,1]", "[[1],[1],[1]]", '["","",""]', '[{"":1,"":1,"":1}]', "[t,t,t,t,t]"]
SIZE = 16 * mmap.PAGESIZE


def fenced():
    """Memory that ends at a page which may be neither read nor written."""
    memory = np.frombuffer(mmap.mmap(-1, SIZE + mmap.PAGESIZE), np.uint8)
    fence = ctypes.c_void_p(memory.ctypes.data + SIZE)
    assert ctypes.CDLL(None).mprotect(fence, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    return memory[:SIZE]


def texts(rng):
    """Valid and damaged arrays, whole and cut short."""
    for text in DENSEST:
        yield from (text[:end].encode() for end in range(1, len(text) + 1))
    for trial in range(3000):
        text = json.dumps(random_samples(rng), **rng.choice(STYLES))
        for _ in range(trial % 3):
            text = "[" + damaged(rng, text[1:])
        yield text.encode()
        yield text.encode()[: rng.randint(1, len(text))]


@pytest.mark.skipif(sys.platform == "win32", reason="it needs mprotect")
def test_it_stays_in_its_buffers_and_reads_as_the_standard_library_does():
    rng, (source, numbers, characters), compared = random.Random(0), [fenced() for _ in "123"], 0
    for text in texts(rng):
        body = source[-len(text) - 1 :]
        body[:] = list(text + b"\0")
        for stop in (1, 2, rng.randint(1, len(text)), len(text)):
            stop = min(stop, len(text))
            values, spare = numbers[SIZE - stop // 2 * 8 :].view(float), characters[-2 * stop :]
            rows, width, layout, others, end = read_items(body.data[:-1], 0, stop, values, spare)
            if end <= 0:
                continue
            assert max(layout, others) <= stop
            try:
                items = strictly(text[:end] + b"]")
            except ValueError:  # only keys and other values are left for the caller to check
                assert layout > 1 or others
                continue
            rest = iter(json.loads(b"[%b]" % spare[stop : stop + others][:-1].tobytes()))
            cells = values[: rows * width].tolist()
            cells = [next(rest) if x == np.inf else None if x != x else x for x in cells]
            listed = [list(i.values()) if type(i) is dict else i for i in items]
            assert cells == (sum(listed, []) if layout else listed), text  # noqa: RUF017
            compared += 1
    assert compared > 2000
