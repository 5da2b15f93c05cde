//! Durations, sizes and ports, as people write them.

use std::time::Duration;

use super::PortMap;

const SECOND: u128 = 1_000_000_000;
/// Far beyond any use, and safe to add to an `Instant`.
const LONGEST: u128 = 100 * 365 * 86_400 * SECOND;
const SIZE_UNITS: [&str; 5] = ["B", "KiB", "MiB", "GiB", "TiB"];

/// `90` (seconds), `1.5s`, `250ms`, `1m30s`, `2 hours`, `30d`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let invalid = || format!("`{text}` is not a duration; write one such as 30, 1.5s or 1h30m");
    let (mut rest, mut total) = (text.trim(), 0u128);
    loop {
        let (number, unit, after) = split_quantity(rest);
        let nanoseconds = match unit.as_str() {
            "" if number == text.trim() => SECOND,
            "ms" => SECOND / 1000,
            "s" | "sec" | "secs" | "second" | "seconds" => SECOND,
            "m" | "min" | "mins" | "minute" | "minutes" => 60 * SECOND,
            "h" | "hr" | "hrs" | "hour" | "hours" => 3600 * SECOND,
            "d" | "day" | "days" => 86_400 * SECOND,
            "w" | "week" | "weeks" => 7 * 86_400 * SECOND,
            _ => return Err(invalid()),
        };
        total = total.saturating_add(scale(number, nanoseconds).ok_or_else(invalid)?);
        rest = after;
        if rest.is_empty() {
            break;
        }
    }
    if total > LONGEST {
        return Err(format!("`{text}` is over the limit of 100 years"));
    }
    Ok(Duration::new((total / SECOND) as u64, (total % SECOND) as u32))
}

/// `4096` (bytes), `512M`, `512 MB`, `1.5GiB`. Every unit is a power of 1024.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let invalid = || format!("`{text}` is not a size; write one such as 512M or 2GiB");
    let (number, unit, "") = split_quantity(text.trim()) else { return Err(invalid()) };
    let power = match unit.as_str() {
        "" | "b" | "bytes" => 0,
        "k" | "kb" | "ki" | "kib" => 1,
        "m" | "mb" | "mi" | "mib" => 2,
        "g" | "gb" | "gi" | "gib" => 3,
        "t" | "tb" | "ti" | "tib" => 4,
        _ => return Err(invalid()),
    };
    let bytes = scale(number, 1 << (10 * power)).ok_or_else(invalid)?;
    i64::try_from(bytes).map(i64::unsigned_abs).map_err(|_| format!("`{text}` is too large"))
}

/// A limit: `none`, or what `parse` reads. Zero means "no limit" to some tools and "nothing" to
/// others, so it is refused.
pub fn parse_limit<T: Default + PartialEq>(
    text: &str,
    parse: fn(&str) -> Result<T, String>,
) -> Result<Option<T>, String> {
    if text.trim().eq_ignore_ascii_case("none") {
        return Ok(None);
    }
    match parse(text)? {
        zero if zero == T::default() => Err("a limit cannot be 0; for no limit write none".into()),
        value => Ok(Some(value)),
    }
}

pub fn parse_timeout(text: &str) -> Result<Option<Duration>, String> {
    parse_limit(text, parse_duration)
}

pub fn parse_memory(text: &str) -> Result<Option<u64>, String> {
    match parse_limit(text, parse_size)? {
        Some(bytes) if bytes < 1 << 20 => Err(format!(
            "no program starts in {} of memory; write a size such as 512M",
            format_size(bytes)
        )),
        limit => Ok(limit),
    }
}

/// `PORT` or `FROM:TO`.
pub fn parse_ports(text: &str) -> Result<PortMap, String> {
    let port = |part: &str| {
        (part.trim().parse().ok().filter(|port| *port != 0))
            .ok_or_else(|| format!("`{text}` is not a port from 1 to 65535, or FROM:TO"))
    };
    let (from, to) = text.split_once(':').unwrap_or((text, text));
    Ok(PortMap { from: port(from)?, to: port(to)? })
}

