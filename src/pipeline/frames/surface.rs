//! The host's textures and buffers.

use wgpu::{BufferUsages, TextureFormat, TextureUsages};

use crate::error::ensure;
use crate::{Encoding, Result, Size};

/// A frame on the host's device.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Surface<'a> {
    /// A 2-D texture of 8-bit (RGBA or BGRA, sRGB or not) or float pixels; or for one channel,
    /// `R8Unorm`, `R16Float` or `R32Float`. A source needs `TEXTURE_BINDING`, and a destination
    /// `RENDER_ATTACHMENT`.
    Texture(&'a wgpu::Texture),
    /// A `STORAGE` buffer of f32, in the order of an [`Image`](crate::Image)'s samples.
    Buffer(&'a wgpu::Buffer),
}

/// What a source's alpha means. The destination always gets that alpha unchanged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Alpha {
    /// Nothing: every pixel counts.
    #[default]
    Ignored,
    /// The colour under a transparent pixel is not part of the scene.
    Straight,
    /// The same, and colours have been multiplied by it.
    Premultiplied,
}

impl<'a> From<&'a wgpu::Texture> for Surface<'a> {
    fn from(texture: &'a wgpu::Texture) -> Self {
        Self::Texture(texture)
    }
}

impl<'a> From<&'a wgpu::Buffer> for Surface<'a> {
    fn from(buffer: &'a wgpu::Buffer) -> Self {
        Self::Buffer(buffer)
    }
}

impl<'a> Surface<'a> {
    pub(super) fn texture(self) -> Option<&'a wgpu::Texture> {
        if let Self::Texture(texture) = self { Some(texture) } else { None }
    }

    pub(super) fn is_srgb(self) -> bool {
        self.texture().is_some_and(|texture| texture.format().is_srgb())
    }

    /// Eight bits are taken for a photo's, as in a file.
    pub(super) fn encoding(self) -> Encoding {
        let is_bytes = self
            .texture()
            .is_some_and(|t| t.format().block_copy_size(None) == Some(t.format().components().into()));
        Encoding { full_scale: is_bytes.then_some(1.0), processed: is_bytes, ..Encoding::default() }
    }

    pub(super) fn check(self, role: &str, size: Size, usage: TextureUsages) -> Result<()> {
        use TextureFormat::*;
        let texture = match self {
            Self::Texture(texture) => texture,
            Self::Buffer(buffer) => {
                let (has, needs) = (buffer.size(), 4 * size.samples()? as u64);
                ensure!(has >= needs, "the {role} has {has} bytes, but a frame of {size} needs {needs}");
                ensure!(buffer.usage().contains(BufferUsages::STORAGE), "the {role} needs the usage STORAGE");
                return Ok(());
            }
        };
        let formats = match size.channels {
            1 => &[R8Unorm, R16Float, R32Float][..],
            _ => &[Rgba8Unorm, Rgba8UnormSrgb, Bgra8Unorm, Bgra8UnormSrgb, Rgba16Float, Rgba32Float],
        };
        let (format, width, height) = (texture.format(), texture.width(), texture.height());
        ensure!(
            formats.contains(&format),
            "the {role} is {format:?}, but a frame of {size} needs one of {formats:?}"
        );
        ensure!(
            [width, height] == [size.width, size.height],
            "the {role} is {width}x{height}, but the restorer is for {size}"
        );
        let is_plain = texture.dimension() == wgpu::TextureDimension::D2
            && texture.depth_or_array_layers() * texture.sample_count() == 1;
        ensure!(is_plain, "the {role} must be 2-D, with one layer and one sample for each pixel");
        ensure!(texture.usage().contains(usage), "the {role} needs the usage {usage:?}");
        Ok(())
    }
}
