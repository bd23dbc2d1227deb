"""Sentence embeddings from a pretrained ONNX model, which the operator names in DECISOR_ENCODERS.

Each text goes through the model alone. In a batch, padding and 8-bit quantisation would make its
embedding depend on the other texts.
"""

import hashlib
import json
import threading
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Annotated, TypeAlias
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from decisor.encoder_sources import encoder_sources
from decisor.engine.parallel import run_blocks
from decisor.errors import ConflictError, excerpt
from decisor.fields import Count, Number, Schema

Vector: TypeAlias = NDArray[np.float32]

MAX_TOKENS = 256
_MAX_CHARACTERS = 32 * MAX_TOKENS  # the tokenizer is not shown the rest of a long text
_MODEL_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_BLOCK = 64  # texts that a thread takes at a time
_LOADING = threading.Lock()


class Embedding(Schema):
    """A text's sentence embedding: `size` encoded columns, which come before its n-grams."""

    encoder: Annotated[str, Field(strict=True, max_length=100)] = Field(
        description="A name in the server's DECISOR_ENCODERS.", examples=["minilm"]
    )
    digest: Annotated[str, Field(pattern="^[0-9a-f]{64}$")] = Field(
        description="The SHA-256 of the encoder's model file followed by its tokenizer.json."
    )
    size: Count = Field(description="The number of columns.")
    weight: Annotated[Number, Field(gt=0, le=1000)] = Field(
        1.0, description="The Euclidean length of the embedding."
    )

    def load(self) -> "SentenceEncoder":
        """The encoder that the model was fitted with. No other is accepted."""
        encoder = load_encoder(self.encoder)
        if (encoder.digest, encoder.size) != (self.digest, self.size):
            raise _unavailable(
                self.encoder,
                f"is not the one that this model was fitted with: its digest is {encoder.digest} "
                f"and its size {encoder.size}. Point DECISOR_ENCODERS at the original files, or "
                "fit the model again",
            )
        return encoder


class SentenceEncoder:
    """Gives the mean of a text's token vectors, scaled to length one. Threads share it."""

    def __init__(self, model: bytes, tokenizer: bytes) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        self.digest = hashlib.sha256(model + tokenizer).hexdigest()
        rules = json.loads(tokenizer)
        self._special = {token["id"] for token in rules["added_tokens"] if token["special"]}
        rules["padding"] = None
        rules["truncation"] = {"max_length": MAX_TOKENS, "strategy": "LongestFirst", "stride": 0}
        self._tokenizer = Tokenizer.from_str(json.dumps(rules)).compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the engine shares a batch's rows among the cores
        # Without this, 8-bit products overflow on x86 processors that lack VNNI.
        options.add_session_config_entry("session.x64quantprecision", "1")
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        self.size = len(self._run(self._tokenizer.encode("a").ids))
        self._kept: WeakValueDictionary[str, Vector] = WeakValueDictionary()
        self._keeping = threading.Lock()

    def embed(self, text: str) -> Vector:
        """The embedding, or zeros if the tokenizer knows nothing in the text."""
        if (kept := self._kept.get(text)) is not None:
            return kept
        ids = self._tokenizer.encode(text[:_MAX_CHARACTERS]).ids
        return np.zeros(self.size, np.float32) if self._special.issuperset(ids) else self._run(ids)

    def keep(self, texts: Iterable[str]) -> list[Vector]:
        """Embed texts on every core. While the caller holds the result, none is embedded again."""
        distinct = list(dict.fromkeys(texts))
        with self._keeping:
            blocks = run_blocks(lambda at: [*map(self.embed, distinct[at])], len(distinct), _BLOCK)
            vectors = [vector for block in blocks for vector in block]
            self._kept.update(zip(distinct, vectors, strict=True))
        return vectors

    def _run(self, ids: list[int]) -> Vector:
        row = np.array([ids], np.int64)
        given = {"input_ids": row, "attention_mask": 0 * row + 1, "token_type_ids": 0 * row}
        tokens = self._session.run(None, {name: given[name] for name in self._inputs})[0][0]
        total: Vector = tokens.sum(axis=0)
        total /= np.sqrt((total * total).sum())
        return total


def load_encoder(name: str) -> SentenceEncoder:
    """The encoder that has this name in DECISOR_ENCODERS. It is loaded once in each process."""
    sources = encoder_sources()
    if name not in sources:
        hint = (
            f"is not one of {', '.join(sources)}. Use one of those, or add it to DECISOR_ENCODERS"
        )
        raise _unavailable(name, hint)
    try:
        with _LOADING:
            return _load(sources[name])
    except ImportError:
        raise _unavailable(name, "needs more packages. Install decisor[embeddings]") from None
    except FileNotFoundError:
        raise _unavailable(
            name,
            f"cannot be found or downloaded. It needs tokenizer.json and one of "
            f"{', '.join(_MODEL_FILES)}. With no network, copy them to a folder, and set "
            f"DECISOR_ENCODERS={name}=/that/folder",
        ) from None
    except Exception as error:  # these libraries' errors have no common base
        hint = f"cannot be loaded ({type(error).__name__}). Check its files in DECISOR_ENCODERS"
        raise _unavailable(name, hint) from error


@cache
def _load(source: str) -> SentenceEncoder:
    return SentenceEncoder(_read(source, _MODEL_FILES), _read(source, ["tokenizer.json"]))


def _read(source: str, files: Iterable[str]) -> bytes:
    """The first of these files that the source has. A download is the last resort."""
    if Path(source).is_absolute():
        paths: Iterable[Path | None] = (Path(source, file) for file in files)
    else:
        paths = (_from_hub(source, file, cached) for cached in (True, False) for file in files)
    for path in paths:
        if path and path.is_file():
            return path.read_bytes()
    raise FileNotFoundError(source)


def _from_hub(repository: str, file: str, only_cached: bool) -> Path | None:
    from huggingface_hub import errors, hf_hub_download

    try:
        return Path(hf_hub_download(repository, file, local_files_only=only_cached))
    except (errors.EntryNotFoundError, errors.RepositoryNotFoundError):
        return None


def _unavailable(name: str, why: str) -> ConflictError:
    return ConflictError(f"The encoder {excerpt(name)} {why}.", code="encoder_unavailable")
