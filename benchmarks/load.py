"""Send one request over and over with wrk, from a core that no server uses."""

import json
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import orjson

from benchmarks.servers import AUTHORIZATION, CLIENT_CORES, Server, pinned

SCRIPT = Path(__file__).with_name("post.lua")
PIECE = 2**20


def dumps(value: object) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)


@dataclass
class Call:
    server: Server
    path: str
    body: bytes
    content_type: str = "application/json"
    extra_headers: Mapping[str, str] = field(default_factory=dict)
    method: str = "POST"

    @property
    def headers(self) -> dict[str, str]:
        return {"Content-Type": self.content_type, **self.extra_headers}

    def send(self) -> bytes:
        """In pieces, as curl sends a file. Given one large body, httpx copies it many times."""
        pieces = (self.body[at : at + PIECE] for at in range(0, len(self.body), PIECE))
        headers = self.headers | {"Content-Length": str(len(self.body))}
        response = self.server.http.request(self.method, self.path, content=pieces, headers=headers)
        if not response.is_success:
            raise RuntimeError(f"{self.path}: {response.status_code} {response.text[:500]}")
        return response.content

    def labels(self) -> list[object]:
        answer = json.loads(self.send())
        return answer["labels"] if "labels" in answer else answer["outputs"][0]["data"]

    def repeat(self, callers: int, seconds: int, pause_ms: int = 0) -> dict[str, float]:
        """`rate` in requests a second, and `p99` in milliseconds."""
        command = pinned(CLIENT_CORES, "wrk", "-t1", f"-c{callers}", f"-d{seconds}s")
        for name, value in (self.headers | AUTHORIZATION).items():
            command += ["-H", f"{name}: {value}"]
        with tempfile.NamedTemporaryFile() as body:
            body.write(self.body)
            body.flush()
            command += ["--timeout", "60s", "-s", str(SCRIPT), self.server.url + self.path]
            command += ["--", body.name, str(pause_ms)]
            output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        self.send()  # queues behind what wrk left in flight, so that the next run starts clean
        figures = json.loads(output.splitlines()[-1])
        if figures.pop("failed"):
            raise RuntimeError(f"requests to {self.path} failed:\n{output}")
        return figures
