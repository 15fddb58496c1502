# shellcheck shell=bash disable=SC2154 # tests/services sets the variables and describes these functions.
# PostgreSQL, with its durable defaults: fsync, synchronous commits and full page writes stay on.

# Replaces this shell with a program of the newest installed server, which refuses to run as root.
postgresql_exec() {
  local bin user=()
  bin=$(printf '%s\n' /usr/lib/postgresql/*/bin/postgres | sort -V | tail -1)
  ((EUID != 0)) || user=(setpriv --reuid=postgres --regid=postgres --init-groups)
  exec "${user[@]}" "${bin%/*}/$1" "${@:2}"
}

postgresql_create() {
  ((EUID != 0)) || chown postgres: "$data"
  (postgresql_exec initdb --pgdata="$data" --username=postgres --auth=trust --encoding=UTF8 --locale=C.UTF-8 --no-sync)
  cat >>"$data/postgresql.conf" <<EOF
listen_addresses = '127.0.0.1'
port = $port
unix_socket_directories = ''
shared_buffers = 1GB
max_wal_size = 4GB
dynamic_shared_memory_type = mmap
EOF
}

postgresql_serve() {
  # This server is known to be gone, but after a kill its unreaped process can make the lock look held.
  rm -f "$data/postmaster.pid"
  postgresql_exec postgres -D "$data"
}

postgresql_ready() { (postgresql_exec pg_isready --quiet --dbname="$(postgresql_address)"); }
postgresql_signal() { echo INT; }
postgresql_address() { echo "postgresql://postgres@127.0.0.1:$port/postgres"; }
