# shellcheck shell=sh
# STATUS COMMAND...: runs the command while policy-rc.d, which tells Debian's package scripts whether they may start
# services, answers STATUS. Then the host's own policy is put back.
policy=/usr/sbin/policy-rc.d
aside=$policy.quorate-$$

# Another run would take this one's policy for the host's own.
exec 9</usr/sbin && flock 9 || exit
if [ -e "$policy" ] || [ -h "$policy" ]; then
  mv "$policy" "$aside" || exit
  trap 'mv -f "$aside" "$policy"' EXIT
else
  trap 'rm -f "$policy"' EXIT
fi
printf '#!/bin/sh\nexit %s\n' "$1" >"$policy" && chmod 755 "$policy" && shift && "$@" 9<&-
