//! Runs the binary, and meanwhile signals it or fills its disk.

use std::process::Stdio;

use fastrand::Rng;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::count;
use crate::support::{Cli, Run, assert_lacks, wait_until};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mishap {
    None,
    /// Sent once the services have had this many requests.
    Signal(Signal, usize),
    /// No file can grow past this many blocks of 512 bytes.
    FullDisk(u32),
    UnwritableCache,
}

impl Mishap {
    pub fn signal(random: &mut Rng, most_requests: usize) -> Self {
        let signal = random.choice([Signal::SIGINT, Signal::SIGTERM, Signal::SIGKILL]).unwrap();
        Self::Signal(signal, random.usize(1..=most_requests))
    }

    pub fn run(self, cli: Cli, requests: impl Fn() -> usize) -> Run {
        // Permissions would not stop a test that runs as root; a file in the folder's place does.
        let obstacle = tempfile::NamedTempFile::new().unwrap();
        let cli = match self {
            Self::FullDisk(blocks) => {
                count("disk: full");
                // With SIGXFSZ ignored, a write is cut short and then fails, as on a full disk.
                cli.after_shell(&format!("trap '' XFSZ; ulimit -f {blocks}"))
            }
            Self::UnwritableCache => {
                count("disk: unwritable cache");
                cli.env("XDG_CACHE_HOME", obstacle.path())
            }
            Self::None | Self::Signal(..) => cli,
        };
        let mut command = cli.into_command();
        // Pipes, because the limit on files would cut the report too.
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (id, mut signalled) = (Pid::from_raw(child.id() as i32), false);
        wait_until("the program exits", || {
            let has_ended = child.try_wait().unwrap().is_some();
            if let Self::Signal(signal, after) = self
                && !has_ended
                && !signalled
                && requests() >= after
            {
                count(format!("process: {signal}"));
                signalled = kill(id, signal).is_ok();
            }
            has_ended
        });
        let output = child.wait_with_output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        assert_lacks(&stderr, "panicked at");
        let run = Run { code: output.status.code().unwrap_or(-1), stdout, stderr };
        assert!(run.code >= 0 || matches!(self, Self::Signal(Signal::SIGKILL, _)), "{run:#?}");
        run
    }
}
