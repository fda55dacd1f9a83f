//! What `restore` tells of each page.

use std::path::Path;
use std::time::Instant;

use serde::Serialize;
use unsmear::{Context, Estimate, Finding, Method, Report, Size};

use crate::cli::batch::Job;

/// A line of `--json`.
#[derive(Serialize)]
pub struct Record {
    pub input: String,
    pub output: String,
    pub page: usize,
    #[serde(flatten)]
    pub size: Size,
    #[serde(flatten)]
    pub volume: Option<Place>,
    /// Where the PSF came from, and then each repair.
    pub psf: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimate: Option<Estimate>,
    /// None if the page was left as it is.
    #[serde(flatten)]
    pub report: Option<Report>,
    /// What writing the file clipped, rescaled or left out.
    pub file_notes: Vec<String>,
    pub adapter: String,
    pub seconds: f32,
}

/// Which volume of a z-stack's file it is.
#[derive(Serialize)]
pub struct Place {
    pub slices: u32,
    pub channel: u32,
    pub time: u32,
}

impl Record {
    /// For a page that was left as it is.
    pub fn new(job: &Job, page: usize, size: Size, context: &Context, start: Instant) -> Self {
        Self {
            input: job.input.to_string_lossy().into_owned(),
            output: job.output.to_string_lossy().into_owned(),
            page,
            size,
            volume: None,
            psf: Vec::new(),
            estimate: None,
            report: None,
            file_notes: Vec::new(),
            adapter: context.name(),
            seconds: start.elapsed().as_secs_f32(),
        }
    }
}

/// Results get shared, so their logs leave out folders, which may tell who made them.
pub fn logged_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The end of the sentence on an estimate: what to try if it is in doubt.
pub fn next_step(found: &Estimate) -> &'static str {
    const TIMID: f32 = 0.7;
    match (found.finding, &found.psf) {
        (Finding::Sharp, None) => {
            ", so it is left as it is; if it looks blurred, try --psf defocus or --psf blind"
        }
        (_, None) => {
            ", so it is left as it is; try --psf blind, --psf defocus, or --psf streak:X,Y on a lamp's trail"
        }
        (Finding::Streak, Some(psf)) if psf.trust() < TIMID => "; --psf streak undoes all of it",
        (_, Some(psf)) if psf.trust() < TIMID => "; --psf blind undoes all of it",
        _ => "",
    }
}

/// What was done that nobody asked for.
pub fn remarks(report: &Report, asked: Method) -> Vec<String> {
    let Report { method, unseen, hot_pixels, .. } = *report;
    let [way, plain] = if method == asked {
        [format!("{method}'s form for them"), "the plain one".into()]
    } else {
        [method.to_string(), asked.to_string()]
    };
    let field = match report.points_share {
        None => format!("it shows points on a background, so {way} restores it"),
        Some(share) => {
            format!("it is partly points on a background, so {way} gives {:.0}% of the result", 100.0 * share)
        }
    };
    let field = format!("{field}; --single-layer keeps {plain}");
    let remarks = [
        (report.points_apart, field),
        (unseen > 0, format!("{unseen} missing, ignored or transparent samples were left as they are")),
        (hot_pixels > 0, format!("{hot_pixels} hot pixels or cosmic rays were left as they are")),
    ];
    remarks.into_iter().filter_map(|(applies, text)| applies.then_some(text)).collect()
}
