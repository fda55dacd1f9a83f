//! The training loop.

use std::ops::{ControlFlow, Range};

use web_time::Instant;

use super::learner::{Blueprint, Learner, State, UNREAD_STEPS};
use super::pool::Pool;
use super::schedule::{self, Phase};
use super::synth::Recipe;
use super::validation::Validator;
use super::{Census, Checkpoint, Event, Length, Options, Pictures, Schedule, Settings, Validation};
use crate::engine::{KernelTime, Program, Target};
use crate::error::ensure;
use crate::graph::{Keep, Layout};
use crate::{Context, Cost, Error, Image, Method, Psf, Result, Weights};

/// A run has diverged after this many steps in a row with no finite gradient,
const MOST_SKIPPED: usize = 24;
/// or when it validates this many dB below where it began.
const COLLAPSE: f32 = 10.0;
/// Validations in a run, at least.
const VALIDATIONS: u64 = 10;
/// The most seconds between two of them, where the clock rules the run.
const LONGEST_GAP: f64 = 120.0;

/// A run that has been checked and planned.
pub struct Trainer<'a> {
    context: Context,
    target: Target,
    keep: Keep,
    cost: Cost,
    psfs: Vec<Psf>,
    census: Census,
    training: Pool<'a>,
    held_back: Pool<'a>,
    run: Checkpoint,
}

impl<'a> Trainer<'a> {
    /// Fills in the defaults, and fits a step into the memory budget.
    ///
    /// # Errors
    ///
    /// Fails if an option is out of range, too few pictures are large enough, a step cannot fit the
    /// budget, or the checkpoint is of another run.
    pub fn new(context: &Context, pictures: &'a Pictures, options: &Options) -> Result<Self> {
        options.validate()?;
        let target = context.target(options.precision).with_fixed_sizes();
        let mut settings = Settings::new(options, pictures, target);
        let ([training, held_back], census) = pictures.split(settings.crop)?;
        let psfs = Vec::from_iter(
            options
                .psfs
                .iter()
                .flat_map(Psf::cells)
                .flat_map(|psf| (0..psf.channels()).map(|c| psf.channel(c))),
        );
        let mut weights = match &options.init {
            Some(weights) => weights.clone(),
            None if options.from_scratch => {
                Weights::untrained(options.method, options.architecture.clone(), options.seed)
            }
            None => Weights::built_in(options.method).expect("a network"),
        };
        weights.notes.ablation = settings.ablation;
        if let Some(checkpoint) = &options.resume {
            settings.ensure_can_follow(checkpoint.settings())?;
        }
        let budget = options.memory.unwrap_or(target.default_budget());
        let may_shrink = options.batch.is_none() && options.resume.is_none();
        let (keep, cost) = fit(target, budget, (&mut settings, may_shrink), &psfs, &weights)?;
        let mut run = options.resume.clone().unwrap_or_else(|| Checkpoint::start(settings.clone(), weights));
        run.position.settings = settings.clone();
        Ok(Self {
            context: context.clone(),
            target,
            keep,
            cost,
            psfs,
            census,
            training: Pool::new(training, &settings, settings.seed),
            // Runs with other seeds can then be compared.
            held_back: Pool::new(held_back, &settings, u64::MAX),
            run,
        })
    }

    /// The options, with every default filled in.
    pub fn settings(&self) -> &Settings {
        self.run.settings()
    }

    /// What becomes of the pictures.
    pub fn census(&self) -> Census {
        self.census
    }

    /// What a step of the whole network costs.
    pub fn cost(&self) -> Cost {
        self.cost
    }

    /// Whether each stage is computed twice, to fit the memory budget.
    pub fn recomputes(&self) -> bool {
        self.keep == Keep::Stages
    }

