#!/bin/sh
# Installs Debian's PostgreSQL, PgBouncer, Chromium, iproute2, curl and jq if the machine lacks them and that is possible.
# If not, the tests say what they skip.
missing=""
command -v initdb >/dev/null 2>&1 || ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 || missing="postgresql"
command -v pgbouncer >/dev/null 2>&1 || [ -x /usr/sbin/pgbouncer ] || missing="$missing pgbouncer"
command -v ip >/dev/null 2>&1 || missing="$missing iproute2"
for each in curl jq; do command -v $each >/dev/null 2>&1 || missing="$missing $each"; done
[ -n "${CHROMIUM:-}" ] || command -v chromium >/dev/null 2>&1 || missing="$missing chromium fonts-dejavu-core"
[ -n "$missing" ] && command -v apt-get >/dev/null 2>&1 || exit 0
as_root=""
if [ "$(id -u)" != 0 ]; then
    sudo -n true 2>/dev/null || exit 0
    as_root="sudo -n"
fi
echo "Installing for the tests:" $missing
$as_root apt-get update -qq &&
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $missing >/dev/null ||
    echo "These could not be installed:" $missing >&2
