# shellcheck shell=bash disable=SC2154 # tests/services sets the variables and describes these functions.
# MariaDB, with its durable defaults. Its zone, character set and SQL mode are ones that a sink must not rely on.
# It offers TLS with the certificate $data/cert.pem, and listens on $data/socket too.

mariadb_create() {
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 365 -subj /CN=notestream-test \
    -addext subjectAltName=IP:127.0.0.1 -keyout "$data/key.pem" -out "$data/cert.pem"
  mariadb-install-db --no-defaults --datadir="$data/files" --auth-root-authentication-method=normal --skip-test-db
}

mariadb_serve() {
  PATH=$PATH:/usr/sbin exec mariadbd --no-defaults --user="$(id -un)" --datadir="$data/files" \
    --bind-address=127.0.0.1 --port="$port" --socket="$data/socket" --skip-name-resolve \
    --ssl-cert="$data/cert.pem" --ssl-key="$data/key.pem" --innodb-buffer-pool-size=1G --innodb-log-file-size=512M \
    --default-time-zone=+05:30 --character-set-server=latin1 --sql-mode=
}

mariadb_ready() { mariadb --no-defaults --socket="$data/socket" --user=root --execute='DO 1' 2>/dev/null; }
mariadb_signal() { echo TERM; }
mariadb_address() { echo "mysql://root@127.0.0.1:$port?sslrootcert=$data/cert.pem"; }
mariadb_variable() { echo MYSQL; }
