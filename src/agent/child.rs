//! Programs that we start. Each ends when we drop it, and hooks and servers get none of our credentials.

use std::io;
use std::process::Stdio;

use process_wrap::tokio::{ChildWrapper, CommandWrap, KillOnDrop};
use tokio::process::Command;

use crate::secrets::is_credential_variable;

/// A running program with piped input and output. Dropping it kills the program and all that it started.
pub struct Child(pub Box<dyn ChildWrapper>);

impl Child {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut command = CommandWrap::from(command);
        command.wrap(KillOnDrop);
        #[cfg(unix)]
        command.wrap(process_wrap::tokio::ProcessGroup::leader());
        #[cfg(target_os = "linux")]
        command.wrap(process_wrap::tokio::PropagateThreadDeath::default());
        #[cfg(windows)]
        command.wrap(process_wrap::tokio::JobObject);
        command.spawn().map(Self)
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        _ = self.0.start_kill();
    }
}

/// A command whose environment is ours without the credentials.
pub fn without_credentials(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    for (name, _) in
        std::env::vars_os().filter(|(name, _)| is_credential_variable(&name.to_string_lossy()))
    {
        command.env_remove(name);
    }
    command
}
