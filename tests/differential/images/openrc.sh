#!/bin/sh
# A host that boots with OpenRC.
set -eu

apt-get install --yes --no-install-recommends cron openrc sysvinit-core
# A container has no terminals for getty.
sed -i /getty/d /etc/inittab
echo 'rc_sys="docker"' >> /etc/rc.conf
