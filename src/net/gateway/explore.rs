//! Learns which hosts an index's downloads come from, by requests of sbx's own.
//!
//! The requests are fixed. A command only sets the moment: nothing that it sends, and no answer that
//! it gets, has a say. Each host that is learned is then judged like any other, by `decide`.

use std::future::poll_fn;
use std::pin::Pin;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use hyper::body::{Body, Incoming};
use hyper::{Request, Response, StatusCode, header};
use hyper_util::rt::TokioIo;
use serde_json::Value;

use super::dial::Hop;
use super::server::Server;
use super::shared::Shared;
use crate::net::decide::{Decision, filter};
use crate::net::http::{self, Target};
use crate::net::{downloads, registry_login};
use crate::policy::{Group, Host, Nearness, Registry, RegistryKind, Url};
use crate::registries::records;

/// For one index. pip gives a connection up after 15 seconds.
const PATIENCE: Duration = Duration::from_secs(12);
const MOST_REDIRECTS: usize = 5;
const LARGEST_PAGE: usize = 4 << 20;

/// Well-known packages that a mirror is likely to have.
const NPM_PACKAGE: &str = "ms";
const PYTHON_PACKAGE: &str = "pip";
const CRATE: [(&str, &str); 4] = [
    ("{crate}", "itoa"),
    ("{version}", "1.0.0"),
    ("{prefix}", "it/oa"),
    ("{lowerprefix}", "it/oa"),
];
const GO_MODULE: &str = "golang.org/x/text/@v/v0.14.0.zip";
/// A proxy may send only large modules to another host. The file is not read.
const LARGE_GO_MODULE: &str = "github.com/klauspost/compress/@v/v1.17.0.zip";
const MAVEN_ARTIFACT: &str = "junit/junit/4.13.2/junit-4.13.2.jar";

/// Explores the index at `host`, or all of them if no rule knows that host.
pub async fn before_deciding(shared: &Shared, host: &Host, port: u16) {
    let next = || {
        let network = shared.dialer.network();
        let mut unexplored = network.registries().filter(|it| it.unexplored.is_some());
        let is_unlisted = || filter(&network, host, Some(port)) == Decision::Unlisted;
        unexplored.find(|it| it.is_at(host, port) || is_unlisted()).cloned()
    };
    if next().is_none() {
        return;
    }
    let _turn = shared.exploring.lock().await;
    while let Some(index) = next() {
        let mut explorer = Explorer { shared, index: &index, learned: Vec::new(), files: None };
        let result = tokio::time::timeout(PATIENCE, explorer.run()).await;
        match (result.unwrap_or_else(|_| Err(anyhow!("it took too long"))), &index.unexplored) {
            (Ok(()), Some(record)) => {
                records::remember(record, &explorer.learned, explorer.files.as_deref());
            }
            // The next run asks again. This one may lack the host that the index would have named.
            (Err(error), _)
                if filter(&shared.dialer.network(), host, Some(port)) == Decision::Unlisted =>
            {
                let index = index.url.rule();
                let line = format!("cannot learn from {index} where its files are: {error:#}");
                shared.dialer.rules.traffic().note_problem(host, line);
            }
            _ => {}
        }
        shared.dialer.rules.change_registries(|all| {
            for registry in
                all.iter_mut().filter(|it| it.url == index.url && it.group == index.group)
            {
                registry.unexplored = None;
            }
        });
    }
}

struct Explorer<'a> {
    shared: &'a Shared,
    index: &'a Registry,
    learned: Vec<Registry>,
    files: Option<String>,
}