    /// Trains to the end, and returns the last checkpoint. `tell` can cancel with `Break`.
    ///
    /// # Errors
    ///
    /// [`Error::Diverged`], [`Error::Cancelled`], or a failure of the device. The checkpoints that
    /// were told before stay good.
    pub async fn run(mut self, mut tell: impl FnMut(Event<'_>) -> ControlFlow<()>) -> Result<Checkpoint> {
        let tell =
            &mut |event: Event<'_>| if tell(event).is_break() { Err(Error::Cancelled) } else { Ok(()) };
        let clock = Clock { start: Instant::now(), before: self.run.position.seconds };
        if self.run.validations().is_empty() {
            self.validate(tell).await?;
        } else if self.settings().schedule == Schedule::Steady {
            self.score_best_again().await?;
        }
        for (index, (phase, span)) in
            schedule::phases(self.settings(), self.run.best.architecture().stages).into_iter().enumerate()
        {
            // Even a phase that is too short for a step must hand its layer on to the next.
            if self.run.progress() < 1.0 && self.run.position.phase.is_none_or(|(last, _)| last < index) {
                phase.begin(&mut self.run.state.weights);
                self.run.state = State::new(self.run.state.weights.clone());
                self.run.position.phase = Some((index, self.run.steps.len() as u64));
            }
            if self.run.progress() < span.end {
                tell(Event::Phase(&phase.name))?;
                self.train((&phase, span), clock, tell).await?;
            }
        }
        Ok(self.run)
    }

    async fn train(
        &mut self,
        (phase, span): (&Phase, Range<f64>),
        clock: Clock,
        tell: &mut impl FnMut(Event<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut step = self.run.steps.len() as u64;
        let (began, first) = (self.run.position.phase.map_or(0, |(_, step)| step), step);
        let mut learner = self.learner(phase).await?;
        let (mut read_at, mut validated_at) = (clock.seconds(), self.run.position.seconds);
        while self.run.progress_after(step) < span.end {
            let share = (self.run.progress_after(step) - span.start) / (span.end - span.start);
            let key = self.training.prepare(&learner.plan, learner.pool(), step, step == first).await?;
            learner
                .step(key, self.settings().rate * phase.rate(step - began, share), step - began + 1)
                .await?;
            step += 1;

            let now = clock.seconds();
            self.run.position.seconds = now;
            let progress = self.run.progress_after(step);
            let is_due = progress >= 1.0 || self.is_due(step, now - validated_at);
            let pauses = is_due || progress >= span.end;
            if pauses || learner.unread() == UNREAD_STEPS || now - read_at >= 1.0 {
                let steps = learner.steps().await?;
                self.run.steps.extend(&steps);
                let skipped = self.run.steps.iter().rev().take_while(|step| !step.gradient_norm.is_finite());
                if skipped.count() >= MOST_SKIPPED {
                    return Err(Error::Diverged { step });
                }
                tell(Event::Steps { steps: &steps, progress })?;
                read_at = now;
            }
            if pauses {
                learner.save(&mut self.run.state).await?;
            }
            if is_due {
                self.validate(tell).await?;
                validated_at = clock.seconds();
            }
        }
        Ok(())
    }

    /// A run of so many steps validates at fixed ones, so that it repeats.
    fn is_due(&self, step: u64, seconds_since: f64) -> bool {
        match self.settings().length {
            Length::Steps(all) => step.is_multiple_of(
                (all / VALIDATIONS).clamp(10, if self.target.is_on_cores() { 100 } else { 2000 }),
            ),
            Length::Minutes(all) => seconds_since >= (60.0 * all / VALIDATIONS as f64).min(LONGEST_GAP),
        }
    }

    async fn validate(&mut self, tell: &mut impl FnMut(Event<'_>) -> Result<()>) -> Result<()> {
        let step = self.run.steps.len() as u64;
        let weights = self.run.state.smoothed();
        let (validation, samples) = self.score(&weights).await?;
        // On a paper's schedule, the parts that wait for their turn can spoil the whole meanwhile.
        let start =
            self.run.comparable_validations().first().filter(|_| self.settings().schedule != Schedule::Paper);
        let is_finite =
            weights.arrays.values().flat_map(|array| &array.values).all(|value| value.is_finite());
        let is_sound = is_finite && (validation.loss + validation.psnr).is_finite();
        if !is_sound || start.is_some_and(|start| validation.psnr < start.psnr - COLLAPSE) {
            return Err(Error::Diverged { step });
        }
        if self.run.best_validation().is_none_or(|best| validation.loss < best.loss) {
            self.run.best = weights;
            let training = serde_json::json!({ "settings": self.settings(), "validation": validation });
            self.run.best.notes.training = Some(training);
        }
        self.run.position.validations.push(validation);
        tell(Event::Validated { validation, samples: &samples, checkpoint: &self.run })
    }

    /// The recipe may have changed, with the options or with the release. If the best weights now
    /// score otherwise, the earlier scores no longer count.
    async fn score_best_again(&mut self) -> Result<()> {
        let (now, _) = self.score(&self.run.best).await?;
        if self.run.best_validation().is_none_or(|then| then.loss != now.loss) {
            let position = &mut self.run.position;
            position.outdated = Some(position.validations.len());
            position.validations.push(now);
        }
        Ok(())
    }

    async fn score(&self, weights: &Weights) -> Result<(Validation, Image)> {
        let validator = Validator::new(self.target, &self.recipe(), weights);
        validator.run(&self.context, &self.held_back, self.run.steps.len() as u64).await
    }

    fn recipe(&self) -> Recipe<'_> {
        Recipe { settings: self.settings(), psfs: &self.psfs }
    }

    async fn learner(&self, phase: &Phase) -> Result<Learner> {
        Learner::new(&self.context, blueprint(self.target, self.keep, phase, &self.recipe(), &self.run.state))
            .await
    }

    /// For benchmarks: the seconds that each step takes by itself, for as long as `go_on` says, and
    /// then, if asked, the kernels' times.
    #[doc(hidden)]
    pub async fn time(
        &self,
        go_on: impl Fn(&[f64]) -> bool,
        profile: bool,
    ) -> Result<(Vec<f64>, Vec<KernelTime>)> {
        let (mut start, mut seconds) = (Instant::now(), Vec::new());
        let mut learner = self.learner(&Phase::end_to_end()).await?;
        while go_on(&seconds) {
            let step = seconds.len() as u64;
            let key = self.training.prepare(&learner.plan, learner.pool(), step, step == 0).await?;
            learner.step(key, 1e-5, step + 1).await?;
            learner.steps().await?;
            seconds.push(std::mem::replace(&mut start, Instant::now()).elapsed().as_secs_f64());
        }
        Ok((seconds, if profile { learner.plan.profile().await? } else { Vec::new() }))
    }
}

/// The time that a run has taken, over all its sittings.
#[derive(Clone, Copy)]
struct Clock {
    start: Instant,
    before: f64,
}

impl Clock {
    fn seconds(self) -> f64 {
        self.before + self.start.elapsed().as_secs_f64()
    }
}

fn blueprint(target: Target, keep: Keep, phase: &Phase, recipe: &Recipe<'_>, state: &State) -> Blueprint {
    let pool = Pool::shape(recipe.settings);
    Blueprint::new(target, keep, (phase, recipe.settings.pace()), state, |key| {
        let pool = key[0].graph().input(pool, Layout::Planes);
        (recipe.draw(key, pool), Some(pool))
    })
}

/// A step as the defaults have it on this target, to be checked with no device.
#[doc(hidden)]
pub fn step_program(method: Method, target: Target) -> Program {
    let settings = Settings::new(&Options { method, ..Options::default() }, &Pictures::default(), target);
    let (recipe, state) =
        (Recipe { settings: &settings, psfs: &[] }, State::new(Weights::untrained(method, None, 0)));
    blueprint(target, Keep::Everything, &Phase::end_to_end(), &recipe, &state).program
}

/// Keeps the forward pass if it fits, computes it again if not, and only then shrinks the batch.
fn fit(
    target: Target,
    budget: u64,
    (settings, may_shrink): (&mut Settings, bool),
    psfs: &[Psf],
    weights: &Weights,
) -> Result<(Keep, Cost)> {
    let state = State::new(weights.clone());
    loop {
        let (recipe, mut needed) = (Recipe { settings, psfs }, 0);
        let validation = Validator::new(target, &recipe, weights).program.cost();
        for keep in [Keep::Everything, Keep::Stages] {
            let cost = blueprint(target, keep, &Phase::end_to_end(), &recipe, &state).program.cost();
            needed = cost.peak_memory + validation.peak_memory;
            if needed <= budget && cost.largest_buffer <= target.buffer_bytes() {
                return Ok((keep, Cost { peak_memory: needed, ..cost }));
            }
        }
        let Settings { batch, crop, .. } = *settings;
        if may_shrink && batch > 1 {
            settings.batch /= 2;
            continue;
        }
        ensure!(
            needed <= budget,
            "a batch of {batch} crops of {crop} pixels needs {} MiB, which is over the memory budget; \
             raise that, or lower the batch or the crop",
            needed.div_ceil(1 << 20)
        );
        let advice = "needs a larger buffer than this adapter allows; lower the batch or the crop";
        return Err(Error::Input(format!("a batch of {batch} crops of {crop} pixels {advice}")));
    }
}
