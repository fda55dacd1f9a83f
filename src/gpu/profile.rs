//! Timing each dispatch with the device's own clock.

use serde::Serialize;
use wgpu::BufferUsages;

use super::Plan;
use crate::Result;
use crate::error::ensure;

/// The time and cost of all dispatches of one kind.
#[derive(Clone, Debug, Default, Serialize)]
pub struct KernelTime {
    pub kernel: String,
    pub dispatches: u64,
    pub seconds: f64,
    /// Its [bound](super::Ceilings::bound), if that is known.
    pub least_seconds: Option<f64>,
    pub flops: u64,
    pub bytes_moved: u64,
}

impl Plan {
    /// Runs every dispatch once, by itself, and counts one in a loop for all its rounds. The
    /// slowest kind comes first.
    pub async fn profile(&self) -> Result<Vec<KernelTime>> {
        let device = &self.context.device;
        ensure!(
            device.features().contains(wgpu::Features::TIMESTAMP_QUERY),
            "this adapter has no timestamps to profile with"
        );
        let queries = device.create_query_set(&wgpu::QuerySetDescriptor {
            label: None,
            ty: wgpu::QueryType::Timestamp,
            count: 2,
        });
        let [ticks, staging] = [
            BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC,
            BufferUsages::MAP_READ | BufferUsages::COPY_DST,
        ]
        .map(|usage| {
            device.create_buffer(&wgpu::BufferDescriptor {
                label: None,
                size: 16,
                usage,
                mapped_at_creation: false,
            })
        });
        let mut times: Vec<KernelTime> = Vec::new();
        for (index, step) in self.steps.iter().enumerate() {
            let encode = || {
                let mut encoder = device.create_command_encoder(&Default::default());
                let timestamp_writes = Some(wgpu::ComputePassTimestampWrites {
                    query_set: &queries,
                    beginning_of_pass_write_index: Some(0),
                    end_of_pass_write_index: Some(1),
                });
                step.encode(
                    &mut encoder
                        .begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes }),
                );
                encoder.resolve_query_set(&queries, 0..2, &ticks, 0);
                encoder.finish()
            };
            self.context.submit(encode, || {}).await?;
            let reading = self.start_copy(&staging, &[((&ticks, 0), 16)]).await?;
            let [start, end]: [u64; 2] =
                reading.finish(|words| bytemuck::pod_read_unaligned(bytemuck::cast_slice(words))).await?;

            let position = times.iter().position(|time| time.kernel == step.label).unwrap_or_else(|| {
                times.push(KernelTime { kernel: step.label.clone(), ..KernelTime::default() });
                times.len() - 1
            });
            let (time, rounds) = (&mut times[position], super::program::rounds(&self.repeats, index));
            time.dispatches += rounds;
            time.seconds += (rounds * end.saturating_sub(start)) as f64
                * f64::from(self.context.queue.get_timestamp_period())
                / 1e9;
            time.flops += rounds * step.flops;
            time.bytes_moved += rounds * step.bytes;
        }
        times.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        Ok(times)
    }
}
