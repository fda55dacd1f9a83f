//! A host's render loop, with no window: each frame it draws a moving scene with motion blur, and has
//! the blur taken out again. `cargo run --release --example render_loop -- [SIDE]`

use std::time::Instant;

use pollster::block_on;
use unsmear::{Alpha, Context, Fidelity, FrameRestorer, Options, PsfShape, Size, wgpu};

const FRAMES: u32 = 8;

/// Frame n is a chequerboard that moves 5 + 2n pixels while the shutter is open.
const SCENE: &str = "
struct Corner { @builtin(position) at: vec4f, @location(0) @interpolate(flat) frame: u32 }

@vertex fn corner(@builtin(vertex_index) i: u32, @builtin(instance_index) frame: u32) -> Corner {
    return Corner(vec4f(4 * f32(i % 2) - 1, 4 * f32(i / 2) - 1, 0, 1), frame);
}

@fragment fn paint(pixel: Corner) -> @location(0) vec4f {
    var light = vec3f();
    for (var moment = 0u; moment < 5 + 2 * pixel.frame; moment++) {
        let cell = (vec2u(pixel.at.xy) + vec2u(9 * pixel.frame + moment, 0)) / 20;
        light += select(vec3f(0.1, 0.2, 0.4), vec3f(0.9, 0.7, 0.3), (cell.x + cell.y) % 2 == 0);
    }
    return vec4f(light / f32(5 + 2 * pixel.frame), 1);
}";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let side = std::env::args().nth(1).map_or(Ok(256), |text| text.parse())?;
    let adapter = block_on(wgpu::Instance::default().request_adapter(&Default::default()))?;
    let (device, queue) = block_on(adapter.request_device(&Context::device_descriptor(&adapter)))?;
    let [blurred, sharp] =
        [wgpu::TextureFormat::Rgba16Float, wgpu::TextureFormat::Bgra8Unorm].map(|format| {
            device.create_texture(&wgpu::TextureDescriptor {
                label: None,
                size: wgpu::Extent3d { width: side, height: side, depth_or_array_layers: 1 },
                mip_level_count: 1,
                sample_count: 1,
                dimension: wgpu::TextureDimension::D2,
                format,
                usage: wgpu::TextureUsages::TEXTURE_BINDING | wgpu::TextureUsages::RENDER_ATTACHMENT,
                view_formats: &[],
            })
        });
    let (scene, view) = (scene(&device, blurred.format()), &blurred.create_view(&Default::default()));

    let mut start = Instant::now();
    let gpu = Context::from_device(&adapter, device.clone(), queue.clone());
    let (mut options, size) = (Options::default(), Size { width: side, height: side, channels: 3 });
    options.fidelity = Fidelity::Exact;
    let mut restorer = block_on(FrameRestorer::new(&gpu, size, 25, Alpha::Ignored, &options))?;
    let route = block_on(restorer.route(&blurred, &sharp))?;

    for frame in 0..FRAMES {
        let mut encoder = device.create_command_encoder(&Default::default());
        let ops = Default::default();
        let color_attachments =
            &[Some(wgpu::RenderPassColorAttachment { view, depth_slice: None, resolve_target: None, ops })];
        let mut pass = encoder
            .begin_render_pass(&wgpu::RenderPassDescriptor { color_attachments, ..Default::default() });
        pass.set_pipeline(&scene);
        pass.draw(0..3, frame..frame + 1);
        drop(pass);

        restorer
            .set(&PsfShape::Motion { length: (5 + 2 * frame).into(), degrees: 0.0 }.to_psf()?, &options)?;
        restorer.encode(&mut encoder, &route)?;
        queue.submit([encoder.finish()]);

        // A real host would present `sharp` here. This one waits only to tell the time.
        device.poll(wgpu::PollType::wait_indefinitely())?;
        println!("frame {frame}: {:.1?}", std::mem::replace(&mut start, Instant::now()).elapsed());
    }
    Ok(())
}

fn scene(device: &wgpu::Device, format: wgpu::TextureFormat) -> wgpu::RenderPipeline {
    let source = wgpu::ShaderSource::Wgsl(SCENE.into());
    let (module, options) = (
        &device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
        Default::default,
    );
    device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
        label: None,
        layout: None,
        vertex: wgpu::VertexState { module, entry_point: None, compilation_options: options(), buffers: &[] },
        fragment: Some(wgpu::FragmentState {
            module,
            entry_point: None,
            compilation_options: options(),
            targets: &[Some(format.into())],
        }),
        primitive: Default::default(),
        depth_stencil: None,
        multisample: Default::default(),
        multiview_mask: None,
        cache: None,
    })
}
