//! Finding the automatic settings, from the whole of an image.

mod background;
mod colours;
mod digest;
mod field;
mod levels;
mod overview;
mod padding;
mod patches;
mod sensor;
mod survey;

use serde::{Deserialize, Serialize};

use self::background::Background;
use self::colours::Colours;
pub use self::digest::Digest;
use self::digest::Summary;
use self::field::Field;
pub use self::field::Kind;
use self::levels::Levels;
pub use self::overview::Overview;
pub use self::padding::{count_unseen, has_padding};
pub use self::patches::Patches;
use self::sensor::Noise;
pub use self::sensor::NoiseSource;
pub use self::survey::{Questions, Survey};
use super::options::{Fidelity, Options};
use super::problem::{Problem, ensure_psf_suits};
use super::recording;
use super::settings::Settings;
use super::tiling::{ALIGNMENT, BLEND, Request};
use crate::engine::Context;
use crate::error::{Result, ensure};
use crate::image::{Image, Size};
use crate::psf::Psf;

/// The automatic settings of a whole image, with which its parts restore alike. They come from
/// [`Pipeline::analyse`](crate::Pipeline::analyse), or, for an image that no one machine holds, from
/// the merged [`Digest`] of its parts. Serialised, they and digests can be sent to other processes
/// of the same release.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Statistics {
    /// One for all channels, or one for each.
    pub(super) groups: Vec<Group>,
}

/// The settings of channels that are restored together.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Group {
    pub settings: Settings<f32>,
    /// One or three.
    pub channels: u32,
    pub kind: Kind,
    pub is_volume: bool,
    pub has_padding: bool,
    /// The rest are in the image's units.
    pub noise: Noise,
    pub white: Option<f32>,
    pub full_scale: Option<f32>,
}

impl Statistics {
    /// Parts should start on a grid of this many pixels.
    pub const ALIGNMENT: u32 = ALIGNMENT;

    /// How far a part must reach into its neighbours for its edges not to show.
    pub fn overlap(psf_side: u32, options: &Options) -> u32 {
        ((options.method.algorithm().overlap)(psf_side) + BLEND / 2).next_multiple_of(ALIGNMENT)
    }

    /// The same along an axis of a volume, for a PSF of this length there.
    pub fn volume_overlap(psf_len: u32) -> u32 {
        3 * Request::volume_overlap(psf_len) / 2
    }

    /// # Errors
    ///
    /// Fails if an option is out of range, the PSF is larger than the image, or the device is lost.
    pub async fn new(context: &Context, digest: &Digest, psf: &Psf, options: &Options) -> Result<Self> {
        options.validate()?;
        Analyst::new(context, options).of_digest(digest, psf).await
    }

    /// In how many parts a problem's channels go through with these settings.
    pub(super) fn planes_of(&self, problem: Problem<'_>) -> Result<u32> {
        ensure!(!self.groups[0].is_volume, "those are the settings of a z-stack, not of an image");
        let channels = problem.image.size().channels;
        let measured: u32 = self.groups.iter().map(|group| group.channels).sum();
        ensure!(
            measured == channels || measured == 1,
            "it has {channels} channels, but the settings are those of an image with {measured}"
        );
        let planes = if measured == 1 { channels } else { self.groups.len() as u32 };
        ensure_psf_suits(problem.psf.channels(), planes)?;
        Ok(planes)
    }
}

impl Group {
    /// Lowers a volume's background to this slice's. A time point that has bleached is darker than the one
    /// that the settings came from, and would be held too high.
    pub fn make_room_for(&mut self, slice: &Image) {
        let Settings { zero, range, sky, .. } = &mut self.settings;
        let own = Background::of(&padding::removed(slice).0).level();
        *sky = own.map_or(*sky, |own| sky.min((own - *zero) / *range));
    }

    /// The settings before any survey. `shares` are those of the range that each colour has.
    pub fn expected(overview: &Overview, shares: [f32; 3], psf: &Psf, options: &Options) -> Self {
        let Levels { settings, black, white } = Levels::of(overview, shares, psf, options);
        let given = Noise::given(options, black);
        let settings = Settings {
            estimates_noise: given.is_none().into(),
            may_be_rough: (options.fidelity == Fidelity::Auto && Questions::of(options).noise).into(),
            ..given.map_or(settings, |noise| noise.put_into(settings))
        };
        Self {
            settings,
            channels: overview.size.channels,
            kind: Kind::Plain,
            is_volume: false,
            has_padding: overview.has_padding,
            noise: given.unwrap_or(Noise::of(&settings)),
            white,
            full_scale: overview.encoding.full_scale,
        }
    }
}

/// Whether an image under this PSF is wholly points on a background.
pub fn is_field(image: &Image, psf: &Psf) -> bool {
    let options = &Options::default();
    let summary = Summary::of_part(image, [0, 0], image.size(), psf, options);
    Field::find(summary.relief, &summary.overview(), psf, options).is_some_and(Field::is_whole)
}

/// It keeps its last survey's plan, for the next image of that size.
pub struct Analyst {
    context: Context,
    options: Options,
    survey: Option<Survey>,
}

