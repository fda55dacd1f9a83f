//! What a click or a drag on the picture does, apart from panning.

use eframe::egui::{self, Pos2, Ui};
use unsmear_studio::{Edit, Place, Stroke};

#[derive(Clone, Copy, PartialEq)]
pub enum Tool {
    Light,
    Area,
    Restore,
    Keep,
}

pub struct Tools {
    pub tool: Option<Tool>,
    /// In points on screen, so that zooming in gives a finer brush.
    pub brush_width: f32,
}

impl Default for Tools {
    fn default() -> Self {
        Self { tool: None, brush_width: 70.0 }
    }
}

impl Tools {
    pub fn is_brush(&self) -> bool {
        matches!(self.tool, Some(Tool::Restore | Tool::Keep))
    }

    /// A brush stays in hand, but the tools that look for the blur are for one use.
    pub fn stop_looking(&mut self) {
        self.tool = self.tool.filter(|_| self.is_brush());
    }

    pub fn button(&mut self, ui: &mut Ui, tool: Tool, name: &str) {
        let is_taken = self.tool == Some(tool);
        if ui.add(egui::Button::new(name).selected(is_taken)).clicked() {
            self.tool = (!is_taken).then_some(tool);
        }
    }

    /// Uses the tool along a path in the picture's pixels, each of which spans `zoom` points.
    pub fn edit(&self, path: &[Pos2], zoom: f32) -> Option<Edit> {
        let (&from, &to) = path.first().zip(path.last())?;
        let look = |place: Place| Edit::Blur { blur: place.into() };
        Some(match self.tool? {
            Tool::Light => look(Place::Light { x: to.x as u32, y: to.y as u32 }),
            Tool::Area => look(Place::Area { from: from.into(), to: to.into() }),
            tool => Edit::Paint(Stroke {
                path: path.iter().map(Into::into).collect(),
                radius: self.brush_width / 2.0 / zoom,
                restores: tool == Tool::Restore,
            }),
        })
    }
}
