"""What the server sends for the console. These need no browser."""

import pytest

from tests.support.http import ok, problem


def test_the_pages_may_load_and_run_only_this_hosts_files(service):
    for path in ("/", "/docs"):
        policy = service.get(path).headers["content-security-policy"]
        rules = dict(rule.split(" ", 1) for rule in policy.split("; "))
        assert rules["default-src"] == rules["frame-ancestors"] == "'none'"
        assert rules["script-src"] == rules["connect-src"] == "'self'"


def test_scripts_have_the_type_that_modules_need(service):
    for path in ("js/main.js", "swagger/swagger-ui-bundle.js"):
        response = service.get(f"/console/static/{path}")
        assert response.headers["content-type"].startswith("text/javascript")


@pytest.mark.parametrize("path", ["..%2Fpages.py", "js", "js/absent.js", "%00"])
def test_only_the_consoles_own_files_are_served(service, path):
    problem(service.get(f"/console/static/{path}"), 404)


def test_a_preview_shows_the_first_rows_as_the_readers_see_them(service):
    content = "Title\n\nsize;kind\n" + "1,5;NA\n;b\n" * 10
    preview = ok(service.post("/console/preview", files={"file": content.encode("utf-16")}))
    assert (preview["rows"], preview["columns"]) == (20, ["size", "kind"])
    assert preview["head"] == [["1,5", "NA"], ["", "b"]] * 2 + [["1,5", "NA"]]
