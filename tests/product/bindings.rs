//! Writes the options' types for Python and TypeScript from the library's own. After changing an
//! option, run these tests with `UPDATE_EXPECT=1`.

use std::any::TypeId;

use clap::{Arg, Args, Command};
use expect_test::expect_file;
use unsmear::{Options, White};

const ORIGIN: &str = "Generated from `src/pipeline/options.rs` by `tests/product/bindings.rs`.";
/// The most characters in a line of a comment, besides its margin and marks.
const WIDTH: usize = 96;

enum Kind {
    Switch,
    Count,
    Number,
    Choice(Vec<String>),
    White,
}

struct Setting {
    name: String,
    kind: Kind,
    lines: Vec<String>,
}

impl Setting {
    fn all() -> Vec<Self> {
        Options::augment_args(Command::new("options")).get_arguments().map(Self::of).collect()
    }

    fn of(flag: &Arg) -> Self {
        let parsed = flag.get_value_parser().type_id();
        let kind = if !flag.get_action().takes_values() {
            Kind::Switch
        } else if parsed == TypeId::of::<f32>() {
            Kind::Number
        } else if parsed == TypeId::of::<u32>() || parsed == TypeId::of::<u64>() {
            Kind::Count
        } else if parsed == TypeId::of::<White>() {
            Kind::White
        } else {
            let choices = flag.get_possible_values().into_iter().filter(|choice| !choice.is_hide_set());
            Kind::Choice(choices.map(|choice| format!("{:?}", choice.get_name())).collect())
        };
        let sentences = format!("{}.", flag.get_help().unwrap());
        Self { name: flag.get_id().to_string(), kind, lines: wrapped(&sentences) }
    }

    fn python_type(&self) -> String {
        match &self.kind {
            Kind::Switch => "bool".into(),
            Kind::Count => "int".into(),
            Kind::Number => "float".into(),
            Kind::Choice(choices) => format!("Literal[{}]", choices.join(", ")),
            Kind::White => r#"float | Literal["auto", "none"]"#.into(),
        }
    }

    fn typescript_type(&self) -> String {
        match &self.kind {
            Kind::Switch => "boolean".into(),
            Kind::Count | Kind::Number => "number".into(),
            Kind::Choice(choices) => choices.join(" | "),
            Kind::White => r#"number | "auto" | "none""#.into(),
        }
    }
}

fn wrapped(text: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(' ') {
        match lines.last_mut().filter(|line| line.len() + word.len() < WIDTH) {
            Some(line) => *line += &format!(" {word}"),
            None => lines.push(word.into()),
        }
    }
    lines
}

#[test]
fn pythons_options_are_the_librarys() {
    let settings = Setting::all();
    let method = settings.iter().find(|setting| setting.name == "method").unwrap().python_type();
    let mut text = format!("\"\"\"{ORIGIN}\"\"\"\n\nfrom typing import Literal, TypedDict\n\n");
    text += &format!("Method = {method}\n\n\nclass LibraryOptions(TypedDict, total=False):\n");
    // These three are arguments of their own.
    for setting in settings.iter().filter(|setting| !["method", "noise", "gain"].contains(&&*setting.name)) {
        text += &format!("    {}: {}\n", setting.name.replace("lambda", "lambda_"), setting.python_type());
        text += &format!("    \"\"\"{}\"\"\"\n", setting.lines.join("\n    "));
    }
    expect_file!["../../python/unsmear/_generated.py"].assert_eq(&text);
}

#[test]
fn typescripts_options_are_the_librarys() {
    let mut text = format!("// {ORIGIN}\n\nexport interface LibraryOptions {{\n");
    for setting in Setting::all() {
        text += &format!("  /** {} */\n", setting.lines.join("\n   * "));
        text += &format!("  {}?: {};\n", setting.name, setting.typescript_type());
    }
    expect_file!["../../web/lib/generated.ts"].assert_eq(&(text + "}\n"));
}
