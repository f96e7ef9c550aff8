//! What the stand-in services share: a loopback port, a thread, and failing the test that broke a rule.

use std::fmt::Debug;
use std::net::TcpListener;

use tokio::runtime::{Builder, Runtime};

/// Dropping it stops the server.
pub struct LoopbackServer {
    pub url: String,
    listener: TcpListener,
    runtime: Option<Runtime>,
}

impl LoopbackServer {
    /// Takes a free port. Requests wait until [`Self::serve`].
    pub fn bind() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        Self { url, listener, runtime: Some(runtime) }
    }

    pub fn serve(self, routes: axum::Router) -> Self {
        let listener = self.listener.try_clone().unwrap();
        self.runtime.as_ref().unwrap().spawn(async {
            axum::serve(tokio::net::TcpListener::from_std(listener)?, routes).await
        });
        self
    }
}

impl Drop for LoopbackServer {
    fn drop(&mut self) {
        // A script may be blocking, and must not hold up the test.
        self.runtime.take().unwrap().shutdown_background();
    }
}

/// For a stand-in's `drop`, where a second panic would hide the first.
pub fn assert_no_objections(service: &str, objections: &[impl Debug]) {
    assert!(
        objections.is_empty() || std::thread::panicking(),
        "{service} would object: {objections:#?}"
    );
}
