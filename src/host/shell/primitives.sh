# shellcheck shell=sh disable=SC2015,SC2154,SC3013,SC3067
# What the jobs do. Each runs in a subshell of its own, and q_data prints its input. Paths are absolute, and
# an attribute that is not wanted is empty. A job fails with the system's reason as its last line.
# Starting processes takes nearly all the time, so what the shell can do itself, or find out once, it does.

q_fail() { echo "$*" >&2; exit 1; }

# GNU's base64 does not say why it could not write the file $1.
q_unwritten() { [ "$(stat -f -c %a "$1" 2>/dev/null)" != 0 ] || q_fail 'No space left on device'; exit 1; }

# The controller reads the reasons, so they must not be translated.
q_tool() { export LC_ALL=C; "$@"; }

q_uid=$(id -u) q_umask=$(umask) q_has_gnu_cp=$(cp --version >/dev/null 2>&1 && echo yes)

# FILE...: the inode, size and time of change of these, and of the files that every login reads. It ends its subshell.
q_stamps() {
  export LC_ALL=C TZ=UTC0
  for q_each in $q_system_files; do set -- "$@" "$q_each"; done
  for q_each in $q_home_files; do set -- "$@" "$HOME/$q_each"; done
  for q_each; do
    shift
    if [ -d "$q_each" ]; then set -- "$@" "$q_each"/*; else set -- "$@" "$q_each"; fi
  done
  exec stat -L -c '%i %s %z' "$@" 2>/dev/null
}

# shellcheck disable=SC2086
q_all_logins() { q_stamps /etc/passwd /etc/group $q_sudo_files; }

# shellcheck disable=SC2086
q_own_login() {
  (q_stamps ${SUDO_USER:+$q_sudo_files})
  awk -F: -v uid="$q_uid" 'NF == 7 && $3 == uid && !name { name = $1; print }
    NF == 4 && name && index("," $4 ",", "," name ",") { print $1, $3 }' /etc/passwd /etc/group 2>/dev/null
}

q_first_logins=$(q_all_logins) q_first_login=$(q_own_login)

# Says how the files differ from what they were at the start, which they seldom do.
q_tell_logins() {
  q_logins=$(q_all_logins)
  if [ "$q_logins" = "$q_first_logins" ]; then q_tell logins; else q_tell logins "$(echo "$q_logins" | md5sum)"; fi
}

# What stays as it is while this shell lives.
q_account() {
  printf '%s\0' "$(uname -s)" "$(uname -n)" "$(uname -r)" "$(uname -v)" "$(uname -m)" "$q_uid" "$(id -g)" "$q_umask" "$PWD"
  exec cat /proc/self/environ
}

# What does not: whether the login is outdated, the host's name, and the time.
q_present() {
  q_tell_logins
  if [ "$q_logins" = "$q_first_logins" ] || [ "$(q_own_login)" = "$q_first_login" ]; then q_say ''; else q_say outdated; fi
  read -r q_name </proc/sys/kernel/hostname || q_name=$(uname -n)
  q_say "$q_name"
  q_say "$(date +%s.%N)"
}

# TOOL ARGUMENT...: a record for each line.
q_say_lines() {
  q_lines=$("$@") || exit
  set -f
  q_separators=$IFS IFS=$q_newline
  # shellcheck disable=SC2086
  set -- $q_lines
  IFS=$q_separators
  for q_each; do q_say "$q_each"; done
}

# SUMMER. It ends its subshell. No usual tool prints a zip file's kind of CRC, but gzip ends its output with it.
q_sum() {
  [ "$1" = crc32sum ] || exec "$1"
  # shellcheck disable=SC2046
  set -- $(gzip -1 | tail -c 8 | od -An -tx1)
  [ $# = 8 ] || q_fail 'without the agent this needs gzip and od on the host'
  echo "$4$3$2$1"
}

# FOLLOW SUMMER PATH...: a record for each path, and then another with its rights and its link target or checksum.
q_examine() {
  q_follow=$1 q_summer=$2
  shift 2
  q_say_lines stat ${q_follow:+-L} -c '%f %u %g %s %b %o %d %t %T %i %h %X %Y %Z %x %y %z' "$@"
  for q_each; do
    q_rights='' q_extra=''
    [ -r "$q_each" ] && q_rights=r
    [ -w "$q_each" ] && q_rights=${q_rights}w
    [ -x "$q_each" ] && q_rights=${q_rights}x
    if [ -z "$q_follow" ] && [ -h "$q_each" ]; then
      q_extra=$(readlink -n "$q_each" && echo /) || exit
    elif [ -n "$q_summer" ] && [ -f "$q_each" ] && [ -r "$q_each" ]; then
      q_extra=$(q_sum "$q_summer" <"$q_each") || exit
    fi
    q_say "$q_rights:${q_extra%/}"
  done
}

# The names in each folder, and then an empty one.
q_list() {
  for q_folder; do
    for q_each in "$q_folder"/* "$q_folder"/.[!.]* "$q_folder"/..?*; do
      if [ -h "$q_each" ] || [ -e "$q_each" ]; then q_say "${q_each#"$q_folder"/}"; fi
    done
    q_say ''
  done
}

q_read_all() { { base64 -w 760 "$1" && echo .; } | q_tag out; }

# PATH OFFSET LIMIT
q_read() {
  [ "$2" = 0 ] && exec head -c "$3" "$1"
  exec dd if="$1" bs=65536 iflag=skip_bytes,count_bytes skip="$2" count="$3" status=none
}

q_resolve() {
  q_rest=$1/ q_done='' q_links=0
  while [ -n "$q_rest" ]; do
    q_each=${q_rest%%/*} q_rest=${q_rest#*/}
    case $q_each in '' | .) continue ;; ..) q_done=${q_done%/*}; continue ;; esac
    [ -h "$q_done/$q_each" ] || { q_done=$q_done/$q_each; continue; }
    [ $((q_links += 1)) -le 40 ] || q_fail 'Too many levels of symbolic links'
    q_each=$(readlink -n "$q_done/$q_each" && echo /) || exit
    case $q_each in /*) q_done= ;; esac
    q_rest=$q_each$q_rest
  done
  q_say "${q_done:-/}"
}

# FLAG TIME PATH. BusyBox takes no fractions.
q_touch() {
  [ -z "$2" ] || touch -c ${q_link:+-h} "$1" -d "@$2" "$3" 2>/dev/null || touch -c ${q_link:+-h} "$1" -d "@${2%.*}" "$3"
}

# PATH FOLLOW OWNER MODE ACCESSED MODIFIED. The owner comes first, because changing it clears the set-user-ID bit.
q_attributes() {
  q_link=
  if [ -z "$2" ] && [ -h "$1" ]; then q_link=yes; else [ -e "$1" ] || stat -L "$1" >/dev/null || exit; fi
  [ -z "$3" ] || chown ${q_link:+-h} "$3" "$1" || exit
  [ -z "$4" ] || [ -n "$q_link" ] || chmod "$4" "$1" || exit
  q_touch -a "$5" "$1" && q_touch -m "$6" "$1" || exit
}

# Enters a private folder beside the final place. What is made there has that place's label, group and default ACL.
q_enter_workshop() {
  q_workshop=$1
  trap 'cd /; rm -rf "$q_workshop"; [ -z "$q_consumed" ] || rm -f "$q_consumed"' EXIT
  trap 'exit 1' HUP PIPE TERM
  umask 077 && mkdir "$1" && umask "$q_umask" && cd -P "$1" || exit
  [ -O . ] && [ ! -h "$1" ] || q_fail "another user owns $1"
  chmod go-rwx . || exit
}

q_move() {
  [ -h "$2" ] || [ ! -d "$2" ] || [ -d "$1" ] || q_fail 'Is a directory'
  mv -fT "$1" "$2" || exit
  sync "${2%/*}/" 2>/dev/null || :
}

# Only root can give a file away. Anyone else who replaces one comes to own it.
q_inherit() {
  q_old=$(stat -c '%a %u:%g' "$1") || exit
  if [ -r "$1" ] && [ -n "$q_has_gnu_cp" ]; then
    cp --attributes-only --preserve=all --no-preserve=timestamps "$1" new || exit
  else
    q_is_bare=yes
    { ln "$1" old && ln new twin; } 2>/dev/null
  fi
  q_mode=${q_old% *}
  [ -O "$1" ] && [ -G "$1" ] && [ -O new ] && [ -G new ] && return
  chown "${q_old#* }" new || { [ "$q_uid" != 0 ] || exit; chgrp "${q_old#*:}" new; }
}

# PATH OWNER MODE ACCESSED MODIFIED. BusyBox can neither see nor copy an ACL or other extended attributes. So, while
# the new file stands in, the old one is filled with the same bytes, and then takes its place back.
# Nobody must see that happen, under another name or through an open file.
q_refill() {
  [ -f old ] && [ ! -h old ] && [ "$(stat -c %h old)" = 1 ] || exit
  ! { ls -l /proc/[0-9]*/fd; cat /proc/[0-9]*/maps; } | grep -qF "/${1##*/} (deleted)" || exit
  chmod u+w old && cat twin >old && sync old || exit
  q_attributes old yes "$2" "$3" "$4" "$5"
  q_move old "$1"
}

