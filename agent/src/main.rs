//! `quorate-agent MARKER DIRECTORY`: serves the protocol on standard input and output.

use std::fs::File;
use std::io::{self, BufReader, Write};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::{env, process};

use quorate_agent::{Machine, serve, wire};

fn main() {
    if let Err(error) = run() {
        let _ = writeln!(io::stderr(), "quorate-agent: {error}");
        process::exit(1);
    }
}

fn run() -> io::Result<()> {
    let mut arguments = env::args_os().skip(1);
    let (Some(marker), Some(directory)) = (arguments.next(), arguments.next()) else {
        return Err(io::Error::other("this program is started by quorate"));
    };
    // After `sudo` to an unprivileged user, the login folder is often closed to that user.
    let choices = [Some(PathBuf::from(directory)), env::home_dir(), Some("/".into())];
    if !choices.into_iter().flatten().any(|choice| env::set_current_dir(choice).is_ok()) {
        return Err(io::Error::other("no working folder can be entered"));
    }
    let login_shell = env::var("SHELL").ok().filter(|_| env::var_os("SUDO_COMMAND").is_none());
    let machine = Machine::new(env::current_dir()?).with_login_shell(login_shell);
    // sshd grows a buffer for what the pipe cannot take, which costs it as much as the cipher. Speed is all it changes.
    #[cfg(target_os = "linux")]
    let _ = rustix::pipe::fcntl_setpipe_size(io::stdin(), 1 << 20);
    // `Stdout` would flush at every newline in a frame.
    let mut output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    output.write_all(format!("{} ready {}\n", marker.display(), wire::VERSION).as_bytes())?;
    serve(machine, BufReader::with_capacity(1 << 16, io::stdin()), output)
}
