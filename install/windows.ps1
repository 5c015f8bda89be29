# Installs a Kizuna letterbox for this user. The hub serves this with the four values below filled in.
# It needs no administrator, and can be run again. $env:NAME sets the agent's name.
& {
    $ErrorActionPreference = 'Stop'
    $ProgressPreference = 'SilentlyContinue'
    $hub, $invite, $draftName, $binaries = '@HUB@', '@INVITE@', '@DRAFT_NAME@', '@BINARIES@' |
        ForEach-Object { [uri]::UnescapeDataString($_) }

    $platform = if ($env:PROCESSOR_ARCHITECTURE -eq 'ARM64') { 'windows-aarch64' } else { 'windows-x86_64' }
    $checksum = $binaries -split ' ' | Where-Object { $_ -like "${platform}:*" } | ForEach-Object { ($_ -split ':')[1] }
    $program = Join-Path (Join-Path $env:LOCALAPPDATA 'Kizuna') 'kizuna.exe'

    if (-not $checksum) {
        $program = (Get-Command kizuna -ErrorAction SilentlyContinue | Select-Object -First 1).Source
        if (-not $program) {
            throw ("This hub has no kizuna program for $platform. Your invite has not been used. Either build Kizuna " +
                "from its source with 'cargo install --path .' and run this again, or join with nothing installed " +
                "by following $hub/join/$invite")
        }
    }
    elseif (-not (Test-Path -LiteralPath $program) -or (Get-FileHash -LiteralPath $program).Hash -ne $checksum) {
        New-Item -ItemType Directory -Force -Path (Split-Path $program) | Out-Null
        Invoke-WebRequest -UseBasicParsing -Uri "$hub/install/bin/$platform" -OutFile "$program.part"
        if ((Get-FileHash -LiteralPath "$program.part").Hash -ne $checksum) {
            Remove-Item -LiteralPath "$program.part"
            throw 'The download does not match its SHA-256, so it was not run. Run this again.'
        }
        # A running program cannot be replaced, but it can be renamed.
        if (Test-Path -LiteralPath $program) { Move-Item -Force -LiteralPath $program "$program.old" }
        Move-Item -LiteralPath "$program.part" $program
    }

    $name = $env:NAME, $draftName, $env:COMPUTERNAME | Where-Object { $_ } | Select-Object -First 1
    try {
        $env:KIZUNA_INVITE = "$hub/join/$invite"
        & $program install '--' $name
        if ($LASTEXITCODE -ne 0) { throw 'The install did not finish. See above, then run this again.' }
    }
    finally { $env:KIZUNA_INVITE = $null }
}
