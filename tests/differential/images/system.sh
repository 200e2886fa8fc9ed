#!/bin/sh
# The programs that the system modules drive, and an apt repository that needs no network.
set -eu

apt-get install --yes --no-install-recommends apt-utils busybox createrepo-c cron debconf-utils dnf git gnupg \
    python3-debian python3-dnf python3-pip python3-rpm python3-setuptools python3-venv rpm tzdata ufw
systemctl disable dnf-makecache.timer || :

repository=/opt/repository
mkdir -p $repository
cd $repository

# package NAME VERSION [CONTROL LINE...]
package() {
    name=$1 version=$2
    shift 2
    mkdir -p tree/DEBIAN tree/etc "tree/usr/share/$name"
    echo "$version" > "tree/usr/share/$name/version"
    echo "from=$version" > "tree/etc/$name.conf"
    echo "/etc/$name.conf" > tree/DEBIAN/conffiles
    printf '%s\n' "Package: $name" "Version: $version" 'Architecture: all' 'Section: misc' 'Maintainer: Quorate' "$@" \
        'Description: a package for tests' > tree/DEBIAN/control
    dpkg-deb --build tree "${name}_$version.deb"
    rm -r tree
}
package q-app 1 'Depends: q-lib' 'Recommends: q-extra'
package q-app 2 'Depends: q-lib' 'Recommends: q-extra'
package q-lib 1
package q-extra 1
package q-tool 1 'Provides: q-virtual'
package q-rival 1 'Conflicts: q-tool'
apt-ftparchive packages . > Packages

echo "deb [trusted=yes] file:$repository ./" > /etc/apt/sources.list
apt-get update
