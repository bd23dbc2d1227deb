"""The server's messages give hints in the API's terms. Here they become the command's flags."""

import re

from decisor.fit_options import INHERITED

_PHRASES = {
    "GET /models lists": "`decisor models list` lists",
    "GET /keys lists": "`decisor keys list` lists",
    "live=false": "--no-live",
    "purge=true": "--purge",
    "Send `Authorization: Bearer KEY`": "Set DECISOR_API_KEY",
    **{f"{name}=null": f"--clear {name}" for name in INHERITED},
    "send it as null": "use --clear",
    **{f"`{name}`": f"--{name}" for name in ("types", "group", "time", "seconds", "version")},
    **{f"{name}=true": f"--{name}" for name in ("header", "footer", "escape", "scale")},
    **{f"{name}=false": f"--no-{name}" for name in ("header", "footer", "escape", "interactions")},
}
_FLAGS = "label|ignore|categorical|decimal|delimiter|encoding|sheet"
_QUOTED = r"""(?<!\w)(?:'[^']*'|"[^"]*")"""  # users' own text, which stays as it is
_TERMS = re.compile("|".join([_QUOTED, *map(re.escape, _PHRASES), rf"\b({_FLAGS})=(\w*)"]))
_LEADING_OPTION = re.compile(r"^/?([a-z_]+): ")


def for_command_line(text: str, code: str = "") -> str:
    if code == "invalid_option":
        text = _LEADING_OPTION.sub(lambda found: f"--{found[1].replace('_', '-')}: ", text)
    return _TERMS.sub(_translate, text)


def _translate(found: re.Match[str]) -> str:
    if found[1]:
        return f"--{found[1]} {found[2]}".rstrip()
    return _PHRASES.get(found[0], found[0])
