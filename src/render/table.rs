//! Aligned columns for a terminal.

use itertools::Itertools;
use textwrap::core::display_width;

use super::plain;

/// Indented lines of `rows`, the first of which is the header. The columns in `numeric` align right.
pub fn table(rows: &[Vec<String>], numeric: std::ops::Range<usize>) -> String {
    let rows =
        rows.iter().map(|row| row.iter().map(|cell| plain(cell)).collect_vec()).collect_vec();
    let columns = rows.first().map_or(0, Vec::len);
    let widths = (0..columns)
        .map(|column| rows.iter().map(|row| display_width(&row[column])).max().unwrap_or(0))
        .collect_vec();
    let line = |row: &Vec<String>| {
        let mut cells = row.iter().enumerate().map(|(column, cell)| {
            let padding = " ".repeat(widths[column] - display_width(cell));
            if numeric.contains(&column) { padding + cell } else { format!("{cell}{padding}") }
        });
        format!("  {}\n", cells.join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}
