"""The deployment files, checked by their validators and against the server's real settings."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from decisor.errors import InvalidError
from decisor.settings import Settings, load_settings
from tests.support.needs import ROOT, program

KUBERNETES = ROOT / "deploy" / "kubernetes"
SCRIPTS = Path(sys.executable).parent
COMPOSE = yaml.safe_load((ROOT / "docker-compose.yml").read_text())


def run(*command):
    done = subprocess.run(command, cwd=ROOT, env={}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def manifest(name):
    return yaml.safe_load((KUBERNETES / name).read_text())


def settings_in_the_image(variables, monkeypatch):
    for name, value in {"DECISOR_HOST": "0.0.0.0", **variables}.items():
        if name.startswith("DECISOR_"):
            assert name.removeprefix("DECISOR_").lower() in Settings.model_fields
            monkeypatch.setenv(name, value)
    return load_settings()


@pytest.mark.slow
def test_hadolint_accepts_the_dockerfile():
    assert run(program("hadolint", SCRIPTS), "Dockerfile") == ""


@pytest.mark.slow
def test_the_manifests_meet_the_kubernetes_schemas():
    files = [*manifest("kustomization.yaml")["resources"], "secret.example.yaml"]
    assert {*files, "kustomization.yaml"} == {path.name for path in KUBERNETES.iterdir()}
    validator = program("kubernetes-validate", SCRIPTS)
    report = run(validator, "--strict", *(KUBERNETES / file for file in files))
    assert report.count(" passed ") == len(files)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["decisor", "replica-1", "replica-2"])
def test_compose_gives_settings_that_the_server_accepts(name, monkeypatch):
    config = run(program("docker-compose"), "--profile=cluster", "config", "--format=json")
    variables = json.loads(config)["services"][name]["environment"]
    settings = settings_in_the_image(variables, monkeypatch)
    assert settings.database.startswith("postgresql") == (name != "decisor")


def test_compose_starts_one_container_and_publishes_on_loopback_only():
    services = COMPOSE["services"]
    assert [name for name in services if "profiles" not in services[name]] == ["decisor"]
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert ports == ["127.0.0.1:8000:8000", "127.0.0.1:8080:8080"]


def test_a_pod_needs_a_key_and_has_time_to_finish(monkeypatch):
    pod = manifest("deployment.yaml")["spec"]["template"]["spec"]
    variables = manifest("secret.example.yaml")["stringData"]
    variables |= {each["name"]: each.get("value", "") for each in pod["containers"][0]["env"]}
    with pytest.raises(InvalidError, match="DECISOR_ADMIN_KEYS"):
        settings_in_the_image(variables, monkeypatch)
    settings = settings_in_the_image(variables | {"DECISOR_ADMIN_KEYS": "key"}, monkeypatch)
    assert pod["terminationGracePeriodSeconds"] > settings.drain_seconds + settings.shutdown_seconds
