"""The setting DECISOR_ENCODERS, which the server checks and the library reads too."""

import os
import re

from decisor.errors import InvalidError

_BUILT_IN = {"minilm": "Xenova/all-MiniLM-L6-v2"}
_ENTRY = re.compile(r"\s*([\w.-]{1,100})\s*=\s*(\S.*?)\s*")


def encoder_sources() -> dict[str, str]:
    """By name, each sentence encoder's Hugging Face repository, or its folder's absolute path."""
    sources, setting = dict(_BUILT_IN), os.environ.get("DECISOR_ENCODERS")
    for entry in setting.split(",") if setting else ():
        if not (found := _ENTRY.fullmatch(entry)):
            raise InvalidError("Write DECISOR_ENCODERS as NAME=REPOSITORY,NAME=/FOLDER and so on")
        sources[found[1]] = found[2]
    return sources
