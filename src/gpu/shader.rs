//! WGSL sources. They are Jinja templates, so that a kernel is unrolled for its shape before any
//! driver sees it: a line that starts with `#` is a statement, and `{{ }}` holds a value.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, UndefinedBehavior, Value};

macro_rules! sources {
    ($($name:literal),* $(,)?) => {
        [$(($name, include_str!(concat!("../../shaders/", $name, ".wgsl")))),*]
    };
}

static TEMPLATES: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut templates = Environment::new();
    let syntax = SyntaxConfig::builder().line_statement_prefix("#").build();
    templates.set_syntax(syntax.expect("the prefix is not a delimiter"));
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    for (name, source) in sources![
        "barrier_cells",
        "barrier_map",
        "ceiling",
        "conv_matrix",
        "conv_registers",
        "conv_winograd",
        "fft_columns",
        "fft_rows",
        "filter_gradient_fold",
        "filter_gradient_matrix",
        "filter_gradient_registers",
        "filter_pack",
        "frame_load",
        "frame_store",
        "greatest",
        "median_count",
        "median_pick",
        "product",
        "stencil_adjoint",
        "stencil_gradient",
        "sum_fold",
        "sweep",
        "tally",
        "shared/conv",
        "shared/features",
        "shared/fft",
        "shared/filter_gradient",
        "shared/frame",
        "shared/math",
        "shared/sum",
    ] {
        templates.add_template(name, source).unwrap_or_else(|error| panic!("{error:#}"));
    }
    templates
});

/// One variant of a kernel. Equal shaders share a pipeline.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shader {
    /// The file in `shaders/`, without its extension.
    pub name: &'static str,
    pub(super) constants: BTreeMap<&'static str, Value>,
    /// The extensions that it needs.
    pub(super) enables: Vec<&'static str>,
    /// Generated bindings and functions, which the template calls.
    pub(super) declarations: String,
    /// For each storage binding, whether it is written.
    pub(super) writes: Vec<bool>,
}

impl Shader {
    /// One that declares its own bindings.
    pub fn named(name: &'static str) -> Self {
        Self { name, ..Self::default() }
    }

    /// With a template value.
    #[must_use]
    pub fn with(mut self, name: &'static str, value: impl Into<Value>) -> Self {
        self.constants.insert(name, value.into());
        self
    }

    /// The whole WGSL module.
    pub fn source(&self) -> String {
        let template = TEMPLATES.get_template(self.name);
        let body = template.and_then(|template| template.render(self.constants.clone()));
        let body = body.unwrap_or_else(|error| panic!("{error:#}"));
        let enables: String = self.enables.iter().map(|name| format!("enable {name};\n")).collect();
        format!("{enables}{}\n{body}", self.declarations)
    }
}
