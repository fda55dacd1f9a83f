//! What OME's XML says of the microscope.

use super::description::regex;
use crate::{Microscope, Optics};

/// The start tags of the elements with this name.
fn elements<'a>(xml: &'a str, name: &str) -> Vec<&'a str> {
    regex(&format!(r"<(?:\w+:)?{name}\s[^>]*>")).find_iter(xml).map(|found| found.as_str()).collect()
}

fn attribute<'a>(element: &'a str, name: &str) -> Option<&'a str> {
    Some(regex(&format!(r#"\s{name}\s*=\s*["']([^"']*)"#)).captures(element)?.get(1)?.as_str())
}

/// An attribute of the first `Pixels`.
pub fn of_pixels<'a>(xml: &'a str, name: &str) -> Option<&'a str> {
    attribute(elements(xml, "Pixels").first()?, name)
}

/// Those of each channel, without the voxel's size. The pinhole is left out: makers state it at
/// a plane whose magnification they do not.
pub fn optics(xml: &str) -> Vec<Optics> {
    let number =
        |element: &str, name: &str| attribute(element, name)?.trim().parse::<f64>().ok().filter(|&n| n > 0.0);
    let settings = elements(xml, "ObjectiveSettings").first().copied().unwrap_or("");
    let objectives = elements(xml, "Objective");
    let named = objectives.iter().find(|objective| attribute(objective, "ID") == attribute(settings, "ID"));
    let objective = named.or(objectives.first().filter(|_| objectives.len() == 1)).copied().unwrap_or("");
    let medium = match attribute(objective, "Immersion") {
        Some("Air") => Some(1.0),
        Some("Water" | "WaterDipping") => Some(1.333),
        Some("Glycerol") => Some(1.47),
        Some("Oil") => Some(1.518),
        _ => None,
    };
    let lens = Optics {
        aperture: number(objective, "LensNA"),
        immersion: number(settings, "RefractiveIndex").or(medium),
        ..Optics::default()
    };
    let of_channel = |channel: &str| {
        let wavelength = |name: &str| {
            let unit = attribute(channel, &format!("{name}Unit")).unwrap_or("nm");
            Some(number(channel, name)? * super::description::nanometres(unit)?)
        };
        let microscope = match attribute(channel, "AcquisitionMode") {
            Some("WideField") => Some(Microscope::Widefield),
            Some("LaserScanningConfocalMicroscopy" | "SpinningDiskConfocal") => Some(Microscope::Confocal),
            _ => None,
        };
        // A transmitted-light channel is not blurred as fluorescence is.
        let is_transmitted = attribute(channel, "IlluminationType") == Some("Transmitted");
        Optics {
            microscope: microscope.filter(|_| !is_transmitted),
            emission: wavelength("EmissionWavelength"),
            excitation: wavelength("ExcitationWavelength"),
            ..lens
        }
    };
    let channels = Vec::from_iter(elements(xml, "Channel").into_iter().map(of_channel));
    if channels.is_empty() { vec![lens] } else { channels }
}
