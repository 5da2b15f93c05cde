//! The variables and files that lead programs in the sandbox to the proxy. Pure.

use std::ffi::OsString;
use std::path::PathBuf;

use super::Openings;

pub type Lookup<'a> = &'a dyn Fn(&str) -> Option<OsString>;

const NODE_PRELOAD: &str = "/run/sbx/node-fetch.cjs";
pub const SSH_CONFIG: &str = "/run/sbx/ssh/config";
const LOOPBACK: &str = "localhost,127.0.0.1,::1";
const PROXY_VARIABLES: [&str; 6] =
    ["HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"];
/// Each would outrank the general ones, so it is replaced where it is set.
const TOOL_PROXY_VARIABLES: [&str; 8] = [
    "CARGO_HTTP_PROXY",
    "NPM_CONFIG_HTTPS_PROXY",
    "NPM_CONFIG_PROXY",
    "npm_config_https_proxy",
    "npm_config_proxy",
    "PIP_PROXY",
    "YARN_HTTPS_PROXY",
    "YARN_HTTP_PROXY",
];
/// Each names a file of authorities.
pub const CA_VARIABLES: [&str; 15] = [
    "AWS_CA_BUNDLE",
    "CARGO_HTTP_CAINFO",
    "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE",
    "CURL_CA_BUNDLE",
    "DENO_CERT",
    "GIT_SSL_CAINFO",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "HTTPLIB2_CA_CERTS",
    "NIX_SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "NPM_CONFIG_CAFILE",
    "npm_config_cafile",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_FILE",
];

impl Openings {
    /// The variables to set inside, on top of those that `inside` says the command has so far.
    pub fn environment(&self, inside: Lookup) -> Vec<(OsString, OsString)> {
        let mut all = Vec::new();
        let mut set = |name: &str, value: OsString| all.push((name.into(), value));
        let is_set = |name: &&str| inside(name).is_some();
        if let Some(socket) = &self.agent {
            set("SSH_AUTH_SOCK", socket.into());
        }
        // An inherited proxy is out of reach, and must not capture the connected ports.
        let has_ports = self.publishes || !self.connect.is_empty();
        if self.proxy.is_some() || (has_ports && PROXY_VARIABLES.iter().any(is_set)) {
            for name in ["NO_PROXY", "no_proxy"] {
                set(name, if self.proxies_loopback { "" } else { LOOPBACK }.into());
            }
        }
        let Some(port) = self.proxy else { return all };
        let tools = TOOL_PROXY_VARIABLES.into_iter().filter(is_set);
        for name in PROXY_VARIABLES.into_iter().chain(tools) {
            set(name, format!("http://127.0.0.1:{port}").into());
        }
        set("NODE_USE_ENV_PROXY", "1".into());
        for (name, options) in [
            ("NODE_OPTIONS", format!("--require {NODE_PRELOAD}")),
            ("JAVA_TOOL_OPTIONS", self.java_options(port)),
        ] {
            set(name, with_options(inside(name), &options));
        }
        all
    }

    /// The files that the variables name, by their absolute paths in the sandbox's own `/run/sbx`.
    pub fn files(&self) -> Vec<(PathBuf, Vec<u8>)> {
        let preload = |_| (NODE_PRELOAD.into(), include_bytes!("node-fetch.cjs").into());
        self.proxy.map(preload).into_iter().collect()
    }

    pub fn agent_socket(&self) -> Option<&str> {
        self.agent.as_deref()
    }

    fn java_options(&self, port: u16) -> String {
        let proxy = |scheme| format!("-D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={port}");
        let no_exceptions = if self.proxies_loopback { " -Dhttp.nonProxyHosts=" } else { "" };
        format!("{} {}{no_exceptions}", proxy("http"), proxy("https"))
    }
}

pub fn with_options(variable: Option<OsString>, options: &str) -> OsString {
    let mut value = variable.unwrap_or_default();
    value.push(if value.is_empty() { "" } else { " " });
    value.push(options);
    value
}

/// The CA files and folders that the user's variables name. They need not exist.
pub fn ca_paths(variable: Lookup) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = CA_VARIABLES
        .into_iter()
        .chain(["GIT_SSL_CAPATH"])
        .filter_map(variable)
        .map(PathBuf::from)
        .collect();
    paths.extend(variable("SSL_CERT_DIR").iter().flat_map(std::env::split_paths));
    paths.retain(|path| path.is_absolute());
    paths.sort();
    paths.dedup();
    paths
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::net::decide::tests::network;

    #[test]
    fn options_are_added_to_and_other_proxies_replaced() {
        let inside = |name: &str| match name {
            "NODE_OPTIONS" => Some("--trace-warnings".into()),
            "PIP_PROXY" => Some("http://proxy.example".into()),
            _ => None,
        };
        let network = network(&["example.com"], &[]);
        let openings = Openings::of(&crate::policy::Policy { network, ..Default::default() })
            .unwrap()
            .unwrap();
        let all = openings.environment(&inside);
        let value = |name: &str| all.iter().find(|(n, _)| n == name).and_then(|(_, v)| v.to_str());
        assert_eq!(
            value("NODE_OPTIONS"),
            Some("--trace-warnings --require /run/sbx/node-fetch.cjs")
        );
        assert_eq!(value("PIP_PROXY"), Some("http://127.0.0.1:61080"));
        assert_eq!(value("CARGO_HTTP_PROXY"), None);
    }

    #[cfg(unix)]
    #[test]
    fn each_absolute_ca_path_is_listed_once() {
        let variable = |name: &str| match name {
            "SSL_CERT_FILE" | "PIP_CERT" => Some("/ca.pem".into()),
            "SSL_CERT_DIR" => Some("/a::relative:/b".into()),
            _ => None,
        };
        assert_eq!(ca_paths(&variable), ["/a", "/b", "/ca.pem"].map(PathBuf::from));
    }
}
