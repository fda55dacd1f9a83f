//! The wasm half of the JavaScript package and of the page. It only converts values; `lib/` gives
//! the calls their signatures.

#![cfg(target_arch = "wasm32")]

use std::ops::ControlFlow;

use futures_lite::FutureExt;
use js_sys::{Array, Float32Array, Function, Promise};
use serde::{Deserialize, Serialize};
use serde_wasm_bindgen::{Serializer, from_value, preserve};
use unsmear::{
    Context, Encoding, Error, Image, Method, Options, Pipeline, Problem, Progress, Psf, PsfShape, Size,
    Weights,
};
use unsmear_studio::{Command, MethodText, Sender, channel, serve};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::{JsFuture, spawn_local};

#[wasm_bindgen]
pub struct Device(Context);

#[wasm_bindgen]
impl Device {
    pub async fn open(name: Option<String>) -> Result<Self, JsError> {
        Ok(Self(match name {
            Some(name) => Context::named(&name).await?,
            None => Context::new().await?,
        }))
    }

    #[wasm_bindgen(getter)]
    pub fn name(&self) -> String {
        // A browser may keep its GPU's name to itself.
        Some(self.0.name()).filter(|name| !name.is_empty()).unwrap_or("WebGPU".into())
    }

    #[wasm_bindgen(getter, unchecked_return_type = "GPUDevice | undefined")]
    pub fn gpu(&self) -> JsValue {
        let device = self.0.gpu().and_then(|gpu| gpu.device().as_webgpu());
        device.map_or(JsValue::UNDEFINED, |device| device.clone().into())
    }

    /// The samples, any confidence, and the report.
    #[wasm_bindgen(unchecked_return_type = "[Float32Array, Float32Array | undefined, unknown]")]
    #[expect(clippy::too_many_arguments, reason = "JavaScript cannot pass these in one value")]
    pub async fn restore(
        &self,
        image: JsValue,
        psf: JsValue,
        mask: JsValue,
        options: &str,
        weights: Option<Vec<u8>>,
        progress: &Function,
        aborted: Promise,
    ) -> Result<Array, JsError> {
        let (image, mut options) =
            (from_value::<Samples>(image)?.image()?, serde_json::from_str::<Options>(options)?);
        options.weights = weights.as_deref().map(Weights::from_safetensors).transpose()?;
        let psf = match psf.as_string() {
            Some(spec) => spec.parse::<PsfShape>()?.to_psf()?,
            None => from_value::<Taps>(psf)?.psf()?,
        };
        let mask =
            from_value::<Option<Samples>>(mask)?.map(Samples::image).transpose()?.map(|mask| mask.to_mask());
        let problem = Problem::new(&image, &psf).masked(mask.as_ref());
        let restored =
            until(aborted, Pipeline::new(&self.0, &options)?.restore(problem, teller(progress))).await?;
        let array = |image: Image| JsValue::from(Float32Array::from(image.samples()));
        let confidence = restored.confidence.map_or(JsValue::UNDEFINED, array);
        Ok(Array::of3(&array(restored.image), &confidence, &to_js(&restored.report)))
    }

    /// The PSF if there is one, a sentence on it, and the rest.
    #[wasm_bindgen(unchecked_return_type = "[unknown, string, unknown]")]
    pub async fn estimate(
        &self,
        image: JsValue,
        way: &str,
        progress: &Function,
        aborted: Promise,
    ) -> Result<Array, JsError> {
        let image = from_value::<Samples>(image)?.image()?;
        let found =
            until(aborted, unsmear::estimate_with_progress(&self.0, &image, way.parse()?, teller(progress)))
                .await?;
        let taps = found.psf.as_ref().map(Taps::of);
        Ok(Array::of3(&to_js(&taps), &found.to_string().into(), &to_js(&found)))
    }

    pub async fn check(&self) -> JsValue {
        let checks = unsmear::check(&self.0).await;
        to_js(&Vec::from_iter(checks.iter().map(|check| (check.passed, check.to_string()))))
    }

