#!/bin/sh
# A mock of modprobe for mock-kernel.sh. It knows the modules whose names start with q.
is_removal='' is_rehearsal=''
for word; do
    shift
    case $word in -r) is_removal=yes ;; -n) is_rehearsal=yes ;; -*) ;; *) set -- "$@" "$word" ;; esac
done
name=$(echo "$1" | tr - _)
case $name in
    q_builtin) echo "modprobe: FATAL: Module $name is builtin." >&2; exit 1 ;;
    q_*) ;;
    *) echo "modprobe: FATAL: Module $name not found" >&2; exit 1 ;;
esac
[ -z "$is_rehearsal" ] || exit 0
if [ "$is_removal" ]; then
    sed -i "/^$name /d" /srv/modules
else
    shift
    echo "$name 16384 0 - Live 0x0000000000000000" >> /srv/modules
    for parameter; do echo "$name $parameter" >> /srv/parameters; done
fi
