# shellcheck shell=sh disable=SC2034,SC2086,SC2154
# Runs the controller's jobs side by side, without touching the disk. Each reports on descriptor 9, in
# lines of "ID WHAT DETAIL" that are short enough to be written whole.
exec 9>&1
q_staged=
q_newline=$(printf '\n.') q_newline=${q_newline%.}

q_tell() { printf '%s\n' "$q_id $*" >&9; }

# One record of an errand's answer. Only a long one, or one of several lines, costs a process.
q_say() {
  case $1 in *"$q_newline"*) ;; *) [ ${#1} -gt 900 ] || { q_tell record "$1"; return; } ;; esac
  q_coded=$(printf '%s\0' "$1" | base64 -w 760) || q_tell lost
  for q_line in $q_coded; do q_tell out "$q_line"; done
}

# $$ is the main shell's in a subshell too.
q_find_self() { read -r q_self q_rest </proc/self/stat; }

# Passes on lines of base64, and succeeds if a dot follows them. The shell is quicker for a few lines, and awk for more.
q_tag() {
  for q_each in 1 2 3; do
    read -r q_line || return
    [ "$q_line" != . ] || return 0
    q_tell "$1" "$q_line"
  done
  exec awk -v tag="$q_id $1 " '$0 == "." { whole = 1; next } { print tag $0; fflush() } END { exit !whole }' >&9
}

q_encode() { base64 -w 760 | q_tag "$1"; }

# A daemon may keep the output open for ever. The controller then kills the cat, which flushes the encoder.
q_relay() { { q_find_self; q_tell relay "$q_self"; exec cat; } | base64 -w 760 | q_tag "$1"; }

# A relay that is waiting for the CPU or for the link still holds output. It gets up to a minute to pass that on.
q_cut_relays() {
  for q_each; do
    q_tries=600
    while [ $((q_tries -= 1)) -gt 0 ] && grep -qsE '^State:.[RD]|pipe_write' "/proc/$q_each/status" "/proc/$q_each/wchan"; do
      sleep 0.1
    done
    kill -9 "$q_each"
  done
} </dev/null >/dev/null 2>&1

# Only a shell's remark tells death by a signal from an exit code above 128. Bash makes none.
q_supervise() {
  q_said=$({ (exec >&8 2>&7 7>&- 8>&-; q_body); echo ":$?"; } 2>&1)
  printf %s "$q_seal" >&7
  printf %s "$q_seal" >&8
  case $q_said in :*) q_tell exit "${q_said#:}" ;; *) q_tell killed "${q_said##*:}" ;; esac
}

# SENDER MAY_WRITE: a job whose two streams hold any bytes.
q_job() {
  { q_supervise 7>&1 | "$1" err 8>&-; } 8>&1 | "$1" out
  [ -z "$2" ] || q_tell_logins
  q_tell end
}

# MAY_WRITE: a job that answers with q_say, and so needs no encoders. If it fails, its last record is the reason.
q_errand() {
  export LC_ALL=C
  q_said=$(exec 2>&1 >/dev/null; q_body)
  q_status=$?
  [ "$q_status" = 0 ] || q_say "${q_said##*"$q_newline"}"
  [ -z "$1" ] || q_tell_logins
  q_tell end "$q_status"
}

# The processes below $1, and $1 itself if it is a job.
q_family() {
  q_find_self
  cat /proc/[0-9]*/status | awk -v top="$1" -v main=$$ -v self="$q_self" '
    $1 == "Pid:" { pid = $2 }
    $1 == "PPid:" && pid != self { parent[++count] = $2; id[count] = pid; above[pid] = $2 }
    END {
      if (top != main && above[top] != main) exit
      for (n = 1; n <= count; n++) {
        up = id[n]
        for (steps = 0; up != top && up in above && steps < count; steps++) up = above[up]
        if (up == top && id[n] != main) print id[n]
      }
    }'
}

# Freezes first, so that nothing escapes by forking. Programs die with their groups; our own scripts get to tidy up.
# Their tools do not: once it has been told to stop, only SIGKILL ends one that waits for a dead mount.
q_stop() {
  q_frozen=
  for q_each in 1 2 3 4 5 6 7 8; do
    q_found=$(q_family "$1")
    [ "$q_found" != "$q_frozen" ] || break
    kill -STOP $q_found
    q_frozen=$q_found
  done
  read -r q_shell </proc/$$/comm
  for q_each in $q_frozen; do
    kill -9 "-$q_each"
    read -r q_name <"/proc/$q_each/comm" && [ "$q_name" != "$q_shell" ] && kill -9 "$q_each"
  done
  [ -z "$q_frozen" ] || { kill -TERM $q_frozen; kill -CONT $q_frozen; }
} 2>/dev/null

# A file that held something before is not ours to discard. $2 is $1, quoted.
q_stage() { [ -s "$1" ] || q_staged="$q_staged rm -rf $2;"; }

trap 'q_stop $$; eval "$q_staged"' EXIT
trap 'exit 1' HUP PIPE TERM
