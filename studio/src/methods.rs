//! The methods in a newcomer's words.

use serde::Serialize;
use unsmear::Method;

#[derive(Serialize)]
pub struct MethodText {
    pub method: Method,
    /// What it is for, and then its name in the manual.
    pub title: String,
    pub description: &'static str,
    pub has_confidence: bool,
}

impl MethodText {
    pub fn of(method: Method) -> Self {
        let (purpose, description) = match method {
            Method::Irestnet => {
                ("Dim light", "A neural network for the grain of pictures taken in very little light.")
            }
            Method::Nbdn => ("Night", "A neural network for colour night photos with burnt-out lamps."),
            Method::Tv => {
                ("Flat shapes", "Keeps edges crisp and flattens fine texture. It suits text and drawings.")
            }
            Method::RichardsonLucy => {
                ("Stars, cells", "Keeps each object's total light, so that it can still be measured.")
            }
            Method::Wiener => {
                ("Quick", "The fastest, for trying blurs out. It leaves more grain and ripples.")
            }
            _ => ("Any picture", "A neural network for any blur, grain and bright lights. Start with this."),
        };
        Self {
            method,
            title: format!("{purpose} ({method})"),
            description,
            has_confidence: method.has_confidence(),
        }
    }
}