# PATH WORKSHOP HOW SOURCE OWNER MODE ACCESSED MODIFIED
q_replace() {
  q_mode='' q_is_bare=''
  [ "$3" != staged ] || q_consumed=$4 q_mode='=rw'
  q_enter_workshop "$2"
  case $3 in
    bytes) q_data >new || q_unwritten new ;;
    copy) cat "$4" >new ;;
    staged)
      [ ! -h "$4" ] || q_fail 'Too many levels of symbolic links'
      if [ "${4%/*}" = "${1%/*}" ] && [ -f "$4" ]; then mv "$4" new && q_consumed=; else cat "$4" >new; fi
      ;;
  esac && [ ! -h new ] && sync new || exit
  if [ -f "$1" ] && [ ! -h "$1" ]; then q_inherit "$1"; fi
  q_attributes new yes "$5" "${6:-$q_mode}" "$7" "$8"
  q_move new "$1"
  [ -z "$q_is_bare" ] || (q_refill "$1" "$5" "${6:-$q_mode}" "$7" "$8") 2>/dev/null || q_say bare
}

# PATH WORKSHOP TARGET HARD
q_make_link() {
  if [ -n "$4" ] && [ "$(stat -c %d:%i "$1" 2>/dev/null)" = "$(stat -c %d:%i "$3" || echo none)" ]; then return; fi
  q_enter_workshop "$2"
  if [ -n "$4" ]; then ln -T "$3" new; else ln -s -- "$3" new; fi || exit
  q_move new "$1"
}

