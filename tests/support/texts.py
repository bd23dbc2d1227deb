"""Texts for tests: the demo's tickets, which are model-labelled, and random awkward ones."""

import csv

import numpy as np

from tests.support.needs import ROOT

TICKETS = list(csv.DictReader((ROOT / "examples" / "tickets.csv").read_text().splitlines()))
TEXTS, LABELS = ([row[key] for row in TICKETS] for key in ("text", "label"))
QUESTIONS = {
    "You charged my card twice for this invoice": "billing",
    "my parcel has not arrived, where is the package?": "delivery",
    "I want to return it and get a refund": "returns",
    "cannot log in to my account, forgot the password": "account",
}
_PIECES = (
    *("the", "a", "I", "Card", "card", "fee", "x_1", "42", "don't", "e-mail", "??", ".", "Café"),
    *("cafe\u0301", "İstanbul", "ΟΔΟΣ", "straße", "ﬁn", "日本語", "हिन्दी", "😀", "½", "\x00"),
)
_GAPS = (" ", " ", " ", "  ", "\t", "\n", "\r\n", "\u00a0", "\u3000", "\x1f", ",", "")


def awkward_texts(count, seed):
    random = np.random.default_rng(seed)
    return [
        "".join(
            _PIECES[random.integers(len(_PIECES))] + _GAPS[random.integers(len(_GAPS))]
            for _ in range(random.integers(12))
        )
        for _ in range(count)
    ]
