//! Describing one dispatch: a shader's constants, its uniforms and the arrays that it touches.
//!
//! The uniform struct and the bindings are generated from these calls, so the two sides cannot
//! disagree. A shader reads an array as `name(index)` and writes it with `set_name(index, value)`.

use std::fmt::Write;

use minijinja::Value;

use super::{Program, Shader};
use crate::program::{Dispatch, Place, Storage};

/// The work of a dispatch. Its regions are bound after the uniforms.
#[derive(Hash)]
pub struct Launch {
    pub shader: Shader,
    pub(super) params: Vec<u32>,
    pub(super) workgroups: [u32; 3],
}

/// The WGSL type in which a shader sees an array's elements. Indices count these.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Element {
    F32,
    /// Only for arrays outside the heap, which holds floats.
    U32,
    Vec2,
    Vec4,
    Vec4Half,
}

impl Element {
    pub fn wgsl(self) -> &'static str {
        match self {
            Self::F32 => "f32",
            Self::U32 => "u32",
            Self::Vec2 => "vec2f",
            Self::Vec4 => "vec4f",
            Self::Vec4Half => "vec4h",
        }
    }

    fn lanes(self) -> usize {
        match self {
            Self::F32 | Self::U32 => 1,
            Self::Vec2 => 2,
            Self::Vec4 | Self::Vec4Half => 4,
        }
    }
}

/// A dispatch being put together.
#[derive(Default)]
pub struct Kernel {
    label: String,
    shader: Shader,
    params: Vec<(String, u32)>,
    regions: Vec<Option<usize>>,
    flops: u64,
    bytes: u64,
}

impl Kernel {
    pub fn new(name: &'static str) -> Self {
        Self { label: name.to_owned(), shader: Shader::named(name), ..Self::default() }
    }

    /// Tells this use of the kernel from others in a profile.
    pub fn describe(&mut self, detail: impl std::fmt::Display) -> &mut Self {
        self.label = format!("{} {detail}", self.label);
        self
    }

    /// A template value. Each new one costs a pipeline, so sizes belong in [`Self::param`].
    pub fn constant(&mut self, name: &'static str, value: impl Into<Value>) -> &mut Self {
        self.shader.constants.insert(name, value.into());
        self
    }

    /// A uniform, which the shader reads as `params.name`.
    pub fn param(&mut self, name: &str, value: u32) -> &mut Self {
        self.params.push((name.to_owned(), value));
        self
    }

    pub fn enable(&mut self, extension: &'static str) -> &mut Self {
        if !self.shader.enables.contains(&extension) {
            self.shader.enables.push(extension);
        }
        self
    }

    /// Adds WGSL at module scope.
    pub fn declare(&mut self, code: std::fmt::Arguments<'_>) -> &mut Self {
        writeln!(self.shader.declarations, "{code}").expect("a string takes any text");
        self
    }

    pub fn flops(&mut self, count: u64) -> &mut Self {
        self.flops += count;
        self
    }

    pub fn read(&mut self, name: &str, storage: Storage, element: Element) -> &mut Self {
        self.bind(name, storage, element, false).getter(name, storage, element)
    }

    pub fn write(&mut self, name: &str, storage: Storage, element: Element) -> &mut Self {
        self.bind(name, storage, element, true).setter(name, storage, element)
    }

    /// Reads and writes an array in place.
    pub fn update(&mut self, name: &str, storage: Storage, element: Element) -> &mut Self {
        self.write(name, storage, element).getter(name, storage, element)
    }

    /// One of those three, by whether it reads and whether it writes.
    pub fn access(&mut self, name: &str, storage: Storage, element: Element, ways: [bool; 2]) -> &mut Self {
        match ways {
            [_, false] => self.read(name, storage, element),
            [false, true] => self.write(name, storage, element),
            [true, true] => self.update(name, storage, element),
        }
    }

    /// Appends the dispatch to `program`.
    pub fn dispatch(&mut self, program: &mut Program, workgroups: [u32; 3]) {
        let (names, params): (Vec<_>, Vec<_>) = self.params.drain(..).unzip();
        let fields: String = names.iter().map(|name| format!("{name}: u32, ")).collect();
        if self.shader.enables.contains(&"f16") {
            // A value past f16's range would become infinite, and then NaN everywhere. A gradient
            // must do just that, so that training notices and lowers its scale.
            let limit = if program.is_backward { "3e38" } else { "65504.0" };
            self.declare(format_args!("const HALF_LIMIT = {limit};"));
        }
        self.declare(format_args!("struct Params {{ {fields}}}"));
        self.declare(format_args!("@group(0) @binding(0) var<uniform> params: Params;"));
        let Self { label, shader, regions, flops, bytes, .. } = std::mem::take(self);
        let work = Launch { shader, params, workgroups };
        program.dispatches.push(Dispatch { label, work, regions, flops, bytes });
    }

    fn bind(&mut self, name: &str, storage: Storage, element: Element, writes: bool) -> &mut Self {
        if storage.half || element == Element::Vec4Half {
            self.enable("f16");
        }
        let (region, buffer, stored, writes) = match storage.place {
            Place::Region(index) => (Some(index), format!("{name}_buffer"), stored(storage, element), writes),
            Place::Heap(offset) => {
                self.param(&format!("{name}_offset"), offset);
                if self.regions.contains(&None) {
                    return self;
                }
                (None, "heap".to_owned(), "f32", true)
            }
        };
        self.regions.push(region);
        self.shader.writes.push(writes);
        let (binding, access) = (self.regions.len(), if writes { "read_write" } else { "read" });
        self.declare(format_args!(
            "@group(0) @binding({binding}) var<storage, {access}> {buffer}: array<{stored}>;"
        ))
    }

    fn getter(&mut self, name: &str, storage: Storage, element: Element) -> &mut Self {
        self.bytes += storage.bytes();
        let parts = match storage.place {
            Place::Region(_) => format!("{name}_buffer[i]"),
            Place::Heap(_) => heap_words(name, element).collect::<Vec<_>>().join(", "),
        };
        let ty = element.wgsl();
        self.declare(format_args!("fn {name}(i: u32) -> {ty} {{ return {ty}({parts}); }}"))
    }

    fn setter(&mut self, name: &str, storage: Storage, element: Element) -> &mut Self {
        self.bytes += storage.bytes();
        let (ty, stored) = (element.wgsl(), stored(storage, element));
        let body = match storage.place {
            Place::Region(_) if storage.half => {
                format!("{name}_buffer[i] = {stored}(clamp(v, {ty}(-HALF_LIMIT), {ty}(HALF_LIMIT)));")
            }
            Place::Region(_) => format!("{name}_buffer[i] = v;"),
            Place::Heap(_) => {
                assert!(element == Element::F32, "only scalars are written to the heap");
                format!("heap[params.{name}_offset + i] = v;")
            }
        };
        self.declare(format_args!("fn set_{name}(i: u32, v: {ty}) {{ {body} }}"))
    }
}

fn stored(storage: Storage, element: Element) -> &'static str {
    match (storage.half, element) {
        (false, _) => element.wgsl(),
        (true, Element::F32) => "f16",
        (true, _) => "vec4h",
    }
}

fn heap_words(name: &str, element: Element) -> impl Iterator<Item = String> {
    let lanes = element.lanes();
    (0..lanes).map(move |lane| format!("heap[params.{name}_offset + {lanes}u * i + {lane}u]"))
}
