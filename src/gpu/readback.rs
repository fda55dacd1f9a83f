//! Bringing results back to the host.

use futures_channel::oneshot;
use wgpu::{Buffer, BufferAsyncError};

use super::tally::Tally;
use super::wait::Finished;
use super::{Gpu, Plan};
use crate::program::Storage;
use crate::{Error, Result};

/// Bytes of a buffer: where they start, and how many.
pub type Span<'a> = ((&'a Buffer, u64), u64);

/// A copy to the host that is under way. Later work can be submitted meanwhile.
pub struct Reading<'a> {
    staging: Mapped<'a>,
    bytes: u64,
    /// What the tally should be, which follows those bytes.
    submitted: u32,
    finished: Finished,
    mapped: oneshot::Receiver<Result<(), BufferAsyncError>>,
}

/// Leaves the staging buffer usable even if the future that maps it is dropped.
struct Mapped<'a>(&'a Gpu, &'a Buffer);

impl Drop for Mapped<'_> {
    fn drop(&mut self) {
        drop(self.0.checked(|| self.1.unmap()));
    }
}

impl Plan {
    /// Starts to read [exposed](crate::program::Program::expose) arrays, one after another, as earlier
    /// work leaves them. There can be one such reading at a time.
    pub async fn start_reading(&self, arrays: &[Storage]) -> Result<Reading<'_>> {
        let spans = Vec::from_iter(arrays.iter().map(|&storage| (self.locate(storage), storage.bytes())));
        self.start_copy(&self.readback, &spans).await
    }

    /// Starts to read any spans through `staging`, which has room for the tally too.
    pub async fn start_copy<'a>(&'a self, staging: &'a Buffer, spans: &[Span<'_>]) -> Result<Reading<'a>> {
        let bytes: u64 = spans.iter().map(|(_, bytes)| bytes).sum();
        let mut submitted = 0;
        let copy = || {
            let mut encoder = self.gpu.device.create_command_encoder(&Default::default());
            submitted = self.tally.raise(&mut encoder);
            let tally = ((&self.tally.finished, 0), Tally::BYTES);
            spans.iter().chain([&tally]).fold(0, |start, &((buffer, offset), bytes)| {
                encoder.copy_buffer_to_buffer(buffer, offset, staging, start, bytes);
                start + bytes
            });
            encoder.finish()
        };
        let (reply, mapped) = oneshot::channel();
        let map = || {
            staging.map_async(wgpu::MapMode::Read, ..bytes + Tally::BYTES, |result| drop(reply.send(result)))
        };
        let staging = Mapped(&self.gpu, staging);
        let finished = self.gpu.submit(copy, map).await?;
        Ok(Reading { staging, bytes, submitted, finished, mapped })
    }
}

impl Reading<'_> {
    pub async fn finish<T>(self, take: impl FnOnce(&[f32]) -> T) -> Result<T> {
        self.finished.wait().await?;
        self.mapped.await.ok().and_then(|result| result.ok()).ok_or(Error::DeviceLost)?;
        let view =
            self.staging.1.get_mapped_range(..self.bytes + Tally::BYTES).map_err(|_| Error::DeviceLost)?;
        let (values, finished) = view.split_at(self.bytes as usize);
        if finished != self.submitted.to_le_bytes() {
            return Err(Error::DeviceLost);
        }
        Ok(take(bytemuck::cast_slice(values)))
    }
}
