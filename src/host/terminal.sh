# shellcheck shell=sh
# Runs the command $1 with a terminal that carries only its prompt and the password; its input and output stay
# pipes. What the terminal shows goes to standard error. The first line of input is the password, unless it is
# the marker $0. These lines are joined into one, which any login shell can pass on.
command -v script >/dev/null || { echo "a terminal is needed, and the program script (util-linux) is missing" >&2; exit 1; };
exec 4>&1 6<&0;
# Descriptors 5 and 3 become the ends of the pipe to the command.
: | {
  exec 3<&0;
  {
    exec 5>/proc/self/fd/3 3<&- 4>&- 2>/dev/null;
    echo;
    {
      IFS= read -r line;
      if [ "$line" = "$0" ]; then echo "$0" >&5; else printf %s "$line"; echo; fi;
      exec cat 7>&1 >&5;
    } <&6 &
  } | {
    # Until the pipe has its writer, the command would find it ended.
    read -r line;
    SHELL=/bin/sh exec script -qec "exec $1 <&3 >&4 3<&- 4>&-" /dev/null >&2 6<&-;
  };
}
