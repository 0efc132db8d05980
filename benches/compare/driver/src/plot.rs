//! The ratios as a bar chart in SVG: wins to the right, and losses to the left on the same scale.

use std::path::Path;

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use workloads::Setup;

use crate::score::Score;

const WIN: RGBColor = RGBColor(0x00, 0x72, 0xb2);
const LOSS: RGBColor = RGBColor(0xd5, 0x5e, 0x00);
const FONT: (&str, u32) = ("sans-serif", 17);
const ROW_PIXELS: u32 = 26;

/// Draws the rows whose peer is another product.
pub fn draw(scores: &[Score], file: &Path) -> Result<()> {
    let bars: Vec<_> = scores.iter().rev().filter_map(bar).collect();
    let canvas = SVGBackend::new(file, (820, 70 + ROW_PIXELS * bars.len() as u32));
    let canvas = canvas.into_drawing_area();
    canvas.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&canvas)
        .margin(12)
        .margin_left(270)
        .x_label_area_size(46)
        .build_cartesian_2d(-3.0..5.0, 0.0..bars.len() as f64)?;
    chart
        .configure_mesh()
        .disable_y_mesh()
        .light_line_style(TRANSPARENT)
        .label_style(FONT)
        .x_labels(9)
        .x_label_formatter(&|doublings: &f64| match doublings.abs().exp2() {
            times if *doublings < 0.0 => format!("1/{times}"),
            times => format!("{times}"),
        })
        .x_desc("how many times as fast ringbus is as its peer")
        .draw()?;
    let text = |side| TextStyle::from(FONT.into_font()).pos(Pos::new(side, VPos::Center));
    for ((name, ratio), row) in bars.into_iter().zip((0..).map(f64::from)) {
        let (end, colour) = (ratio.log2(), if ratio < 1.0 { LOSS } else { WIN });
        let shape = Rectangle::new([(0.0, row + 0.15), (end, row + 0.85)], colour.filled());
        chart.draw_series([shape])?;
        let (x, y) = chart.backend_coord(&(end.max(0.0), row + 0.5));
        canvas.draw_text(&format!("{ratio:.2}"), &text(HPos::Left), (x + 6, y))?;
        canvas.draw_text(&name, &text(HPos::Right), (255, y))?;
    }
    Ok(canvas.present()?)
}

fn bar(score: &Score) -> Option<(String, f64)> {
    let peer = match score.peer.as_ref()?.setup {
        Setup::Ringbus(_) => return None,
        Setup::Aeron(_) => "Aeron",
        Setup::AsyncNats { .. } => "async-nats",
        Setup::Iceoryx2 => "iceoryx2",
        Setup::JetStream(_) => "JetStream",
        Setup::Redis(_) => "Redis",
    };
    Some((format!("{} ({peer})", score.row.name), score.ratio()?))
}
