#!/bin/sh
# Gives a container, which has no kernel of its own, a mock of modprobe and of /proc/modules, until `umount /proc`.
set -eu
rm -f /usr/sbin/modprobe
install /opt/lab/differential/modprobe.sh /usr/sbin/modprobe
mkdir -p /etc/modules-load.d /etc/modprobe.d "/lib/modules/$(uname -r)"
echo kernel/fs/q-builtin.ko > "/lib/modules/$(uname -r)/modules.builtin"
echo 'q_loaded 16384 0 - Live 0x0000000000000000' > /srv/modules

# A kernel without modules has no file to mount over. So /proc becomes links to the real one, for coming processes too.
if [ ! -d /run/links ]; then
    mkdir /run/kernel /run/links
    mount --rbind --make-rprivate /proc /run/kernel
    { ls /run/kernel; seq $(($$ + 20000)); } | sort -u | sed '/^modules$/d; s|^|/run/kernel/|' | xargs ln -s -t /run/links
    ln -s /srv/modules /run/links
fi
mount --bind /run/links /proc
