//! Moving rectangles of pixels between the host's frames and a plan's arrays.

use wgpu::util::DeviceExt;
use wgpu::{
    BindGroup, BindingResource, BindingType, BufferBindingType, CommandEncoder, Device, ShaderStages,
    TextureView,
};

use super::{Alpha, Surface};
use crate::gpu::Shader;

/// A rectangle of a frame; see shaders/shared/frame.wgsl.
#[derive(Clone, Copy)]
pub struct Part {
    /// These three are across and down.
    pub frame: [u32; 2],
    pub corner: [u32; 2],
    pub size: [u32; 2],
    pub first: u32,
    pub pitch: u32,
}

/// How a frame's pixels are to be understood.
#[derive(Clone, Copy)]
pub struct Pixels<'a> {
    pub source: Surface<'a>,
    pub channels: u32,
    pub alpha: Alpha,
}

/// What a shader is given after its uniforms.
enum Binding<'a> {
    Read(Surface<'a>),
    Write(&'a wgpu::Buffer),
}

enum Pipeline {
    Compute(wgpu::ComputePipeline),
    Draw(wgpu::RenderPipeline, TextureView),
}

/// One of the two shaders, bound for each of some parts.
pub struct Transfer {
    pipeline: Pipeline,
    parts: Vec<(Part, BindGroup)>,
}

impl Transfer {
    /// Into an array of samples, with NaN for the pixels that are no data.
    pub fn load(device: &Device, pixels: Pixels<'_>, samples: &wgpu::Buffer, parts: &[Part]) -> Self {
        let bindings = [Binding::Read(pixels.source), Binding::Write(samples)];
        Self::new(device, pixels.shader("frame_load"), &bindings, None, parts)
    }

    pub fn store(
        device: &Device,
        pixels: Pixels<'_>,
        result: &wgpu::Buffer,
        to: Surface<'_>,
        mask: Option<&wgpu::Texture>,
        parts: &[Part],
    ) -> Self {
        let shader = pixels.shader("frame_store").with("masks", mask.is_some());
        let shader = shader.with("draws", to.texture().is_some()).with("encodes", to.is_srgb());
        let mut bindings = vec![Binding::Read(pixels.source), Binding::Read(result.into())];
        bindings.extend(mask.map(|mask| Binding::Read(mask.into())));
        if let Surface::Buffer(buffer) = to {
            bindings.push(Binding::Write(buffer));
        }
        Self::new(device, shader, &bindings, to.texture(), parts)
    }

    fn new(
        device: &Device,
        shader: Shader,
        bindings: &[Binding<'_>],
        target: Option<&wgpu::Texture>,
        parts: &[Part],
    ) -> Self {
        let label = Some(shader.name);
        let buffer = |ty| BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None };
        let views = Vec::from_iter(bindings.iter().map(|binding| match binding {
            Binding::Read(Surface::Texture(texture)) => Some(first_level(texture)),
            _ => None,
        }));
        let entries = bindings.iter().zip(&views).map(|(binding, view)| match *binding {
            Binding::Read(Surface::Buffer(array)) | Binding::Write(array) => {
                let read_only = matches!(binding, Binding::Read(_));
                (buffer(BufferBindingType::Storage { read_only }), array.as_entire_binding())
            }
            Binding::Read(Surface::Texture(_)) => {
                let sample_type = wgpu::TextureSampleType::Float { filterable: false };
                let ty = BindingType::Texture {
                    sample_type,
                    view_dimension: Default::default(),
                    multisampled: false,
                };
                (ty, BindingResource::TextureView(view.as_ref().expect("a texture has a view")))
            }
        });
        let (types, resources): (Vec<_>, Vec<_>) = entries.unzip();
        let visibility = if target.is_some() { ShaderStages::FRAGMENT } else { ShaderStages::COMPUTE };
        let types = std::iter::once(buffer(BufferBindingType::Uniform)).chain(types);
        let entries = Vec::from_iter((0..).zip(types).map(|(binding, ty)| wgpu::BindGroupLayoutEntry {
            binding,
            visibility,
            ty,
            count: None,
        }));
        let layout =
            device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label, entries: &entries });
        let bind = |&part: &Part| {
            let words = [part.frame, part.corner, part.size, [part.first, part.pitch]];
            let (contents, usage) = (bytemuck::cast_slice(&words), wgpu::BufferUsages::UNIFORM);
            let uniforms =
                device.create_buffer_init(&wgpu::util::BufferInitDescriptor { label, contents, usage });
            let resources = std::iter::once(uniforms.as_entire_binding()).chain(resources.iter().cloned());
            let entries = Vec::from_iter(
                (0..).zip(resources).map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource }),
            );
            (
                part,
                device.create_bind_group(&wgpu::BindGroupDescriptor {
                    label,
                    layout: &layout,
                    entries: &entries,
                }),
            )
        };
        Self {
            parts: parts.iter().map(bind).collect(),
            pipeline: Pipeline::new(device, &shader, &layout, target),
        }
    }

    pub fn len(&self) -> usize {
        self.parts.len()
    }

    pub fn encode(&self, encoder: &mut CommandEncoder, index: usize) {
        let (Part { corner: [x, y], size: [width, height], .. }, bind_group) = &self.parts[index];
        match &self.pipeline {
            Pipeline::Compute(pipeline) => {
                let mut pass = encoder.begin_compute_pass(&Default::default());
                pass.set_pipeline(pipeline);
                pass.set_bind_group(0, bind_group, &[]);
                pass.dispatch_workgroups(width.div_ceil(16), height.div_ceil(8), 1);
            }
            Pipeline::Draw(pipeline, view) => {
                let ops = wgpu::Operations { load: wgpu::LoadOp::Load, store: wgpu::StoreOp::Store };
                let color_attachments = &[Some(wgpu::RenderPassColorAttachment {
                    view,
                    depth_slice: None,
                    resolve_target: None,
                    ops,
                })];
                let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
                    color_attachments,
                    ..Default::default()
                });
                pass.set_pipeline(pipeline);
                pass.set_bind_group(0, bind_group, &[]);
                pass.set_scissor_rect(*x, *y, *width, *height);
                pass.draw(0..3, 0..1);
            }
        }
    }
}

