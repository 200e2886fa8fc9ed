#!/bin/sh
# The programs that the system modules drive, and repositories for apt, dnf and pip that need no network.
set -eu

apt-get install --yes --no-install-recommends apt-utils busybox createrepo-c cron debconf-utils dnf firewalld git unzip \
    gnupg python3-debian python3-dnf python3-pip python3-rpm python3-setuptools python3-venv rpm tzdata \
    ufw virtualenv
systemctl disable firewalld.service
systemctl mask dnf-makecache.timer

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
    # shellcheck disable=SC2016
    printf '#!/bin/sh\n/usr/sbin/policy-rc.d 2> /dev/null\necho $? > /run/%s.policy\n' "$name" > tree/DEBIAN/postinst
    chmod +x tree/DEBIAN/postinst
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

mkdir ../next ../unsigned
cd ../next
package q-tool 2
apt-ftparchive packages . > Packages
apt-ftparchive -o APT::FTPArchive::Release::Suite=next -o APT::FTPArchive::Release::NotAutomatic=yes release . > Release
cd ../unsigned
package q-unsigned 1
apt-ftparchive packages . > Packages

cat > /etc/apt/sources.list << END
deb [trusted=yes] file:$repository ./
deb [trusted=yes] file:/opt/next ./
deb [allow-insecure=yes] file:/opt/unsigned ./
END
apt-get update

# rpm_package REPOSITORY NAME VERSION [HEADER LINE...]
rpm_package() {
    folder=/opt/rpm/$1 name=$2 version=$3
    shift 3
    printf '%s\n' "Name: $name" "Version: $version" 'Release: 1' 'Summary: a package for tests' 'License: MIT' \
        'BuildArch: noarch' "$@" '%description' '%files' > /tmp/spec
    rpmbuild --quiet -bb --define "_rpmdir $folder" --define '_topdir /tmp/rpmbuild' /tmp/spec
}
mkdir -p /etc/rpm /etc/dnf/vars /etc/yum.repos.d
echo '%_dbpath /var/lib/rpm' > /etc/rpm/macros
echo 9 > /etc/dnf/vars/releasever
rpm --initdb
rpm_package usual r-app 1 'Requires: r-lib' 'Recommends: r-extra'
rpm_package usual r-app 2 'Requires: r-lib' 'Recommends: r-extra'
rpm_package usual r-lib 1 'Epoch: 1'
rpm_package usual r-extra 1
rpm_package usual r-tool 1 'Provides: r-virtual'
rpm_package spare r-spare 1
rpm_package spare r-tool 2 'Requires: r-missing'
for name in usual spare; do
    createrepo_c --quiet /opt/rpm/$name
    printf '%s\n' "[$name]" "name=$name" "baseurl=file:///opt/rpm/$name" gpgcheck=0 > /etc/yum.repos.d/$name.repo
done
echo enabled=0 >> /etc/yum.repos.d/spare.repo

# wheel NAME VERSION [METADATA LINE...]
wheel() {
    name=$1 version=$2
    shift 2
    info=p_$name-$version.dist-info index=/opt/index/p-$name file=p_$name-$version-py3-none-any.whl
    mkdir -p "$info" "$index"
    printf '%s\n' 'Metadata-Version: 2.1' "Name: p-$name" "Version: $version" "$@" > "$info/METADATA"
    printf '%s\n' 'Wheel-Version: 1.0' 'Root-Is-Purelib: true' 'Tag: py3-none-any' > "$info/WHEEL"
    : > "p_$name.py"
    printf '%s,,\n' "p_$name.py" "$info/METADATA" "$info/WHEEL" "$info/RECORD" > "$info/RECORD"
    python3 -m zipfile -c "$index/$file" "$info" "p_$name.py"
    echo "<a href='$file'>$file</a>" >> "$index/index.html"
    rm -r "$info" "p_$name.py"
}
wheel app 1 'Requires-Dist: p-lib'
wheel app 2 'Requires-Dist: p-lib'
wheel lib 1
printf '%s\n' '[global]' 'index-url = file:///opt/index' 'disable-pip-version-check = true' > /etc/pip.conf
