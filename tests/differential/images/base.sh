#!/bin/sh
# What the file, process and network cases need, on top of the lab's image.
set -eu

apt-get install --yes --no-install-recommends acl attr busybox bzip2 e2fsprogs file unzip xz-utils zip zstd
