"""Recognises other libraries' model files by their first bytes. The client uses this too."""

import re

# By library, the description that an imported model starts with.
IMPORT_DESCRIPTIONS = {library: f"Imported from {library}" for library in ("LightGBM", "XGBoost")}

_STARTS = re.compile(
    rb"""
    (?:\xef\xbb\xbf)? \s{0,99} (?: (?P<LightGBM> tree\r?\n ) | (?P<XGBoost> \{\s{0,99}"learner" ) )
    | (?P<pickle> \x80[\x02-\x05] )
    | (?P<binary> binf | \{[LUi][\0-\x07]{1,8}learner )
    | (?P<dump> \{\s{0,99}"name":\s?"tree",\s{0,99}"version":\s?"v | \[\s{0,99}\{\s{0,99}"nodeid" )
    """,
    re.VERBOSE,
)


def model_file_type(content: bytes) -> str | None:
    """`LightGBM` or `XGBoost`; `pickle`, `binary` or `dump` for one that is refused; or None."""
    start = _STARTS.match(content)
    return start.lastgroup if start else None
