//! `kizuna console`: a one-time link into the hub's console.

use anyhow::{Context, Result};
use clap::Args;
use serde_json::json;
use url::Url;

use super::admin;
use crate::{
    agent::home::Home, cli::render::print_either, files, hub::config::DataArgs, os, protocol::console::LinkOut,
};

#[derive(Args)]
pub struct Console {
    /// Only print the link, for a browser on another machine
    #[arg(long)]
    print: bool,
    #[command(flatten)]
    data: DataArgs,
}

impl Console {
    pub async fn run(self, json: bool) -> Result<()> {
        let out: LinkOut = admin(&self.data).await?.post("/api/v1/console-links", &json!({})).await?;
        print_either(json, &out, || out.link.clone())?;
        if !json && !self.print {
            match open_browser(&out.link) {
                Ok(()) => {
                    eprintln!("Opening a browser. If it shows no console, use the link: it works once, for 5 minutes.")
                }
                Err(_) => eprintln!("No browser could be opened here. Use the link: it works once, for 5 minutes."),
            }
        }
        Ok(())
    }
}

/// Through a private file, since any user of this machine can read a browser's command line.
fn open_browser(link: &str) -> Result<()> {
    let (home, link) = (Home::locate()?.0, Url::parse(link)?);
    os::create_private_dir(&home)?;
    let file = home.join("console.html");
    let page = format!("<!doctype html><title>Kizuna</title><meta http-equiv=\"refresh\" content=\"0; url={link}\">");
    files::replace(&file, page.as_bytes(), 0o600)?;
    Ok(webbrowser::open(file.to_str().context("the home's path is not UTF-8")?)?)
}
