# shellcheck shell=sh
# Ends when the processes newer than the id $0 have all slept through one pause, or after about a second.
rounds=60 before=''
while [ $((rounds -= 1)) -ge 0 ]; do
  now=seen
  for process in /proc/[0-9]*; do
    id=${process#/proc/}
    if [ "$id" -le "$0" ] || [ "$id" = $$ ]; then continue; fi
    for thread in "$process"/task/*/stat; do
      read -r figures <"$thread" && now=$now$figures
    done
  done
  case $now in *') R '* | *') D '*) ;; "$before") exit ;; esac
  before=$now
  sleep 0.015 || exit
done
