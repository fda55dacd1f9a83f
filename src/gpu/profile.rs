//! Timing each dispatch with the device's own clock.

use wgpu::BufferUsages;

use super::Plan;
use crate::Result;
use crate::error::ensure;
use crate::program::KernelTime;

impl Plan {
    /// Runs every dispatch once, by itself.
    pub async fn profile(&self) -> Result<Vec<KernelTime>> {
        let device = &self.gpu.device;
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
                size: 32,
                usage,
                mapped_at_creation: false,
            })
        });
        let mut seconds = Vec::new();
        for step in &self.steps {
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
            self.gpu.submit(encode, || {}).await?;
            let reading = self.start_copy(&staging, &[((&ticks, 0), 16)]).await?;
            let [start, end]: [u64; 2] =
                reading.finish(|words| bytemuck::pod_read_unaligned(bytemuck::cast_slice(words))).await?;
            let tick = f64::from(self.gpu.queue.get_timestamp_period()) / 1e9;
            seconds.push(end.saturating_sub(start) as f64 * tick);
        }
        Ok(KernelTime::by_kind(&self.steps, &self.repeats, &seconds))
    }
}
