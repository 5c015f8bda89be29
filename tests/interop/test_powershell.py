"""windows.ps1 in PowerShell on Linux, with a stand-in for the Windows program."""

import os
import subprocess

import pytest

from harness import PATIENCE, Api, tool

NAME = "$(New-Item hit) `n '; New-Item hit # \" \u2018 \u2019 \u201a \u201b @HUB@ +%41 絆"


@pytest.fixture
def token(admin):
    return admin.call("POST", "/api/v1/enroll-tokens", {"name": NAME})["token"]


@pytest.fixture
def pwsh(tmp_path):
    env = {"HOME": str(tmp_path), "LOCALAPPDATA": str(tmp_path), "PATH": f"{tmp_path}/bin:{os.defpath}"}
    env |= {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}

    def run(line):
        line = f"try {{ {line} }} catch {{ [Console]::Write($_.Exception.Message); exit 1 }}"
        command = [tool("pwsh"), "-NoProfile", "-NonInteractive", "-Command", line]
        return subprocess.run(command, env=env, cwd=tmp_path, stdout=subprocess.PIPE, text=True, timeout=PATIENCE)

    return run


def script_url(admin, token):
    return f"{admin.url}/install/windows.ps1?token={token}"


def test_the_parser_finds_no_error(admin, token, pwsh):
    parse = f"[Management.Automation.Language.Parser]::ParseInput((irm '{script_url(admin, token)}'), [ref]$t, [ref]$e)"
    assert pwsh(f"$t = $e = $null; $null = {parse}; $e.Count").stdout == "0\n"


def test_with_no_binary_it_gives_a_way_on_and_passes_the_name_as_text(admin, token, pwsh, tmp_path):
    sentence = f"irm '{script_url(admin, token)}' | iex"
    ran = pwsh(sentence)
    assert ran.returncode == 1
    assert "Your invite has not been used" in ran.stdout

    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/kizuna").write_text('#!/bin/sh\nprintf "%s\\n" "$KIZUNA_INVITE" "$@"\n')
    (tmp_path / "bin/kizuna").chmod(0o755)
    assert pwsh(sentence).stdout.splitlines() == [f"{admin.url}/join/{token}", "install", "--", NAME]
    assert not (tmp_path / "hit").exists()


def test_only_a_download_with_the_right_checksum_is_kept(admin, token, pwsh, tmp_path):
    served, kept = tmp_path / ".kizuna/hub/binaries/kizuna-windows-x86_64.exe", tmp_path / "Kizuna"
    served.parent.mkdir()
    served.write_text("first")
    with Api.opener.open(script_url(admin, token), timeout=PATIENCE) as script:
        (tmp_path / "stale.ps1").write_bytes(script.read())
    served.write_text("the second")
    assert "does not match its SHA-256" in pwsh("./stale.ps1").stdout
    assert list(kept.iterdir()) == []

    # The alias keeps PowerShell from trying to run the file.
    (kept / "kizuna.exe").write_text("old")
    pwsh(f"Set-Alias '{kept}/kizuna.exe' Write-Output; irm '{script_url(admin, token)}' | iex")
    assert {file.name: file.read_text() for file in kept.iterdir()} == {
        "kizuna.exe": "the second",
        "kizuna.exe.old": "old",
    }
