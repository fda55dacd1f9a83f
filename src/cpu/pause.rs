//! Letting other work run between the pieces of a job.

#[cfg(not(target_arch = "wasm32"))]
pub use futures_lite::future::yield_now as pause;

/// A browser delivers messages, such as one to cancel, only while a timer is awaited. That can take
/// some milliseconds, so it is not done after every piece.
#[cfg(target_arch = "wasm32")]
pub async fn pause() {
    use std::cell::Cell;
    use web_time::{Duration, Instant};

    thread_local!(static LAST: Cell<Instant> = Cell::new(Instant::now()));
    if LAST.get().elapsed() < Duration::from_millis(50) {
        return futures_lite::future::yield_now().await;
    }
    gloo_timers::future::TimeoutFuture::new(0).await;
    LAST.set(Instant::now());
}