    /// Starts the page's studio, which calls `emit` with each event.
    pub fn studio(&self, emit: Function) -> Studio {
        let (commands, inbox) = channel();
        spawn_local(serve(self.0.clone(), inbox, move |event| {
            drop(emit.call1(&JsValue::NULL, &to_js(&event)))
        }));
        Studio(commands)
    }
}

#[wasm_bindgen]
pub struct Studio(Sender<Command>);

#[wasm_bindgen]
impl Studio {
    pub fn methods() -> JsValue {
        to_js(&Vec::from(Method::ALL.map(MethodText::of)))
    }

    pub fn send(&self, command: JsValue) -> Result<(), JsError> {
        Ok(self.0.unbounded_send(from_value(command)?)?)
    }
}

#[derive(Deserialize)]
struct Samples {
    width: u32,
    height: u32,
    channels: u32,
    #[serde(with = "preserve")]
    data: Float32Array,
    #[serde(default)]
    photo: bool,
}

impl Samples {
    fn image(self) -> unsmear::Result<Image> {
        let Self { width, height, channels, data, photo } = self;
        let size = Size { width, height, channels };
        size.samples()?;
        Ok(Image::new(size, data.to_vec())?.with_encoding(if photo {
            Encoding::PHOTO
        } else {
            Encoding::default()
        }))
    }
}

/// One with a grid needs nothing else.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Taps {
    width: u32,
    height: u32,
    channels: Option<u32>,
    #[serde(with = "preserve")]
    data: Float32Array,
    rough: bool,
    trust: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    grid: Option<Vec<Vec<Self>>>,
}

impl Taps {
    fn of(psf: &Psf) -> Self {
        let rows = psf.cells().chunks(psf.grid_size()[1] as usize);
        Self {
            width: psf.width(),
            height: psf.height(),
            channels: Some(psf.channels()),
            data: psf.taps().into(),
            rough: psf.rough,
            trust: Some(psf.trust()),
            grid: psf.varies().then(|| rows.map(|row| row.iter().map(Self::of).collect()).collect()),
        }
    }

    fn psf(&self) -> unsmear::Result<Psf> {
        let mut psf = match &self.grid {
            Some(rows) => Self::joined(rows)?,
            None => self.planes()?,
        };
        psf.rough = self.rough;
        psf.trusted(self.trust.unwrap_or(1.0))
    }

    fn joined(rows: &[Vec<Self>]) -> unsmear::Result<Psf> {
        let columns = rows.first().map_or(0, Vec::len);
        if rows.iter().any(|row| row.len() != columns) {
            return Err(Error::Input("the grid's rows differ in length; give each as many PSFs".into()));
        }
        let cells = rows.iter().flatten().map(Self::psf).collect::<unsmear::Result<Vec<_>>>()?;
        Psf::from_grid(columns as u32, &cells)
    }

    fn planes(&self) -> unsmear::Result<Psf> {
        let taps = self.data.to_vec();
        let channels = self.channels.unwrap_or(1) as usize;
        if channels == 0 || !taps.len().is_multiple_of(channels) {
            return Err(Error::Input(format!(
                "a PSF of {channels} channels cannot have {} taps",
                taps.len()
            )));
        }
        let len = taps.len() / channels;
        let plane = |channel: usize| Psf::from_taps(self.width, self.height, &taps[channel * len..][..len]);
        Psf::per_channel(&(0..channels).map(plane).collect::<unsmear::Result<Vec<_>>>()?)
    }
}

/// A callback that throws cancels the job.
fn teller(progress: &Function) -> impl Progress {
    |share: f32| match progress.call1(&JsValue::NULL, &share.into()) {
        Ok(_) => ControlFlow::Continue(()),
        Err(_) => ControlFlow::Break(()),
    }
}

/// Drops the job if the promise settles first.
async fn until<T>(aborted: Promise, job: impl Future<Output = unsmear::Result<T>>) -> unsmear::Result<T> {
    let abort = async {
        let _ = JsFuture::from(aborted).await;
        Err(Error::Cancelled)
    };
    abort.or(job).await
}

fn to_js(value: &impl Serialize) -> JsValue {
    value.serialize(&Serializer::new()).expect("our messages are plain data")
}
