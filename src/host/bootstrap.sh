# shellcheck shell=sh disable=SC2154
# Starts the agent from a cache that only this account can write, asking for it first if it is not there.
# Where it cannot run, this shell stays to serve in its place.
# The controller sets q_marker, and defines q_choose to set q_name and q_size for a platform.
# This arrives on standard input, as the agent and then the protocol will:
# the braces make the shell read all of it before it runs any.
{
  q_start=$PWD

  # Checks are made from inside the folder, so renaming what is above it cannot redirect them.
  q_enter() {
    cd "$1" 2>/dev/null || { mkdir -p -- "${1%/*}" && mkdir -m 700 -- "$1"; cd "$1"; } 2>/dev/null || return
    # shellcheck disable=SC3067
    [ -O . ] && [ ! -h "$1" ] || return
    q_listing=$(LC_ALL=C BLOCK_SIZE=1 ls -ldn . "$q_name" 2>/dev/null)
    case $q_listing in drwx--[-S]---*) ;; *) return 1 ;; esac
  }

  q_receive() {
    q_part=part-$q_marker
    trap 'rm -f "$q_part"' EXIT
    trap 'exit 1' HUP PIPE TERM
    # A script of the agent's size shows, before the upload, whether there is room and whether anything may run here.
    { echo 'exit 0' && head -c "$q_size" /dev/zero | tr '\0' ' '; } 2>/dev/null >"$q_part" &&
      chmod 700 "$q_part" && "./$q_part" 2>/dev/null && echo "$q_marker upload $q_name" &&
      head -c "$q_size" | { cat >"$q_part" || cat >/dev/null; } &&
      [ "$(($(wc -c <"$q_part")))" = "$q_size" ] && mv -f "$q_part" "$q_name"
    q_received=$?
    rm -f "$q_part"
    find agent-* part-quorate-* -prune -type f -mtime +7 ! -name "$q_name" -exec rm -f {} + 2>/dev/null
    trap - EXIT HUP PIPE TERM
    return "$q_received"
  }

  q_try() {
    q_enter "$1" || return
    case $q_listing in
      *-rwx------*" $q_size "*) ;;
      *) q_receive ;;
    esac || return
    # Without arguments the agent exits with 1. A failed exec would end this shell.
    "./$q_name" </dev/null 2>/dev/null
    [ $? = 1 ] || return
    PWD=$q_start
    unset OLDPWD
    exec "./$q_name" "$q_marker" "$q_start"
  }

  if q_choose "$(uname -sm)"; then
    # shellcheck disable=SC3067
    [ -O "$HOME" ] && q_try "$HOME/.cache/quorate"
    q_try "/var/tmp/quorate-$(id -u)"
    q_try "/tmp/quorate-$(id -u)"
  fi

  { cd -P "$q_start" || cd -P "$HOME" || cd /; } 2>/dev/null
  unset OLDPWD
  q_missing=
  for q_each in awk base64 cat setsid stat; do command -v "$q_each" >/dev/null || q_missing="$q_missing $q_each"; done
  [ -r /proc/self/stat ] || q_missing="$q_missing /proc"
  echo "$q_marker agentless$q_missing"
}
