# shellcheck shell=sh disable=SC2154
# Starts the agent from a cache that only this account can write, asking for it first if it is not there.
# The controller sets q_marker, q_name, q_size and q_platform. This arrives on standard input, as the
# agent and then the protocol will: the braces make the shell read all of it before it runs any.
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
    q_found=$(uname -sm)
    [ "$q_found" = "$q_platform" ] || { echo "$q_marker platform $q_found"; exit 1; }
    q_part=part-$q_marker
    # A file system mounted noexec answers no to -x.
    if ! { touch "$q_part" && chmod 700 "$q_part" && [ -x "$q_part" ]; } 2>/dev/null; then
      rm -f "$q_part"
      return 1
    fi
    trap 'rm -f "$q_part"' EXIT
    trap 'exit 1' HUP PIPE TERM
    echo "$q_marker upload"
    head -c "$q_size" >"$q_part" && [ "$(($(wc -c <"$q_part")))" = "$q_size" ] && mv -f "$q_part" "$q_name" || exit 1
    find agent-* part-quorate-* -prune -type f -mtime +7 ! -name "$q_name" -exec rm -f {} + 2>/dev/null
    trap - EXIT HUP PIPE TERM
  }

  q_try() {
    q_enter "$1" || return
    case $q_listing in
      *-rwx------*" $q_size "*) [ -x "$q_name" ] ;;
      *) q_receive ;;
    esac || return
    PWD=$q_start
    unset OLDPWD
    exec "./$q_name" "$q_marker" "$q_start"
  }

  # shellcheck disable=SC3067
  [ -O "$HOME" ] && q_try "$HOME/.cache/quorate"
  q_try "/var/tmp/quorate-$(id -u)"
  q_try "/tmp/quorate-$(id -u)"
  echo "$q_marker homeless"
  exit 1
}
