# shellcheck shell=sh
# Ends the pods of a stopped k3s, and clears their mounts, links and rules away.
# The arguments are the unit, then the folders below which nothing may stay mounted.
unit=$1
shift

# The shims stay in the unit's group when k3s stops, and the containers have groups of their own.
for group in /sys/fs/cgroup/kubepods* /sys/fs/cgroup/*/kubepods* \
    "/sys/fs/cgroup/system.slice/$unit" /sys/fs/cgroup/*/"system.slice/$unit"; do
    [ -d "$group" ] || continue
    find "$group" -name cgroup.procs -exec cat {} + | while read -r process; do
        [ "$process" -le 1 ] || kill -s KILL "$process" 2>/dev/null
    done
done

# Deepest first. The kernel writes a blank in a path as an octal escape.
mounts_below() {
    cut -d ' ' -f 2 /proc/self/mounts | sort -r | while read -r escaped; do
        point=$(printf '%b' "$(printf '%s' "$escaped" | sed 's/\\/\\0/g')")
        for folder; do
            case $point in "$folder"/*) printf '%s\n' "$point" ;; esac
        done
    done
}

for _ in 1 2 3 4 5; do
    [ -n "$(mounts_below "$@")" ] || break
    mounts_below "$@" | while IFS= read -r point; do umount "$point" 2>/dev/null; done
    sleep 1
done
left=$(mounts_below "$@")
if [ -n "$left" ]; then
    # Deleting the folders now would delete what is on those volumes.
    echo "these cannot be unmounted: $left" >&2
    exit 1
fi

for namespace in /run/netns/cni-*; do
    [ ! -e "$namespace" ] || ip netns delete "${namespace##*/}"
done
for link in cni0 flannel.1 flannel-v6.1 flannel-wg flannel-wg-v6 kube-ipvs0; do
    [ ! -e "/sys/class/net/$link" ] || ip link delete "$link"
done
for tool in iptables ip6tables; do
    rules=$("$tool-save" 2>/dev/null) || continue
    kept=$(printf '%s\n' "$rules" | grep -vE '(^:|-[Ajg] )(KUBE-|CNI-|FLANNEL-)')
    [ "$kept" = "$rules" ] || printf '%s\n' "$kept" | "$tool-restore" || exit
done
