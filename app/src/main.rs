//! Opens the window, and shares its GPU with the library.

#![cfg_attr(not(debug_assertions), windows_subsystem = "windows")]

use std::cell::OnceCell;
use std::path::PathBuf;
use std::sync::Arc;

use eframe::egui_wgpu::{WgpuSetup, WgpuSetupCreateNew};
use eframe::{EframeWinitApplication, UserEvent, egui};
use unsmear::{Context, wgpu};
use unsmear_app::{App, SystemDialogs};
use winit::application::ApplicationHandler;
use winit::event::{DeviceEvent, DeviceId, StartCause, WindowEvent};
use winit::event_loop::{ActiveEventLoop, EventLoop};
use winit::window::WindowId;

fn main() -> Result<(), String> {
    let no_screen = |error| format!("cannot open a window ({error}); with no screen, use `unsmear restore`");
    let event_loop = EventLoop::<UserEvent>::with_user_event().build().map_err(no_screen)?;
    let viewport =
        egui::ViewportBuilder::default().with_inner_size([1200.0, 780.0]).with_min_inner_size([640.0, 420.0]);
    let mut options = eframe::NativeOptions { viewport, ..Default::default() };
    options.wgpu_options.wgpu_setup = WgpuSetup::CreateNew(WgpuSetupCreateNew {
        device_descriptor: Arc::new(Context::device_descriptor),
        ..WgpuSetupCreateNew::without_display_handle()
    });

    let (gpu, mut studio) = (OnceCell::new(), None);
    let create = |creation: &eframe::CreationContext<'_>| {
        let state = creation.wgpu_render_state.as_ref().ok_or(unsmear::Error::NoAdapter)?;
        let gpu = gpu
            .get_or_init(|| Context::from_device(&state.adapter, state.device.clone(), state.queue.clone()));
        // A software driver can draw the window, but restores far more slowly than the native kernels.
        let is_software = state.adapter.get_info().device_type == wgpu::DeviceType::Cpu;
        let context = if is_software { Context::cpu() } else { pollster::block_on(gpu.clone().tried()) };
        let mut app = App::new(context, &creation.egui_ctx, Arc::new(SystemDialogs));
        // The app is dropped within an event of the window, when its job may be waiting to submit.
        studio = app.take_thread();
        if let Some(path) = std::env::args_os().nth(1) {
            app.open(PathBuf::from(path));
        }
        Ok(Box::new(app) as Box<dyn eframe::App>)
    };
    let inner = eframe::create_native("unsmear", options, Box::new(create), &event_loop);
    event_loop.run_app(&mut Shell { inner, gpu: &gpu }).map_err(no_screen)?;
    let _ = studio.map(std::thread::JoinHandle::join);
    gpu.get().map(drop).ok_or_else(|| unsmear::Error::NoAdapter.to_string())
}

/// eframe may configure its surface on any event of the window, so jobs must not submit meanwhile.
struct Shell<'a> {
    inner: EframeWinitApplication<'a>,
    gpu: &'a OnceCell<Context>,
}

impl ApplicationHandler<UserEvent> for Shell<'_> {
    fn window_event(&mut self, event_loop: &ActiveEventLoop, id: WindowId, event: WindowEvent) {
        let _held = self.gpu.get().map(Context::hold_submissions);
        self.inner.window_event(event_loop, id, event);
    }

    fn resumed(&mut self, event_loop: &ActiveEventLoop) {
        self.inner.resumed(event_loop);
    }

    fn new_events(&mut self, event_loop: &ActiveEventLoop, cause: StartCause) {
        self.inner.new_events(event_loop, cause);
    }

    fn user_event(&mut self, event_loop: &ActiveEventLoop, event: UserEvent) {
        self.inner.user_event(event_loop, event);
    }

    fn device_event(&mut self, event_loop: &ActiveEventLoop, id: DeviceId, event: DeviceEvent) {
        self.inner.device_event(event_loop, id, event);
    }

    fn about_to_wait(&mut self, event_loop: &ActiveEventLoop) {
        self.inner.about_to_wait(event_loop);
    }

    fn exiting(&mut self, event_loop: &ActiveEventLoop) {
        self.inner.exiting(event_loop);
    }
}
