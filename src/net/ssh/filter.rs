//! Which requests of the agent protocol are passed on. Pure.
//!
//! A key signs whatever it is given, so only two kinds of message are let through: git's own
//! signatures, and a login to a session that an allowed host has proved to be its own.

use base64::Engine;
use sha2::{Digest, Sha256};

use super::wire::{self, Reader};

const FAILURE: u8 = 5;
const SUCCESS: u8 = 6;
const LIST: u8 = 11;
const LISTED: u8 = 12;
const SIGN: u8 = 13;
const SIGNED: u8 = 14;
const EXTENSION: u8 = 27;
const LOGIN_REQUEST: u8 = 50;

/// For one connection to the agent.
pub struct Filter<'a> {
    host_keys: &'a [Vec<u8>],
    /// The fingerprint of the one key that may be used, if there is one.
    only: Option<&'a str>,
    session: Session,
}

enum Session {
    Unbound,
    Bound {
        id: Vec<u8>,
        host_key: Vec<u8>,
    },
    /// With the reason why no login may follow.
    Barred(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    List,
    Bind,
    Sign,
    RefuseToSign(&'static str),
    Refuse,
}

pub fn fingerprint(key: &[u8]) -> String {
    format!(
        "SHA256:{}",
        base64::engine::general_purpose::STANDARD_NO_PAD.encode(Sha256::digest(key))
    )
}

impl Step {
    pub fn asks_the_agent(self) -> bool {
        matches!(self, Self::List | Self::Bind | Self::Sign)
    }

    pub fn is_signature(self, answer: &[u8]) -> bool {
        self == Self::Sign && answer.first() == Some(&SIGNED)
    }
}

impl<'a> Filter<'a> {
    pub fn new(host_keys: &'a [Vec<u8>], only: Option<&'a str>) -> Self {
        Self { host_keys, only, session: Session::Unbound }
    }

    pub fn judge(&mut self, request: &[u8]) -> Step {
        let mut request = Reader(request);
        match request.byte() {
            Some(LIST) => Step::List,
            Some(SIGN) => self.judge_signing(request).unwrap_or(Step::RefuseToSign(
                "it was asked for something that is neither a login nor git's signature",
            )),
            Some(EXTENSION) if request.string() == Some(b"session-bind@openssh.com") => {
                self.session =
                    self.bind(request).unwrap_or(Session::Barred("the host's proof is not valid"));
                if matches!(self.session, Session::Bound { .. }) {
                    Step::Bind
                } else {
                    Step::Refuse
                }
            }
            _ => Step::Refuse,
        }
    }

    /// What the client is told, given the agent's `answer` if it was asked.
    pub fn reply(&self, step: Step, answer: Vec<u8>) -> Vec<u8> {
        match step {
            Step::List => self.shorten_list(Reader(&answer)).unwrap_or(vec![FAILURE]),
            // It has been checked here, so an agent that does not know the extension will do.
            Step::Bind => vec![SUCCESS],
            Step::Sign => answer,
            Step::RefuseToSign(_) | Step::Refuse => vec![FAILURE],
        }
    }

    fn may_use(&self, key: &[u8]) -> bool {
        self.only.is_none_or(|only| only == fingerprint(key))
    }

    fn bind(&self, mut request: Reader) -> Option<Session> {
        let (host_key, id, signature) = (request.string()?, request.string()?, request.string()?);
        let is_forwarded = request.byte()? != 0;
        request.end()?;
        if is_forwarded || !matches!(self.session, Session::Unbound) {
            return Some(Session::Barred("the agent was forwarded to another machine"));
        }
        if !self.host_keys.iter().any(|known| known == host_key) {
            return Some(Session::Barred(
                "known_hosts has that host's key for no allowed host; connect once outside sbx, \
                 and allow the host by its name",
            ));
        }
        wire::verify(host_key, id, signature)?;
        Some(Session::Bound { id: id.into(), host_key: host_key.into() })
    }

    fn judge_signing(&self, mut request: Reader) -> Option<Step> {
        let (key, data, _flags) = (request.string()?, request.string()?, request.number()?);
        request.end()?;
        if !self.may_use(key) {
            return Some(Step::RefuseToSign("--ssh-agent names another key"));
        }
        if let Some(signed) = data.strip_prefix(b"SSHSIG") {
            let mut signed = Reader(signed);
            let (namespace, _reserved) = (signed.string()?, signed.string()?);
            let (_algorithm, _hash) = (signed.string()?, signed.string()?);
            return signed.end().filter(|()| namespace == b"git").map(|()| Step::Sign);
        }
        let (session, named_host_key) = read_login(Reader(data), key)?;
        Some(match &self.session {
            Session::Bound { id, host_key }
                if id == session && named_host_key.is_none_or(|named| named == host_key) =>
            {
                Step::Sign
            }
            Session::Barred(reason) => Step::RefuseToSign(reason),
            _ => Step::RefuseToSign("the login is not bound to a host, which takes OpenSSH 8.9"),
        })
    }

    fn shorten_list(&self, mut answer: Reader) -> Option<Vec<u8>> {
        answer.byte().filter(|&kind| kind == LISTED)?;
        let mut kept = Vec::new();
        for _ in 0..answer.number()? {
            let (key, comment) = (answer.string()?, answer.string()?);
            kept.extend(
                self.may_use(key).then(|| [wire::string(key), wire::string(comment)].concat()),
            );
        }
        Some([&[LISTED][..], &(kept.len() as u32).to_be_bytes(), &kept.concat()].concat())
    }
}

/// The session that a login with `key` is for, and the host's key if it names that too.
fn read_login<'a>(mut data: Reader<'a>, key: &[u8]) -> Option<(&'a [u8], Option<&'a [u8]>)> {
    let (session, kind, _user, service) =
        (data.string()?, data.byte()?, data.string()?, data.string()?);
    let (method, is_signed, _algorithm) = (data.string()?, data.byte()?, data.string()?);
    let is_login =
        (kind, service, is_signed, data.string()?) == (LOGIN_REQUEST, b"ssh-connection", 1, key);
    let host_key = match method {
        b"publickey" => None,
        b"publickey-hostbound-v00@openssh.com" => Some(data.string()?),
        _ => return None,
    };
    data.end().filter(|()| is_login).map(|()| (session, host_key))
}

#[cfg(test)]
mod tests {
    use ring::signature::{Ed25519KeyPair, KeyPair};

