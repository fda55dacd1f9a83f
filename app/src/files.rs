//! Choosing and reading files, off the window's thread.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use unsmear::{Error, Result, io};
use unsmear_studio::{Blur, Command, Edit, File, Sender};

use crate::link::{Link, Teller};

/// Asks the user for a path. The calls may block.
pub trait Dialogs: Send + Sync {
    fn open(&self, title: &str) -> Option<PathBuf>;
    fn save(&self, suggested: &Path) -> Option<PathBuf>;
}

pub struct SystemDialogs;

impl Dialogs for SystemDialogs {
    fn open(&self, title: &str) -> Option<PathBuf> {
        rfd::FileDialog::new().set_title(title).pick_file()
    }

    fn save(&self, suggested: &Path) -> Option<PathBuf> {
        let dialog = rfd::FileDialog::new().set_file_name(suggested.file_name()?.to_string_lossy());
        suggested
            .parent()
            .filter(|folder| folder.is_dir())
            .into_iter()
            .fold(dialog, rfd::FileDialog::set_directory)
            .save_file()
    }
}

#[derive(Clone)]
pub struct Files {
    /// A name to save under.
    pub suggested: PathBuf,
    /// Every file that was read, which saving must not replace.
    inputs: Arc<Mutex<Vec<PathBuf>>>,
    dialogs: Arc<dyn Dialogs>,
    is_asking: Arc<AtomicBool>,
    commands: Sender<Command>,
    teller: Teller,
}

impl Files {
    pub fn new(dialogs: Arc<dyn Dialogs>, link: &Link) -> Self {
        let (commands, teller) = (link.commands.clone(), link.teller.clone());
        Self {
            suggested: PathBuf::new(),
            inputs: Arc::default(),
            dialogs,
            is_asking: Arc::default(),
            commands,
            teller,
        }
    }

    /// With no path, it asks for one.
    pub fn open(&self, path: Option<PathBuf>) {
        self.in_background(|files| {
            let path = path.or_else(|| files.ask(|dialogs| dialogs.open("Open a blurred picture")));
            path.map(|path| files.read(path).map(Command::Open))
        });
    }

    pub fn open_psf(&self) {
        self.in_background(|files| {
            let file = files.read(files.ask(|dialogs| dialogs.open("Open the picture of a point of light"))?);
            Some(file.map(|file| {
                let blur = Blur::File { file: Some(file) };
                files.teller.choose(blur.clone());
                Edit::Blur { blur }.into()
            }))
        });
    }

    pub fn open_mask(&self) {
        self.in_background(|files| {
            let file = files
                .read(files.ask(|dialogs| dialogs.open("Open a picture that is white where to restore"))?);
            Some(file.map(|file| Edit::Mask { file: Some(file) }.into()))
        });
    }

    pub fn save(&self) {
        self.in_background(|files| {
            let name = files.ask(|dialogs| dialogs.save(&files.suggested))?;
            let inputs = files.inputs.lock().unwrap_or_else(PoisonError::into_inner);
            Some(match name.canonicalize().is_ok_and(|place| inputs.contains(&place)) {
                true => {
                    Err(Error::Input(format!("saving {name:?} would replace an input; choose another name")))
                }
                false => Ok(Command::Save { name }),
            })
        });
    }

    /// One dialog is open at a time, so that a double click asks once.
    fn ask(&self, dialog: impl FnOnce(&dyn Dialogs) -> Option<PathBuf>) -> Option<PathBuf> {
        if self.is_asking.swap(true, Ordering::Relaxed) {
            return None;
        }
        let answer = dialog(&*self.dialogs);
        self.is_asking.store(false, Ordering::Relaxed);
        answer
    }

    fn read(&self, name: PathBuf) -> Result<File> {
        self.inputs.lock().unwrap_or_else(PoisonError::into_inner).extend(name.canonicalize());
        Ok(File { bytes: io::read(&name)?, name })
    }

    /// The task gives nothing if the user cancels.
    fn in_background(&self, task: impl FnOnce(&Self) -> Option<Result<Command>> + Send + 'static) {
        let files = self.clone();
        std::thread::spawn(move || match task(&files) {
            Some(Ok(command)) => drop(files.commands.unbounded_send(command)),
            Some(Err(error)) => files.teller.tell(error.into()),
            None => {}
        });
    }
}
