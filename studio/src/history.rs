//! What the user has chosen for the open picture, and the steps that led there.

use std::rc::Rc;

use crate::mask::Mask;
use crate::{Blur, Edit, Event, Settings};

/// All that decides the result, besides the picture.
#[derive(Clone, Default, PartialEq)]
pub struct Recipe {
    pub blur: Blur,
    pub settings: Settings,
    pub mask: Mask,
}

#[derive(Clone, Copy, PartialEq)]
enum Slider {
    Amount,
    Strength,
    Blur,
}

pub struct History {
    steps: Vec<Recipe>,
    /// The index of the step in use. Those after it have been undone.
    present: usize,
    /// The slider that made that step. Moving it further is no new step.
    slider: Option<Slider>,
}

impl History {
    pub fn new(settings: Settings) -> Self {
        Self { steps: vec![Recipe { settings, ..Recipe::default() }], present: 0, slider: None }
    }

    pub fn recipe(&self) -> &Recipe {
        &self.steps[self.present]
    }

    pub fn edit(&mut self, edit: Edit, emit: &dyn Fn(Event)) {
        let mut next = self.recipe().clone();
        match edit {
            Edit::Undo => return self.go_to(self.present.saturating_sub(1), emit),
            Edit::Redo => return self.go_to(self.present + 1, emit),
            Edit::Blur { blur } => next.blur = blur,
            Edit::Settings(settings) => next.settings = settings,
            Edit::Mask { file } => next.mask = Mask { file: file.map(Rc::new), strokes: Vec::new() },
            Edit::Paint(stroke) => next.mask.strokes.push(Rc::new(stroke)),
        }
        if next == *self.recipe() {
            return;
        }
        let slider = self.recipe().slider_to(&next);
        if slider.is_none() || slider != self.slider {
            self.present += 1;
        }
        self.steps.truncate(self.present);
        self.steps.push(next);
        self.slider = slider;
        emit(self.state());
    }

    /// Takes a choice that has failed out of every step.
    pub fn retract(&mut self, mend: impl FnMut(&mut Recipe), emit: &dyn Fn(Event)) {
        self.steps.truncate(self.present + 1);
        self.steps.iter_mut().for_each(mend);
        self.steps.dedup();
        self.go_to(self.steps.len() - 1, emit);
    }

    /// Tells the interface what its controls must show.
    pub fn announce(&self, emit: &dyn Fn(Event)) {
        let Recipe { blur, settings, .. } = self.recipe().clone();
        emit(Event::Controls { blur, settings });
        emit(self.state());
    }

    fn go_to(&mut self, step: usize, emit: &dyn Fn(Event)) {
        self.present = step.min(self.steps.len() - 1);
        self.slider = None;
        self.announce(emit);
    }

    fn state(&self) -> Event {
        Event::History { can_undo: self.present > 0, can_redo: self.present + 1 < self.steps.len() }
    }
}

impl Recipe {
    /// The slider that leads from this to the next, if one does.
    fn slider_to(&self, next: &Self) -> Option<Slider> {
        if self.settings.amount != next.settings.amount {
            return Some(Slider::Amount);
        }
        if self.settings.strength != next.settings.strength {
            return Some(Slider::Strength);
        }
        let is_resized = match (&self.blur, &next.blur) {
            (Blur::Drawn { path, .. }, Blur::Drawn { path: next, .. }) => path == next,
            (Blur::Motion { .. } | Blur::Disk { .. } | Blur::Gaussian { .. }, next) => {
                self.blur.is_same_way(next)
            }
            _ => false,
        };
        (is_resized && self.blur != next.blur).then_some(Slider::Blur)
    }
}
