//! Runs the binary in a real pseudo-terminal, where Ctrl-C is a signal and output may be coloured.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::Child;
use std::sync::Arc;

use nix::libc;
use nix::pty::{Winsize, openpty};
use parking_lot::Mutex;

use super::{Cli, wait_until};

pub struct Terminal {
    child: Child,
    keyboard: File,
    screen: Arc<Mutex<Vec<u8>>>,
    /// How much of the screen `expect` has passed.
    seen: usize,
}

impl Terminal {
    pub fn start(cli: Cli) -> Self {
        let pty = openpty(&Winsize { ws_row: 40, ws_col: 120, ws_xpixel: 0, ws_ypixel: 0 }, None)
            .unwrap();
        let mut command = cli.env("TERM", "xterm-256color").into_command();
        let end = || pty.slave.try_clone().unwrap();
        command.stdin(end()).stdout(end()).stderr(end());
        // SAFETY: between fork and exec, this makes only two system calls.
        #[expect(unsafe_code)]
        unsafe {
            command.pre_exec(|| {
                match libc::setsid() < 0 || libc::ioctl(0, libc::TIOCSCTTY as _, 0) < 0 {
                    true => Err(std::io::Error::last_os_error()),
                    false => Ok(()),
                }
            });
        }
        let (child, keyboard) = (command.spawn().unwrap(), File::from(pty.master));
        let screen = Arc::<Mutex<Vec<u8>>>::default();
        let (mut output, shown) = (keyboard.try_clone().unwrap(), screen.clone());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = output.read(&mut buffer) {
                shown.lock().extend(&buffer[..count]);
            }
        });
        Self { child, keyboard, screen, seen: 0 }
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Waits for `text` to appear after whatever was last expected.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> &mut Self {
        let find = || memchr::memmem::find(&self.screen.lock()[self.seen..], text.as_bytes());
        wait_until(&format!("{text:?} is on the screen"), || find().is_some());
        self.seen += find().unwrap() + text.len();
        self
    }

    /// Everything that was written, escapes included.
    pub fn screen(&self) -> String {
        String::from_utf8_lossy(&self.screen.lock()).into_owned()
    }

    pub fn exit_status(&mut self) -> Option<i32> {
        wait_until("the program exits", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap().code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            let _ = writeln!(std::io::stderr(), "the screen:\n{}", self.screen());
        }
    }
}
