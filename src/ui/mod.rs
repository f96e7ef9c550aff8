//! The local web page's server. The page itself is `render::html`.

mod app;
mod archive;
mod chat;
mod decisions;
mod error;
mod guard;
mod proposals;
mod reviews;
mod routes;
mod state;
mod stream;
mod transcript;

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use app::App;
use guard::Guard;
use reviews::Reviews;
use state::PageState;

use crate::workflows::ChangeSource;

/// How long open pages get to receive the last state.
const CLOSING_TIME: Duration = Duration::from_secs(1);

pub struct Server {
    app: App,
    reviews: Reviews,
    guard: Arc<Guard>,
    listener: TcpListener,
}

impl Server {
    /// Plans the review of `source`, and listens on `port` of 127.0.0.1; 0 means any free one.
    pub async fn bind(
        source: ChangeSource,
        port: u16,
        shutdown: CancellationToken,
    ) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
        let listener = listener
            .with_context(|| format!("cannot listen on port {port}. Choose another --port"))?;
        let guard = Arc::new(Guard::new(listener.local_addr()?.port())?);
        let (state, tasks) = Default::default();
        let app = App { source: Arc::new(source), state, tasks, shutdown };
        Ok(Self { reviews: Reviews::start(app.clone()).await?, app, guard, listener })
    }

    /// The page's address, with the token that opens it.
    pub fn url(&self) -> String {
        self.guard.url()
    }

    /// Serves until shutdown. Then a review in progress stops and is saved, and open pages are told.
    pub async fn serve(self) {
        let Self { app, reviews, guard, listener } = self;
        let closed = CancellationToken::new();
        let serving = axum::serve(listener, routes::routes(&app, reviews, guard))
            .with_graceful_shutdown(closed.clone().cancelled_owned());
        let serving = tokio::spawn(serving.into_future());
        app.shutdown.cancelled().await;
        app.tasks.close();
        app.tasks.wait().await;
        app.state.send_modify(PageState::end);
        closed.cancel();
        _ = tokio::time::timeout(CLOSING_TIME, serving).await;
    }
}