# Across file systems mv would copy, which is not atomic.
q_rename() {
  q_from=$(stat -c %d "$1") && q_to=$(stat -c %d "${2%/*}/") || exit
  [ "$q_from" = "$q_to" ] || [ "$(stat -c %d "${1%/*}/")" = "$q_to" ] || q_fail 'Invalid cross-device link'
  q_move "$1" "$2"
}

q_append() { umask 077; q_data >>"$1" || q_unwritten "$1"; }

q_overwrite() { stat -L "$1" >/dev/null && q_data >"$1" && { sync "$1" 2>/dev/null || :; }; }

# OWNER MODE ACCESSED MODIFIED FOLDER..., from the top down.
q_directory() {
  q_owner=$1 q_mode=$2 q_accessed=$3 q_modified=$4
  shift 4
  for q_each; do
    [ -d "$q_each" ] && continue
    mkdir ${q_mode:+-m "$q_mode"} "$q_each" || { [ -d "$q_each" ] && continue; exit 1; }
    q_attributes "$q_each" '' "$q_owner" "$q_mode" "$q_accessed" "$q_modified"
  done
}

q_temporary() { umask 077; set -C; if [ -n "$2" ]; then mkdir "$1"; else true >"$1"; fi; }

q_remove() {
  if [ -h "$1" ] || [ -e "$1" ]; then rm -rf "$1"; else stat "$1" >/dev/null; fi
}

q_is_among() {
  q_rest=$2:
  while [ -n "$q_rest" ]; do
    q_program=${q_rest%%:*} q_rest=${q_rest#*:}
    q_program=${q_program:-.}/$1
    [ -f "$q_program" ] && [ -x "$q_program" ] && return
  done
  return 1
}

# START FOLDER OWN_PATH SYSTEM_PATH NAME=VALUE... -- PROGRAM ARGUMENT...
# Variables are exported by the shell itself, so their values are on no command line.
q_launch() {
  q_how=$1 q_own=$3 q_system=$4
  cd -P "$2" 2>/dev/null || q_fail "the folder $2 cannot be entered"
  unset OLDPWD
  shift 4
  while [ "$1" != -- ]; do export "${1?}"; shift; done
  q_name=$2
  shift 2
  case $q_name in
    */*) [ -e "$q_name" ] || q_fail 'No such file'; [ -f "$q_name" ] && [ -x "$q_name" ] || q_fail 'Permission denied' ;;
    *)
      if [ -z "$q_own" ] || ! q_is_among "$q_name" "$q_own"; then
        [ -n "$q_system" ] && q_is_among "$q_name" "$q_system" || q_fail 'No such file'
        q_name=$q_program
      fi
      ;;
  esac
  "$q_how" "$q_name" "$@"
}

