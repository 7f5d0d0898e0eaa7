//! A bar chart as SVG, for both benchmarks.

use std::fmt::Write;

use serde::Deserialize;

const COLOURS: [&str; 4] = ["#1f6feb", "#d1730b", "#8b949e", "#8250df"];
const PLOT_WIDTH: f64 = 480.0;
const BAR: f64 = 11.0;
/// About the width of a letter.
const LETTER: f64 = 6.6;

/// One label's bars, a value for each series that has one.
#[derive(Deserialize)]
#[allow(missing_docs)]
pub struct Bars {
    pub label: String,
    pub values: Vec<Option<f64>>,
}

/// Rows of horizontal bars.
#[derive(Deserialize)]
#[allow(missing_docs)]
pub struct Chart {
    pub title: String,
    /// What follows each value.
    pub unit: String,
    /// With one, the scale is logarithmic and bars run left or right from it. Without, they run from zero.
    pub baseline: Option<f64>,
    pub series: Vec<String>,
    pub rows: Vec<Bars>,
}

fn escaped(text: &str) -> String {
    let escape = |c: char| match c {
        '<' | '>' | '&' | '"' | '\'' => format!("&#{};", c as u32),
        _ if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') => c.escape_default().to_string(),
        _ => c.into(),
    };
    text.chars().map(escape).collect()
}

impl Chart {
    /// Reads its fields from JSON.
    pub fn from_json(json: &str) -> Result<Self, String> {
        serde_json::from_str(json).map_err(|error| error.to_string())
    }

    /// The whole file.
    pub fn to_svg(&self) -> String {
        let scaled = |value: f64| self.baseline.map_or(value, |baseline| (value / baseline).ln());
        let values = || self.rows.iter().flat_map(|row| row.values.iter().flatten()).map(|&value| scaled(value));
        let (low, high) = values()
            .filter(|value| value.is_finite())
            .fold((0.0, 1e-9), |(low, high), value| (value.min(low), value.max(high)));
        let left = LETTER * self.rows.iter().map(|row| row.label.chars().count()).max().unwrap_or(0) as f64 + 20.0;
        let across = |scaled: f64| left + PLOT_WIDTH * (scaled - low) / (high - low);
        let step = BAR * self.series.len() as f64 + 7.0;
        let (width, height) = (left + PLOT_WIDTH + 70.0, 64.0 + step * self.rows.len() as f64);

        let mut svg = format!(
            "<svg xmlns='http://www.w3.org/2000/svg' width='{width:.0}' height='{height:.0}' font-family='sans-serif' \
             font-size='11'>\n<rect width='100%' height='100%' fill='white'/>\n"
        );
        let mut text = |x: f64, y: f64, style: &str, words: &str| {
            _ = writeln!(svg, "<text x='{x:.0}' y='{y:.0}' {style}>{}</text>", escaped(words))
        };
        text(10.0, 20.0, "font-size='14'", &self.title);
        let mut x = left;
        for (name, colour) in self.series.iter().zip(COLOURS) {
            text(x, 42.0, &format!("fill='{colour}' font-weight='bold'"), name);
            x += LETTER * name.chars().count() as f64 + 24.0;
        }
        let mut shapes = String::new();
        for (number, row) in self.rows.iter().enumerate() {
            let top = 54.0 + step * number as f64;
            text(left - 8.0, top + step / 2.0, "text-anchor='end'", &row.label);
            for (series, (value, colour)) in row.values.iter().zip(COLOURS).enumerate() {
                let Some(value) = value.filter(|&value| scaled(value).is_finite()) else { continue };
                let (y, from, to) =
                    (top + BAR * series as f64, across(scaled(value).min(0.0)), across(scaled(value).max(0.0)));
                let _ = writeln!(
                    shapes,
                    "<rect x='{from:.1}' y='{y:.0}' width='{:.1}' height='{}' fill='{colour}'/>",
                    (to - from).max(1.0),
                    BAR - 1.0
                );
                let digits = if value < 10.0 { 2 } else { 0 };
                text(
                    to + 4.0,
                    y + BAR - 2.0,
                    &format!("font-size='10' fill='{colour}'"),
                    &format!("{value:.digits$}{}", self.unit),
                );
            }
        }
        format!("{svg}{shapes}<path d='M{:.1} 50V{:.0}' stroke='black'/>\n</svg>", across(0.0), height - 10.0)
    }
}
