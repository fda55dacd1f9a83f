//! A run's losses as an SVG picture.

use unsmear::train::Checkpoint;

/// Steps are averaged down to this many points, or fewer.
const POINTS: usize = 60;

pub fn losses(run: &Checkpoint) -> String {
    let (steps, span) = (run.steps().len().max(1) as f32, run.steps().len().div_ceil(POINTS).max(1));
    let means = run.steps().chunks(span).enumerate().map(|(index, steps)| {
        let middle = (index * span) as f32 + (steps.len() + 1) as f32 / 2.0;
        [middle, steps.iter().map(|step| step.loss).sum::<f32>() / steps.len() as f32]
    });
    let training = Vec::from_iter(means.filter(|[_, loss]| loss.is_finite()));
    let validation = Vec::from_iter(run.validations().iter().map(|v| [v.step as f32, v.loss]));
    let panels =
        [panel("Training loss", &training, steps, 0), panel("Validation loss", &validation, steps, 420)];
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 840 300' font-family='sans-serif' font-size='12'>\n\
         <rect width='840' height='300' fill='white'/>\n{}</svg>\n",
        panels.concat()
    )
}

/// Each has a scale of its own, since the noise of one would flatten the other.
fn panel(title: &str, points: &[[f32; 2]], steps: f32, left: u32) -> String {
    let losses = || points.iter().map(|&[_, loss]| loss);
    let (low, high) = (losses().reduce(f32::min).unwrap_or(0.0), losses().reduce(f32::max).unwrap_or(0.0));
    let place = |&[step, loss]: &[f32; 2]| {
        format!("{:.1},{:.1} ", 330.0 * step / steps, 210.0 - 200.0 * (loss - low) / (high - low).max(1e-9))
    };
    format!(
        "<g transform='translate({},40)'>\n\
         <text y='-14' font-size='15'>{title}</text>\n\
         <rect width='330' height='220' fill='none' stroke='#bbb'/>\n\
         <g text-anchor='end'><text x='-6' y='14'>{high:.4}</text><text x='-6' y='214'>{low:.4}</text>\
         <text x='330' y='238'>{steps} steps</text></g><text y='238'>0</text>\n\
         <polyline points='{}' fill='none' stroke='#1f6fb2' stroke-width='2' stroke-linejoin='round'/>\n\
         </g>\n",
        left + 70,
        points.iter().map(place).collect::<String>()
    )
}
