//! Dates in ISO's form, from those of the server's other styles. sbx cannot have the server do this,
//! since `DateStyle` also decides what a date becomes when it is stored as text.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;

const MONTHS: [&str; 12] =
    ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

/// What a date's own text does not tell.
#[derive(Clone, Debug, Default)]
pub struct DateStyle {
    pub is_day_first: bool,
    /// The session's `TimeZone`.
    pub zone: String,
}

impl DateStyle {
    /// As the server writes it under `ISO`. `None` if it is that already, or cannot be read.
    pub fn to_iso(&self, text: &str) -> Option<String> {
        let (text, era) = text.strip_suffix(" BC").map_or((text, ""), |text| (text, " BC"));
        let words: Vec<_> = text.split(' ').collect();
        let (date, rest) = match words[..] {
            // The style `Postgres`, as in `Thu 29 Feb 01:02:03 2024 CET`.
            [_, first, second, time, year, ref zone @ ..] => {
                let (day, month) =
                    if self.is_day_first { (first, second) } else { (second, first) };
                let month = MONTHS.iter().position(|name| *name == month)? + 1;
                (format!("{year}-{month:02}-{day}"), [&[time], zone].concat())
            }
            [date, ref rest @ ..] => (self.date(date)?, rest.to_vec()),
            [] => return None,
        };
        match rest[..] {
            [] => Some(format!("{date}{era}")),
            [time] => Some(format!("{date} {time}{era}")),
            [time, zone] => Some(format!("{date} {time}{}{era}", self.offset(&date, time, zone)?)),
            _ => None,
        }
    }

    /// From `29.02.2024`, `02/29/2024` or `02-29-2024`.
    fn date(&self, text: &str) -> Option<String> {
        let [first, second, year] = text.split(['.', '/', '-']).collect::<Vec<_>>()[..] else {
            return None;
        };
        let is_day_first = self.is_day_first || text.contains('.');
        let (day, month) = if is_day_first { (first, second) } else { (second, first) };
        (first.len() == 2).then(|| format!("{year}-{month}-{day}"))
    }

    /// The abbreviation tells the two hours apart that share a name when the clocks go back.
    fn offset(&self, date: &str, time: &str, abbreviation: &str) -> Option<String> {
        match abbreviation.as_bytes() {
            b"UTC" | b"GMT" if self.zone.ends_with(abbreviation) => return Some("+00".into()),
            [b'+' | b'-', _, _] | [b'+' | b'-', _, _, b':', ..] => {
                return Some(abbreviation.into());
            }
            _ => {}
        }
        let zone = TimeZone::get(&self.zone).or_else(|_| TimeZone::posix(&self.zone)).ok()?;
        // jiff's times end in 9999. That far ahead, a zone repeats itself every 400 years.
        let (year, day) = date.split_once('-')?;
        let year: u32 = year.parse().ok()?;
        let year = year.min(9200 + year % 400);
        let local: DateTime = format!("{year:04}-{day}T{time}").parse().ok()?;
        let moments = [
            zone.to_ambiguous_timestamp(local).earlier().ok()?,
            zone.to_ambiguous_timestamp(local).later().ok()?,
        ];
        let is_named = |moment: &_| zone.to_offset_info(*moment).abbreviation() == abbreviation;
        let mut offsets = moments.into_iter().filter(is_named).map(|it| zone.to_offset(it));
        let offset = offsets.next()?;
        offsets.all(|other| other == offset).then(|| offset.to_string())
    }
}