# A shell makes what it starts in the background deaf to these two signals. Only GNU's env can undo that.
q_env=$(env --default-signal=INT,QUIT true 2>/dev/null && command -v env)
q_setsid=$(command -v setsid)
q_become() { exec ${q_env:+"$q_env" --default-signal=INT,QUIT} "$q_setsid" -- "$@" 9>&-; }

q_wait_for() { q_find_self; q_tell started "$q_self"; q_become "$@"; }

# Our own questions are never interrupted.
q_probe() { q_env=; q_wait_for "$@"; }

q_detach() { exec 3<&0; q_become "$@" <&3 3<&- >/dev/null 2>&1 & }

# HOST PORT SCRIPT: runs the script with the connection as its input, and our output as descriptor 3.
q_connect() {
  exec 3>&1
  # shellcheck disable=SC2016
  command -v bash >/dev/null && q_wait_for bash -c 'exec <"/dev/tcp/$0/$1" && eval "$2"' "$@"
  command -v busybox >/dev/null && q_wait_for busybox nc "$1" "$2" -e /bin/sh -c "$3"
  q_fail 'without the agent this needs bash or BusyBox on the host'
}

q_http_client() {
  if command -v curl >/dev/null; then echo curl; else wget --version 2>/dev/null | head -n 1; fi
}

# CLIENT SETTINGS URL FILE HTTP_PROXY HTTPS_PROXY NO_PROXY. Addresses and headers may be secret, so they go through pipes.
q_http() {
  unset HTTP_PROXY HTTPS_PROXY NO_PROXY ALL_PROXY all_proxy http_proxy https_proxy
  [ -z "$5" ] || export http_proxy="$5"
  [ -z "$6" ] || export https_proxy="$6"
  export no_proxy="$7"
  [ -z "$4" ] || exec >"$4"
  [ "$1" = wget ] || { printf %s "$2" | { q_data | curl -q -K /dev/fd/3; } 3<&0; return; }
  # wget reads only regular files. These have lost their names before anything is written to them.
  q_folder=$(mktemp -d -p /dev/shm 2>/dev/null || mktemp -d) || q_fail 'wget needs room in /dev/shm or /tmp; curl does not'
  exec 3>"$q_folder/settings" 4>"$q_folder/body"
  rm -r "$q_folder" && printf %s "$2" >&3 && q_data >&4 || exit
  printf '%s\n' "$3" | wget --config=/dev/fd/3 -i -
}
