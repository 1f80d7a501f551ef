mod positions;

use plotters::style::text_anchor::HPos;

use super::canvas::{Shape, WIDTH};
use super::*;
use crate::judge::choice::choose;
use crate::report::compare::compare;
use crate::report::tests::fixture;

#[test]
fn nothing_is_clipped_and_no_texts_overlap() {
    font::register().unwrap();
    for (case, results) in fixture::extremes() {
        let cells = Summary::of_cells(&results);
        let mut pages = pages(&cells, &choose(&cells));
        pages.extend(
            compare(&results, &results, 0.1)
                .iter()
                .filter_map(change::page),
        );
        for Page {
            canvas,
            title,
            place,
            ..
        } in pages
        {
            assert!(place != Place::Slide || canvas.height() * 16.0 == WIDTH * 9.0);
            let inside = |(x, y): (f64, f64)| {
                let fits = (0.0..WIDTH).contains(&x) && (0.0..canvas.height()).contains(&y);
                assert!(fits, "{case}, {title}: ({x}, {y})");
            };
            let mut boxes: Vec<(&String, [f64; 4])> = Vec::new();
            for shape in &canvas.shapes {
                match shape {
                    Shape::Line { points, .. } => points.iter().copied().for_each(inside),
                    Shape::Polygon { corners, .. } => corners.iter().copied().for_each(inside),
                    Shape::Text {
                        text,
                        at: (x, y),
                        anchor,
                        font,
                    } => {
                        let width = font.width(text);
                        let left = match anchor {
                            HPos::Left => *x,
                            HPos::Center => x - width / 2.0,
                            HPos::Right => x - width,
                        };
                        let a = [left, y - font.size / 2.0, left + width, y + font.size / 2.0];
                        [(a[0], a[1]), (a[2], a[3])].into_iter().for_each(inside);
                        for (other, b) in &boxes {
                            let apart =
                                a[2] <= b[0] || b[2] <= a[0] || a[3] <= b[1] || b[3] <= a[1];
                            assert!(apart, "{case}, {title}: {text:?} on {other:?}");
                        }
                        boxes.push((text, a));
                    }
                }
            }
        }
    }
}

#[test]
fn every_svg_stands_alone_and_keeps_markup_as_text() {
    font::register().unwrap();
    let results = fixture::awkward();
    let cells = Summary::of_cells(&results);
    for page in pages(&cells, &choose(&cells)) {
        let svg = paint::svg(&page.canvas).unwrap();
        let document = roxmltree::Document::parse(&svg).unwrap();
        assert_eq!(document.root_element().attribute("width"), Some("960"));
        let text: String = document
            .descendants()
            .filter(|n| n.is_text())
            .filter_map(|n| n.text())
            .collect();
        for expected in [
            fixture::MARKUP,
            "not Apache Kafka",
            "3 partitions",
            "2 cores",
            "cut short",
        ] {
            // A close-up shows one strategy.
            let is_excused = page.place == Place::CloseUp && expected == fixture::MARKUP;
            assert!(
                is_excused || text.contains(expected),
                "{}: {expected}",
                page.title
            );
        }
    }
}