impl Analyst {
    pub fn new(context: &Context, options: &Options) -> Self {
        Self { context: context.clone(), options: options.clone(), survey: None }
    }

    pub fn peak_memory(&self) -> u64 {
        self.survey.as_ref().map_or(0, |survey| survey.plan.cost().peak_memory)
    }

    /// Plans the survey that the options need, if any.
    pub async fn prepare(&mut self, size: Size) -> Result<()> {
        let questions = Questions::of(&self.options);
        if questions.need_probe() {
            self.survey_for(&Patches::of(size), questions).await?;
        }
        Ok(())
    }

    async fn survey_for(&mut self, patches: &Patches, questions: Questions) -> Result<&mut Survey> {
        let survey = match self.survey.take().filter(|survey| survey.is_for(patches, questions)) {
            Some(survey) => survey,
            None => Survey::new(&self.context, patches.clone(), questions).await?,
        };
        Ok(self.survey.insert(survey))
    }

    /// It goes plane by plane, where a digest would hold patches of them all at once.
    pub async fn of_image(&mut self, problem: Problem<'_>) -> Result<Statistics> {
        let mut groups = Vec::new();
        for (planes, psf) in problem.split(problem.planes()) {
            let summary = Summary::of_part(&planes, [0, 0], planes.size(), &psf, &self.options);
            groups.extend(self.of_summary(&summary, &psf).await?);
        }
        Ok(Statistics { groups })
    }

    pub async fn of_digest(&mut self, digest: &Digest, psf: &Psf) -> Result<Statistics> {
        let mut groups = Vec::new();
        for (summary, psf) in digest.summaries.iter().zip(psf.for_each_channel()) {
            match summary.background {
                Some(background) => groups.push(self.of_volume(summary.overview(), background, &psf).await?),
                None => groups.extend(self.of_summary(summary, &psf).await?),
            }
        }
        Ok(Statistics { groups })
    }

    async fn of_volume(
        &mut self,
        mut overview: Overview,
        background: Background,
        psf: &Psf,
    ) -> Result<Group> {
        // A stack of 8 bits is an instrument's, and no camera's photo.
        overview.encoding.processed = overview.encoding.compressed;
        let options = self.options.for_volumes()?;
        let group = Group::expected(&overview, [1.0; 3], psf, &options);
        let Settings { zero, range, .. } = group.settings;
        let sky = background.level().map_or(0.0, |level| (level - zero) / range);
        let settings = Settings { sky, slice_weight: psf.slice_weight(), ..group.settings };
        self.survey(&overview, Group { settings, is_volume: true, ..group }, psf, &options).await
    }

    async fn of_summary(&mut self, summary: &Summary, psf: &Psf) -> Result<Vec<Group>> {
        psf.ensure_flat()?;
        let mut overview = summary.overview();
        overview.ensure_fits(psf)?;
        let field = Field::find(summary.relief, &overview, psf, &self.options);
        if field.is_none() {
            overview.recognise_photo(&self.options);
        }
        let colours = if field.is_some() { Colours::EVEN } else { Colours::of(&overview, &self.options) };
        let mut groups = Vec::new();
        match colours {
            Colours::Together { shares } => groups.push(self.measure(&overview, shares, field, psf).await?),
            Colours::Apart => {
                for channel in 0..3 {
                    groups.push(self.measure(&overview.channel(channel), [1.0; 3], None, psf).await?);
                }
            }
        }
        Ok(groups)
    }

    async fn measure(
        &mut self,
        overview: &Overview,
        shares: [f32; 3],
        field: Option<Field>,
        psf: &Psf,
    ) -> Result<Group> {
        let kind = field.map_or(Kind::Plain, |field| field.kind(&self.options));
        let method = recording::algorithm(&self.options, kind).method;
        let options = &Options { method, ..self.options.clone() };
        let mut group = Group { kind, ..Group::expected(overview, shares, psf, options) };
        if let Some(field) = field {
            group.settings = field.put_into(group.settings);
        }
        self.survey(overview, group, psf, options).await
    }

    /// Puts what can be measured in place of what was expected.
    async fn survey(
        &mut self,
        overview: &Overview,
        mut group: Group,
        psf: &Psf,
        options: &Options,
    ) -> Result<Group> {
        let questions = Questions { has_holes: overview.has_holes(), ..Questions::of(options) };
        let has_question = questions.noise || group.settings.seeks_curve > 0.0;
        if has_question && !overview.is_of_one_colour() {
            let survey = self.survey_for(&overview.patches, questions).await?;
            group.settings = survey.run(&overview.mosaic, psf, group.settings).await?;
        }
        if group.noise.source != NoiseSource::Given {
            let black = options.black.or(overview.black()).unwrap_or(0.0);
            let stated =
                Noise::stated(&overview.encoding, black).filter(|noise| noise.agrees_with(&group.settings));
            group.noise = stated.unwrap_or(Noise::of(&group.settings));
            group.settings = stated.map_or(group.settings, |noise| noise.put_into(group.settings));
        }
        Ok(group)
    }
}
