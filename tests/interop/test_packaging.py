"""Compose and Caddy accept install/docker, and the release files agree with Cargo.toml."""

import json
import tomllib
from pathlib import Path

import pytest

from harness import Machine, tool

ROOT = Path(__file__).parents[2]
DOCKER = ROOT / "install/docker"
URL = "https://hub.example.com"


def compose(folder, *profiles, **variables):
    args = ["--file", DOCKER / "compose.yaml", "--env-file", "/dev/null", "config", "--format", "json"]
    variables |= {"KIZUNA_PUBLIC_URL": URL, "COMPOSE_PROFILES": ",".join(profiles)}
    return json.loads(Machine(folder).run(*args, program=tool("docker-compose"), **variables))["services"]


def published(services):
    return sorted(int(port["published"]) for service in services.values() for port in service.get("ports", []))


def test_the_tls_profile_publishes_only_caddy(tmp_path):
    services = compose(tmp_path, "tls")
    assert published(services) == [80, 443]
    assert services["tls"]["environment"]["SITE"] == URL
    assert services["hub"]["environment"]["KIZUNA_DATABASE_URL"] == ""
    assert Path(services["hub"]["build"]["context"], services["hub"]["build"]["dockerfile"]).is_file()


def test_the_postgres_profile_is_the_hubs_database(tmp_path):
    services = compose(tmp_path, "plain", "postgres", POSTGRES_PASSWORD="0f3a")
    assert published(services) == [7700]
    assert services["postgres"]["environment"]["POSTGRES_PASSWORD"] == "0f3a"
    assert services["hub"]["environment"]["KIZUNA_DATABASE_URL"].startswith("postgres://kizuna:0f3a@postgres/kizuna")


@pytest.mark.parametrize("profile", ["tls", "plain"])
def test_caddy_accepts_its_file(profile, tmp_path):
    variables = compose(tmp_path, profile)[profile]["environment"]
    printed = Machine(tmp_path).run("validate", "--config", DOCKER / "Caddyfile", program=tool("caddy"), **variables)
    assert "Valid configuration" in printed


def test_the_release_files_agree_with_the_crate():
    crate = tomllib.loads((ROOT / "Cargo.toml").read_text())["package"]
    server = json.loads((ROOT / "server.json").read_text())
    [package] = server["packages"]
    assert (package["identifier"], package["version"]) == (crate["name"], crate["version"])
    assert (server["description"], server["version"]) == (crate["description"], crate["version"])
    assert len(server["description"]) <= 100, "the MCP registry's limit"
    assert f"FROM rust:{crate['rust-version']}-" in (DOCKER / "Dockerfile").read_text()
    targets = tomllib.loads((ROOT / "dist-workspace.toml").read_text())["dist"]["targets"]
    assert {target.split("-")[2] for target in targets} == {"linux", "darwin", "windows"}
