//! Sending inputs to the device.

use std::sync::{Mutex, PoisonError};

use futures_channel::oneshot;
use rayon::prelude::*;
use wgpu::{Buffer, BufferAsyncError, BufferUsages, WriteOnly};

use super::Plan;
use crate::program::Storage;
use crate::{Error, Result};

/// wgpu stages each upload in fresh memory, which is slow to touch, and loses the device if there is
/// none. So more bytes than the first of these go through a buffer of ours, of at most the second.
const STAGED_BYTES: [u64; 2] = [1 << 20, 64 << 20];

/// A plan's buffer for uploads, from its first large one on. It is taken out while it is in use, so a
/// cancelled job cannot leave it in an unknown state.
#[derive(Default)]
pub struct Uploads(Mutex<Option<Staging>>);

struct Staging {
    buffer: Buffer,
    /// Tells when the last copy has left it.
    mapped: Option<oneshot::Receiver<Result<(), BufferAsyncError>>>,
}

impl Uploads {
    fn replace(&self, staging: Option<Staging>) -> Option<Staging> {
        std::mem::replace(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner), staging)
    }
}

impl Plan {
    /// Sets an input's values from the `first`th on, to these runs of one length.
    pub async fn write_runs(&self, storage: Storage, first: u64, runs: &[&[f32]]) -> Result<()> {
        let bytes = (runs.len() * size_of_val(runs[0])) as u64;
        if bytes <= STAGED_BYTES[0] {
            return self.gpu.checked(|| self.queue_write(storage, first, &runs.concat())).await;
        }
        assert!(4 * first + bytes <= storage.bytes());
        let (target, offset) = self.locate(storage);
        let Staging { buffer, mut mapped } = match self.uploads.replace(None) {
            Some(staging) => staging,
            None => self.staging(bytes.min(STAGED_BYTES[1])).await?,
        };
        for start in (0..bytes).step_by(buffer.size() as usize) {
            if let Some(mapped) = mapped {
                mapped.await.ok().and_then(Result::ok).ok_or(Error::DeviceLost)?;
            }
            let len = buffer.size().min(bytes - start);
            let mut view = buffer.get_mapped_range_mut(..len).map_err(|_| Error::DeviceLost)?;
            copy_runs(runs, start as usize, view.slice(..));
            drop(view);
            let copy = || {
                buffer.unmap();
                let mut encoder = self.gpu.device.create_command_encoder(&Default::default());
                encoder.copy_buffer_to_buffer(&buffer, 0, target, offset + 4 * first + start, len);
                self.tally.raise(&mut encoder);
                encoder.finish()
            };
            let (reply, receiver) = oneshot::channel();
            let map = || buffer.map_async(wgpu::MapMode::Write, .., |result| drop(reply.send(result)));
            self.gpu.submit(copy, map).await?;
            mapped = Some(receiver);
        }
        self.uploads.replace(Some(Staging { buffer, mapped }));
        Ok(())
    }

    async fn staging(&self, size: u64) -> Result<Staging> {
        let usage = BufferUsages::MAP_WRITE | BufferUsages::COPY_SRC;
        let descriptor =
            wgpu::BufferDescriptor { label: Some("unsmear"), size, usage, mapped_at_creation: true };
        let buffer = self.gpu.checked(|| self.gpu.device.create_buffer(&descriptor)).await?;
        Ok(Staging { buffer, mapped: None })
    }

    /// Sets a few values, leaving any error to the device's own handler.
    pub fn queue_write(&self, storage: Storage, first: u64, values: &[f32]) {
        assert!(first + values.len() as u64 <= storage.len);
        let (buffer, offset) = self.locate(storage);
        self.gpu.queue.write_buffer(buffer, offset + 4 * first, bytemuck::cast_slice(values));
    }
}

/// Fills the view with the runs' bytes from the `first`th on, using all cores.
fn copy_runs(runs: &[&[f32]], first: usize, view: WriteOnly<'_, [u8]>) {
    /// Only a part of a fixed size can be sent to another thread.
    const PART: usize = 1 << 18;
    let run_bytes = size_of_val(runs[0]);
    let fill = |index: usize, mut rest: WriteOnly<'_, [u8]>| {
        let mut start = first + index * PART;
        while !rest.is_empty() {
            let run: &[u8] = &bytemuck::cast_slice(runs[start / run_bytes])[start % run_bytes..];
            let len = run.len().min(rest.len());
            let (mut head, tail) = rest.split_at(len);
            head.copy_from_slice(&run[..len]);
            (start, rest) = (start + len, tail);
        }
    };
    let (parts, last) = view.into_chunks::<PART>();
    fill(parts.len(), last);
    Vec::from_iter(parts).into_par_iter().enumerate().for_each(|(index, part)| fill(index, part.into()));
}
