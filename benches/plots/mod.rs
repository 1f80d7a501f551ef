use plotters::style::{FontStyle, register_font};

/// Criterion shares this crate's build of plotters, which looks for no font on the system.
pub fn provide_a_font() {
    let registered = register_font("sans-serif", FontStyle::Normal, dejavu::sans::regular());
    assert!(registered.is_ok(), "the embedded font is damaged");
}
