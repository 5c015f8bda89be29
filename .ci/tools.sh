# shellcheck shell=bash
# Installs the tools that the checks need, and puts them on PATH.

tools=$PWD/target/ci

apt_install() {
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@"
}

install_debian_packages() {
    local pair missing=()
    for pair in shellcheck:shellcheck curl:curl openssl:openssl ps:procps strace:strace runsvdir:runit \
        systemd-analyze:systemd tmux:tmux chromium:chromium; do
        command -v "${pair%:*}" >/dev/null || missing+=("${pair#*:}")
    done
    python3 -c 'import ensurepip' 2>/dev/null || missing+=(python3-venv)
    ((${#missing[@]} == 0)) || apt_install "${missing[@]}"
}

install_python_packages() {
    python3 -m venv "$tools/venv"
    PATH=$tools/venv/bin:$PATH
    pip install --quiet --disable-pip-version-check --requirement tests/interop/requirements.txt
}

install_conda_packages() {
    if [[ ! -x $tools/conda/bin/pwsh ]]; then
        micromamba create --quiet --yes --prefix "$tools/conda" --channel conda-forge powershell caddy docker-compose
    fi
    # Last, so that what they bring along hides none of the machine's tools.
    PATH=$PATH:$tools/conda/bin
}

install_node_packages() {
    PATH=$tools/node/bin:$PWD/tests/interop/node_modules/.bin:$PATH
    # The MCP Inspector needs 22.19.
    if ! printf '%s\n' v22.19.0 "$(node --version 2>/dev/null)" | sort --version-sort --check=quiet; then
        micromamba create --quiet --yes --prefix "$tools/node" --channel conda-forge nodejs=22.22.3
        hash -r
    fi
    npm --prefix tests/interop ci --no-audit --no-fund
}