    use super::*;

    fn strings(parts: &[&[u8]]) -> Vec<u8> {
        parts.iter().flat_map(|part| wire::string(part)).collect()
    }

    fn host(seed: u8) -> (Ed25519KeyPair, Vec<u8>) {
        let pair = Ed25519KeyPair::from_seed_unchecked(&[seed; 32]).unwrap();
        let key = strings(&[b"ssh-ed25519", pair.public_key().as_ref()]);
        (pair, key)
    }

    fn bind(key: &[u8], signer: &Ed25519KeyPair, is_forwarded: u8) -> Vec<u8> {
        let signature = strings(&[b"ssh-ed25519", signer.sign(b"session").as_ref()]);
        let fields = strings(&[b"session-bind@openssh.com", key, b"session", &signature]);
        [&[EXTENSION][..], &fields, &[is_forwarded]].concat()
    }

    fn login(session: &[u8]) -> Vec<u8> {
        let middle = strings(&[b"git", b"ssh-connection", b"publickey"]);
        let data =
            [wire::string(session), vec![LOGIN_REQUEST], middle, vec![1], strings(&[b"a", b"key"])];
        [vec![SIGN], strings(&[b"key", &data.concat()]), vec![0; 4]].concat()
    }

    #[test]
    fn a_login_is_signed_only_for_the_session_that_a_known_host_has_signed() {
        let ((known, key), (other, other_key)) = (host(1), host(2));
        let host_keys = [key.clone()];
        let signs = |binds: &[Vec<u8>], session: &[u8], only| {
            let mut filter = Filter::new(&host_keys, only);
            binds.iter().for_each(|bind| _ = filter.judge(bind));
            filter.judge(&login(session)) == Step::Sign
        };
        let good = [bind(&key, &known, 0)];
        assert!(signs(&good, b"session", None));
        assert!(!signs(&good, b"another session", None));
        assert!(!signs(&good, b"session", Some("SHA256:other")));
        assert!(!signs(&[], b"session", None));
        assert!(!signs(&[bind(&key, &other, 0)], b"session", None));
        assert!(!signs(&[bind(&other_key, &other, 0)], b"session", None));
        assert!(!signs(&[bind(&key, &known, 1), bind(&key, &known, 0)], b"session", None));
    }
}
