//! The time without logins against the size, as an SVG bar chart.

use crate::results::{Case, Measure, Summaries, Way};

const LEFT: f64 = 320.;
const LONGEST_BAR: f64 = 380.;
const ROW: u32 = 19;

fn colour(way: Way) -> &'static str {
    match way {
        Way::Floor => "#8c959f",
        Way::Operator | Way::Approved => "#0969da",
        Way::Partial => "#1a7f37",
        Way::Manual => "#bf8700",
        Way::Kaniop => "#8250df",
    }
}

pub fn outages(summaries: &Summaries) -> String {
    let bars = summaries.iter().filter_map(|(key, summary)| match *key {
        (Case::Compared { people, shape, way }, Measure::Outage) => Some(((people, shape), way, summary)),
        _ => None,
    });
    // On one scale, the largest size would leave no room for the others.
    let scale_at = |size| {
        let of_size = bars.clone().filter(|((people, _), ..)| *people == size);
        LONGEST_BAR / of_size.map(|(.., summary)| summary.most).fold(1., f64::max)
    };
    let (mut lines, mut y, mut size) = (Vec::new(), 30, None);
    for ((people, shape), way, summary) in bars.clone() {
        let scale = scale_at(people);
        y += ROW;
        if size.replace((people, shape)) != Some((people, shape)) {
            y += ROW / 2;
            lines.push(format!(r#"<text x="12" y="{y}" font-weight="bold">{people} people, {shape}</text>"#));
        }
        let (width, least, most) = (summary.median * scale, LEFT + summary.least * scale, LEFT + summary.most * scale);
        let bound = if summary.cut_off > 0 { "at least " } else { "" };
        lines.extend([
            format!(r#"<text x="{}" y="{y}" text-anchor="end">{way}</text>"#, LEFT - 8.),
            format!(r#"<rect x="{LEFT}" y="{}" width="{width:.1}" height="16" fill="{}"/>"#, y - 13, colour(way)),
            format!(r#"<path d="M{least:.1} {}H{most:.1}" stroke="black"/>"#, y - 5),
            format!(r#"<text x="{:.1}" y="{y}">{bound}{:.1} s</text>"#, most + 6., summary.median),
        ]);
    }
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="810" height="{}" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" fill="white"/>
<text x="12" y="26" font-size="15" font-weight="bold">Time without logins: median and range, each size to its own scale</text>
{}
</svg>
"#,
        y + ROW,
        lines.join("\n")
    )
}