/// Exact, so that `parse_duration` reads it back: `1h30m`, `1.5s`.
pub fn format_duration(duration: Duration) -> String {
    let seconds = duration.as_secs();
    let larger = [(seconds / 3600, 'h'), (seconds / 60 % 60, 'm')];
    let larger = larger.iter().filter(|(count, _)| *count > 0);
    let mut text: String = larger.map(|(count, unit)| format!("{count}{unit}")).collect();
    let rest = format!("{}.{:09}", seconds % 60, duration.subsec_nanos());
    let rest = rest.trim_end_matches('0').trim_end_matches('.');
    if rest != "0" || text.is_empty() {
        text.extend([rest, "s"]);
    }
    text
}

/// Exact, so that `parse_size` reads it back: `512MiB`, `1000B`.
pub fn format_size(bytes: u64) -> String {
    let power = if bytes == 0 { 0 } else { (bytes.trailing_zeros() as usize / 10).min(4) };
    format!("{}{}", bytes >> (10 * power), SIZE_UNITS[power])
}

/// A name that is safe as one part of a path, and cannot be taken for an option.
pub fn parse_name(text: &str) -> Result<String, String> {
    let is_plain = text.len() <= 64
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    is_plain.then(|| text.into()).ok_or_else(|| {
        "a name is up to 64 letters, digits, `.`, `_` and `-`, and starts with a letter or digit".into()
    })
}

/// The leading number, its unit in lower case, and the rest.
fn split_quantity(text: &str) -> (&str, String, &str) {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let number = &text[..text.len() - rest.len()];
    let rest = rest.trim_start();
    let after = rest.trim_start_matches(|c: char| c.is_ascii_alphabetic());
    (number, rest[..rest.len() - after.len()].to_ascii_lowercase(), after.trim_start())
}

/// The decimal `number` times `unit`, without the rounding of floating point.
fn scale(number: &str, unit: u128) -> Option<u128> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = [whole, fraction].concat().parse().ok()?;
    Some(digits.checked_mul(unit)? / 10u128.checked_pow(fraction.len().try_into().ok()?)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_read_in_every_spelling() {
        for text in ["90", "90s", "1m30s", "1.5m", " 1 min 30 S ", "90000ms", "90.0"] {
            assert_eq!(parse_duration(text), Ok(Duration::from_secs(90)), "{text}");
        }
        for text in ["", "s", "-1", "1m30", "1,5s", "1.2.3", "5x", "1e9", "999999d", "."] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn sizes_read_in_every_spelling() {
        for text in ["512M", "512 MB", "512mib", "0.5G", "536870912", "512Mi"] {
            assert_eq!(parse_size(text), Ok(512 << 20), "{text}");
        }
        for text in ["", "M", "-1", "1G2M", "1,024K", "99999999999T"] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }

    #[test]
    fn what_is_printed_reads_back() {
        for text in ["0s", "10s", "0.25s", "1m30s", "10m", "1h", "25h1.5s"] {
            assert_eq!(format_duration(parse_duration(text).unwrap()), text);
        }
        for text in ["0B", "1000B", "1536KiB", "2GiB", "2048TiB"] {
            assert_eq!(format_size(parse_size(text).unwrap()), text);
        }
    }

    #[test]
    fn a_limit_is_none_or_more_than_zero() {
        assert_eq!(parse_timeout("None"), Ok(None));
        assert!(parse_timeout("0").unwrap_err().contains("write none"));
        assert!(parse_memory("512").unwrap_err().contains("512M"));
    }

    #[test]
    fn ports_are_single_or_paired() {
        assert_eq!(parse_ports("80"), Ok(PortMap { from: 80, to: 80 }));
        assert_eq!(parse_ports("8080:80"), Ok(PortMap { from: 8080, to: 80 }));
        for text in ["0", "65536", "1:2:3", "http", ":80"] {
            assert!(parse_ports(text).is_err(), "{text}");
        }
    }
}
