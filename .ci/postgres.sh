# shellcheck shell=bash
# A throwaway PostgreSQL cluster on a free loopback port.

cluster=

postgres_bin() {
    printf '%s\n' /usr/lib/postgresql/*/bin | sort --version-sort | tail -n 1
}

install_postgres() {
    if [[ ! -x $(postgres_bin)/initdb ]]; then
        # Otherwise the package would make a cluster of its own, and start it.
        apt_install postgresql-common
        mkdir -p /etc/postgresql-common/createcluster.d
        echo 'create_main_cluster = false' >/etc/postgresql-common/createcluster.d/kizuna-ci.conf
        apt_install postgresql
        rm /etc/postgresql-common/createcluster.d/kizuna-ci.conf
    fi
    PATH=$(postgres_bin):$PATH
}

# PostgreSQL refuses to run as root, and its own user may not be able to enter the checkout.
as_cluster_owner() (
    cd "$cluster" || exit
    if ((EUID == 0)); then
        setpriv --reuid postgres --regid postgres --init-groups "$@"
    else
        "$@"
    fi
)

start_postgres() {
    local port
    port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
    cluster=$(mktemp -d /tmp/kizuna-ci.XXXXXX)
    ((EUID != 0)) || chown postgres: "$cluster"
    as_cluster_owner initdb --pgdata data --username postgres --auth trust --encoding UTF8 --locale C.UTF-8 --no-sync >/dev/null
    as_cluster_owner pg_ctl start --pgdata data --log log --wait --silent \
        --options "-h 127.0.0.1 -p $port -k $cluster -c max_connections=300" || {
        cat "$cluster/log"
        return 1
    }
    # shellcheck disable=SC2034 # It is for the caller.
    postgres_url=postgres://postgres@127.0.0.1:$port/postgres
}

stop_postgres() {
    [[ -n $cluster ]] || return 0
    if [[ -f $cluster/data/postmaster.pid ]]; then
        as_cluster_owner pg_ctl stop --pgdata data --mode immediate --wait --silent
    fi
    rm -rf "$cluster"
}
