//! Waiting for the device without blocking the caller's thread.

use std::sync::{Arc, Mutex};

use futures_channel::oneshot;
use wgpu::{Device, Queue, SubmissionIndex};

use crate::{Error, Result};

/// On native, wgpu only notices finished work while someone polls it; this thread does.
#[cfg(not(target_arch = "wasm32"))]
#[derive(Clone)]
pub struct Waiter {
    // Dropped in this order, the channel closes and then its thread is joined.
    requests: std::sync::mpsc::Sender<(SubmissionIndex, oneshot::Sender<()>)>,
    _thread: Arc<Joined>,
}

/// A thread that outlived `main` would still be closing the device while the driver unloads.
#[cfg(not(target_arch = "wasm32"))]
struct Joined(Option<std::thread::JoinHandle<()>>);

#[cfg(not(target_arch = "wasm32"))]
impl Drop for Joined {
    fn drop(&mut self) {
        let _ = self.0.take().map(std::thread::JoinHandle::join);
    }
}

#[cfg(not(target_arch = "wasm32"))]
impl Waiter {
    /// `submitting` is locked during each submission.
    pub fn new(device: &Device, _: &Queue, submitting: &Arc<Mutex<()>>) -> Self {
        let (requests, inbox) = std::sync::mpsc::channel::<(SubmissionIndex, oneshot::Sender<()>)>();
        let (device, submitting) = (device.clone(), super::has_one_lock(device).then(|| submitting.clone()));
        let poll = move |index: &SubmissionIndex| {
            let _turn = submitting.as_ref().map(|submitting| submitting.lock());
            device.poll(wgpu::PollType::Wait { submission_index: Some(index.clone()), timeout: None })
        };
        let serve = move || {
            for (index, reply) in inbox {
                // OpenGL gives up after two seconds, whatever it is told.
                let mut outcomes = std::iter::repeat_with(|| poll(&index));
                if let Some(Ok(_)) =
                    outcomes.find(|outcome| !matches!(outcome, Err(wgpu::PollError::Timeout)))
                {
                    let _ = reply.send(());
                }
            }
        };
        // wgpu panics in `poll` when the hardware is lost. That ends only this thread, and a
        // reply that never comes reads as a lost device.
        let thread = std::thread::Builder::new().name("unsmear-wait".into()).spawn(serve);
        Self { requests, _thread: Joined(thread.ok()).into() }
    }

    fn notify(&self, index: SubmissionIndex, reply: oneshot::Sender<()>) {
        let _ = self.requests.send((index, reply));
    }
}

/// A browser polls by itself.
#[cfg(target_arch = "wasm32")]
#[derive(Clone)]
pub struct Waiter(Queue);

#[cfg(target_arch = "wasm32")]
impl Waiter {
    pub fn new(_: &Device, queue: &Queue, _: &Arc<Mutex<()>>) -> Self {
        Self(queue.clone())
    }

    fn notify(&self, _: SubmissionIndex, reply: oneshot::Sender<()>) {
        self.0.on_submitted_work_done(move || reply.send(()).unwrap_or_default());
    }
}

impl Waiter {
    /// Watches the latest submission, which has this index.
    pub fn watch(&self, index: SubmissionIndex) -> Finished {
        let (reply, finished) = oneshot::channel();
        self.notify(index, reply);
        Finished(finished)
    }
}

/// The end of a submission.
pub struct Finished(oneshot::Receiver<()>);

impl Finished {
    pub async fn wait(self) -> Result<()> {
        self.0.await.map_err(|_| Error::DeviceLost)
    }
}