impl Pixels<'_> {
    fn shader(self, name: &'static str) -> Shader {
        let shader =
            Shader::named(name).with("channels", self.channels).with("alpha", format!("{:?}", self.alpha));
        shader.with("samples", self.source.texture().is_some()).with("decodes", self.source.is_srgb())
    }
}

impl Pipeline {
    fn new(
        device: &Device,
        shader: &Shader,
        layout: &wgpu::BindGroupLayout,
        target: Option<&wgpu::Texture>,
    ) -> Self {
        let (label, entry_point, source) =
            (Some(shader.name), Some("main"), wgpu::ShaderSource::Wgsl(shader.source().into()));
        let module = &device.create_shader_module(wgpu::ShaderModuleDescriptor { label, source });
        let descriptor =
            wgpu::PipelineLayoutDescriptor { label, bind_group_layouts: &[Some(layout)], immediate_size: 0 };
        let (layout, options) = (Some(&device.create_pipeline_layout(&descriptor)), Default::default);
        let Some(target) = target else {
            let descriptor = wgpu::ComputePipelineDescriptor {
                label,
                layout,
                module,
                entry_point,
                compilation_options: options(),
                cache: None,
            };
            return Self::Compute(device.create_compute_pipeline(&descriptor));
        };
        let targets = &[Some(target.format().into())];
        let pipeline = device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
            label,
            layout,
            vertex: wgpu::VertexState {
                module,
                entry_point: Some("cover"),
                compilation_options: options(),
                buffers: &[],
            },
            fragment: Some(wgpu::FragmentState {
                module,
                entry_point,
                compilation_options: options(),
                targets,
            }),
            primitive: Default::default(),
            depth_stencil: None,
            multisample: Default::default(),
            multiview_mask: None,
            cache: None,
        });
        Self::Draw(pipeline, first_level(target))
    }
}

fn first_level(texture: &wgpu::Texture) -> TextureView {
    texture.create_view(&wgpu::TextureViewDescriptor { mip_level_count: Some(1), ..Default::default() })
}