impl Explorer<'_> {
    async fn run(&mut self) -> Result<()> {
        let file = match self.index.group {
            Group::Npm => self.npm_tarball().await?,
            Group::Pypi => self.python_file().await?,
            Group::Cargo => self.crate_file().await?,
            Group::Go if self.index.is_default => Some(self.below_index(LARGE_GO_MODULE)),
            Group::Go => Some(self.below_index(GO_MODULE)),
            Group::Maven => Some(self.below_index(MAVEN_ARTIFACT)),
            Group::Registries => None,
        };
        if let Some(file) = file {
            self.get(file).await?;
        }
        Ok(())
    }

    async fn npm_tarball(&mut self) -> Result<Option<Url>> {
        let mut package = self.json(NPM_PACKAGE).await?;
        if package.is_null() {
            // The registry has only its own packages.
            let found = self.json("-/v1/search?text=%40&size=1").await?;
            let Some(name) = found["objects"][0]["package"]["name"].as_str() else {
                return Ok(None);
            };
            package = self.json(&name.replace('/', "%2f")).await?;
        }
        let version = package["versions"].as_object().and_then(|all| all.values().next_back());
        Ok(version.and_then(|it| it["dist"]["tarball"].as_str()).and_then(Url::parse))
    }

    async fn python_file(&mut self) -> Result<Option<Url>> {
        let file = self.first_link(self.below_index(&format!("{PYTHON_PACKAGE}/"))).await?;
        if let Some(file) = &file {
            self.learn_folder(file);
            if self.files.is_some() || self.index.login.is_none() {
                return Ok(Some(file.clone()));
            }
        }
        // The index has only its own packages, or keeps only those on its own host.
        let Some(package) = self.first_link(self.below_index("")).await? else { return Ok(file) };
        let own = self.first_link(package).await?;
        if let Some(own) = &own {
            self.learn_folder(own);
        }
        Ok(file.or(own))
    }

    /// Lets the login go to the folder of the index's files.
    fn learn_folder(&mut self, address: &Url) {
        self.files = downloads::folder_of_files(self.index, address);
        self.shared.dialer.rules.change_registries(|all| {
            let is_it =
                |it: &&mut Registry| it.url == self.index.url && it.group == self.index.group;
            for registry in all.iter_mut().filter(is_it) {
                registry.files = self.files.clone();
            }
        });
    }

    async fn crate_file(&mut self) -> Result<Option<Url>> {
        let config = match self.index.kind {
            // The forges serve a repository's files like this.
            RegistryKind::GitIndex => {
                let repository = self.index.url.path.trim_end_matches(".git");
                let path = format!("{repository}/raw/HEAD/config.json");
                self.json_at(Url { path, ..self.index.url.clone() }).await?
            }
            _ => self.json("config.json").await?,
        };
        let Some(mut address) = config["dl"].as_str().map(str::to_owned) else { return Ok(None) };
        if !address.contains('{') {
            address += "/{crate}/{version}/download";
        }
        if let Some(start) = address.split('{').next().and_then(Url::parse) {
            self.learn_folder(&start);
        }
        for (marker, value) in CRATE {
            address = address.replace(marker, value);
        }
        Ok(Url::parse(&address.replace("{sha256-checksum}", "0")))
    }

    fn below_index(&self, rest: &str) -> Url {
        Url { path: format!("{}/{rest}", self.index.url.path), ..self.index.url.clone() }
    }

    /// Null if there is no such page.
    async fn json(&mut self, rest: &str) -> Result<Value> {
        self.json_at(self.below_index(rest)).await
    }

    async fn json_at(&mut self, url: Url) -> Result<Value> {
        let page = self.page(url).await?;
        Ok(page.and_then(|(_, text)| text.parse().ok()).unwrap_or_default())
    }

    async fn first_link(&mut self, url: Url) -> Result<Option<Url>> {
        let Some((url, text)) = self.page(url).await? else { return Ok(None) };
        let link = || {
            let (_, rest) = text.split_once("<a ")?.1.split_once("href=")?;
            let link = rest.trim_start_matches(['"', '\'']).split(['"', '\'', '>']).next()?;
            url.follow(&link.replace("&amp;", "&"))
        };
        Ok(link())
    }

    /// The start of a page, and where it was found.
    async fn page(&mut self, url: Url) -> Result<Option<(Url, String)>> {
        let Some((url, mut body)) = self.get(url).await? else { return Ok(None) };
        let mut bytes = Vec::new();
        while bytes.len() < LARGEST_PAGE
            && let Some(frame) = poll_fn(|context| Pin::new(&mut body).poll_frame(context)).await
        {
            bytes.extend(frame?.into_data().unwrap_or_default());
        }
        Ok(Some((url, String::from_utf8_lossy(&bytes).into())))
    }

    /// Follows redirects, and learns each host on the way. `None` if there is no such file.
    async fn get(&mut self, mut url: Url) -> Result<Option<(Url, Incoming)>> {
        for _ in 0..=MOST_REDIRECTS {
            if !self.learn(&url).await? {
                return Ok(None);
            }
            let (head, body) = self.send(&url).await?.into_parts();
            let location = head.headers.get(header::LOCATION).and_then(|it| it.to_str().ok());
            match (head.status, location) {
                (status, Some(location)) if status.is_redirection() => {
                    url = url.follow(location).context("a redirect leads to no web address")?;
                }
                (status, _) if status.is_success() => return Ok(Some((url, body))),
                (status, _)
                    if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS =>
                {
                    bail!("it answered {status}");
                }
                _ => return Ok(None),
            }
        }
        Ok(None)
    }

    /// Adds the host of `url` to the group. False if the index may not lead there.
    async fn learn(&mut self, url: &Url) -> Result<bool> {
        let dialer = &self.shared.dialer;
        let is_known = |registry: &Registry| registry.is_at(&url.host, url.port);
        if !is_known(self.index) && !self.learned.iter().any(is_known) {
            // A public index cannot send a sandbox into the user's own network.
            let nearness = dialer.nearness_of(&self.index.url.host, self.index.url.port).await;
            if url.host.is_loopback() && nearness != Nearness::Loopback {
                return Ok(false);
            }
            let learned = self.index.with_learned_host(url, nearness);
            dialer.rules.change_registries(|all| all.push(learned.clone()));
            self.learned.push(learned);
        }
        let is_allowed = filter(&dialer.network(), &url.host, Some(url.port)).is_reachable();
        anyhow::ensure!(is_allowed, "a rule of this run refuses {}", url.rule());
        Ok(true)
    }

    async fn send(&self, url: &Url) -> Result<Response<Incoming>> {
        let target = Target { host: url.host.clone(), port: url.port, is_tls: url.is_tls };
        let accept = if self.index.group == Group::Pypi { "text/html" } else { "*/*" };
        let request = Request::get(if url.path.is_empty() { "/" } else { &url.path })
            .header(header::ACCEPT, accept)
            .header(header::USER_AGENT, concat!("sbx/", env!("CARGO_PKG_VERSION")));
        let (mut request, ()) = request.body(())?.into_parts();
        let network = self.shared.dialer.network();
        // Request rules bind sbx too.
        if crate::net::decide::request(&network, &url.host, url.port, "GET", url.without_query())
            .is_err()
        {
            bail!("a request rule refuses it");
        }
        let connected = Server::connect(self.shared, &target).await;
        let (stream, hop) = connected.map_err(|_| anyhow!("cannot reach {target}"))?;
        http::address(&mut request, &target, matches!(hop, Hop::Proxy(_)))
            .map_err(|rejection| anyhow!(rejection.message))?;
        if let Hop::Proxy(Some(login)) = &hop {
            request.headers.insert(header::PROXY_AUTHORIZATION, login.clone());
        }
        if hop.is_confidential(&target) {
            registry_login::add(&network, &target, &mut request);
        }
        let mut builder = hyper::client::conn::http1::Builder::new();
        let handshake = builder.title_case_headers(true).handshake(TokioIo::new(stream));
        let (mut sender, connection) = handshake.await?;
        // It ends once the answer has been read or dropped.
        tokio::spawn(connection);
        Ok(sender.send_request(Request::from_parts(request, String::new())).await?)
    }
}
