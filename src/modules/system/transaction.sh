# shellcheck shell=sh disable=SC2016,SC2046
# Runs its arguments where the end of the task, or of the connection, does not reach them.
PATH=$PATH:/usr/local/sbin:/usr/sbin:/sbin

# A pipe would break when its reader goes. Memory comes first, since packages are also removed to free a full disk.
scratch() { mktemp -p /dev/shm 2>/dev/null || mktemp; }
out=$(scratch) && errors=$(scratch) || exit
# shellcheck disable=SC2094
exec 3>"$out" 4<"$out" 5>"$errors" 6<"$errors"
rm -f "$out" "$errors"

# `&` has these two signals ignored, which the daemons that a package starts would inherit.
restore='env --default-signal=INT,QUIT'
$restore true 2>/dev/null || restore=

status=$($restore $(command -v setsid) /bin/sh -c '"$@" >&3 2>&5 3>&- 5>&-; echo $?' sh "$@" 4<&- 6<&- &)
cat <&4
cat <&6 >&2
exit "${status:-1}"
