#!/bin/sh
# Starts server.py on this host, unless it runs already. Its certificates are in /run/servers.
set -eu
[ ! -d /run/servers ] || exit 0
mkdir /run/servers
cd /run/servers

# issue NAME SUBJECT [OPTION...]
issue() {
    name=$1 subject=$2
    shift 2
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj "/CN=$subject" \
        -keyout "$name.key" -out "$name.crt" "$@" 2>/dev/null
}
issue ca authority
issue site site -CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:localhost
issue client ann -CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE
# What `openssl req -x509` makes by default: its own authority, with no alternative name.
issue own localhost

mkfifo ready
setsid python3 /opt/lab/differential/server.py </dev/null >ready 2>log &
read -r _ <ready
