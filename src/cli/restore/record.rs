//! What `restore` tells of each page.

use std::path::Path;

use serde::Serialize;
use unsmear::{Estimate, Method, Report, Size};

/// A line of `--json`.
#[derive(Serialize)]
pub struct Record {
    pub input: String,
    pub output: String,
    pub page: usize,
    #[serde(flatten)]
    pub size: Size,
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

/// Results get shared, so their logs leave out folders, which may tell who made them.
pub fn logged_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// What was done that nobody asked for.
pub fn remarks(report: &Report, asked: Method) -> Vec<String> {
    let Report { method, unseen, hot_pixels, .. } = *report;
    let field =
        format!("it shows points on a background, so {method} restores it; --single-layer keeps {asked}");
    let remarks = [
        (method != asked, field),
        (unseen > 0, format!("{unseen} missing, ignored or transparent samples were left as they are")),
        (hot_pixels > 0, format!("{hot_pixels} hot pixels or cosmic rays were left as they are")),
    ];
    remarks.into_iter().filter_map(|(applies, text)| applies.then_some(text)).collect()
}
