//! `kizuna setup`: wiring Kizuna into the hosts on this machine, and checking that wiring.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{Host, Wiring, edit::Edit};
use crate::{agent::home::Home, files, os};

const BOM: &str = "\u{feff}";

/// One file as it is, and as it would be. An empty text stands for no file.
pub struct Rewrite {
    pub file: PathBuf,
    before: String,
    after: String,
    has_bom: bool,
    /// What our server's entry runs as the file is, if it has one.
    program: Option<String>,
}

impl Rewrite {
    fn of(file: &Path) -> Result<Rewrite> {
        let text = match std::fs::read(file) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => String::new(),
            bytes => String::from_utf8(bytes?).ok().context("it is not UTF-8 text")?,
        };
        let before = text.trim_start_matches(BOM).to_owned();
        let has_bom = before.len() < text.len();
        Ok(Rewrite { file: file.to_owned(), after: before.clone(), has_bom, before, program: None })
    }

    pub fn action(&self) -> &'static str {
        match (self.before.is_empty(), self.after.is_empty()) {
            _ if self.before == self.after => "unchanged",
            (true, _) => "created",
            (_, true) => "deleted",
            _ => "changed",
        }
    }

    pub fn write(&self) -> Result<()> {
        if self.before == self.after {
            return Ok(());
        }
        // A link into someone's dotfiles stays a link, and the file keeps its permissions.
        let link = self.file.read_link().map(|target| files::folder_of(&self.file).join(target));
        let is_link = link.is_ok();
        let real = self.file.canonicalize().or(link).unwrap_or_else(|_| self.file.clone());
        let text = match &*self.after {
            "" if !is_link => {
                return std::fs::remove_file(&real).with_context(|| format!("cannot remove {}", real.display()));
            }
            "" if real.extension().is_some_and(|ending| ending == "json" || ending == "jsonc") => "{}\n",
            text => text,
        };
        files::replace(
            &real,
            [if self.has_bom { BOM } else { "" }, text].concat().as_bytes(),
            os::mode_of(&real).unwrap_or(0o600),
        )
    }
}

impl Host {
    pub fn title(&self) -> &'static str {
        self.title
    }

    pub fn steps(&self) -> &'static [&'static str] {
        self.steps
    }

    pub fn is_installed(&self) -> bool {
        (self.folder)().is_ok_and(|folder| folder.is_dir()) || which::which(self.program).is_ok()
    }

    fn wired(&'static self) -> Result<Vec<Edit>> {
        let text = |path: PathBuf| {
            path.into_os_string().into_string().map_err(|path| anyhow::anyhow!("{path:?} is not UTF-8"))
        };
        let home = os::variable("KIZUNA_HOME").map(|_| text(Home::locate()?.0)).transpose()?;
        (self.edits)(&Wiring { host: self, folder: (self.folder)()?, program: text(os::own_path()?)?, home })
    }

    /// Works out every change before any is written, so that a file that cannot be read stops them all.
    pub fn plan(&'static self, remove: bool) -> Result<Vec<Rewrite>> {
        let mut rewrites: Vec<Rewrite> = Vec::new();
        for Edit { file, change } in self.wired()? {
            let mut apply = || {
                if rewrites.last().is_none_or(|last| last.file != file) {
                    rewrites.push(Rewrite::of(&file)?);
                }
                let rewrite = rewrites.last_mut().expect("just pushed");
                rewrite.after =
                    if remove { change.removed_from(&rewrite.after)? } else { change.added_to(&rewrite.after)? };
                rewrite.program = rewrite.program.take().or(change.server_program(&rewrite.before)?);
                anyhow::Ok(())
            };
            apply().with_context(|| format!("{} was left as it is", file.display()))?;
        }
        Ok(rewrites)
    }

    /// How the host is wired. Only an entry that cannot work is a failure.
    pub fn check(&'static self) -> Result<String> {
        let (fix, rewrites) = (format!("`kizuna setup {}`", self.key), self.plan(false)?);
        let Some(program) = rewrites.iter().find_map(|rewrite| rewrite.program.as_ref()) else {
            return Ok(format!("not set up; {fix} does that"));
        };
        ensure!(which::which(program).is_ok(), "its entry runs {program}, which is not there. Run {fix}");
        Ok(if rewrites.iter().all(|rewrite| rewrite.before == rewrite.after) {
            "set up".to_owned()
        } else {
            format!("runs {program}, but not as {fix} would have it, so mail may not wake it")
        })
    }
}
