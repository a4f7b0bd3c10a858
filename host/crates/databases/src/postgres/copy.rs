//! The text format of `COPY`: a line for each row, tabs between the values, `\N` for null, and backslashes for escapes.

use crate::cells::Page;

pub fn write_cell(cell: Option<&[u8]>, out: &mut Vec<u8>) {
    let Some(mut rest) = cell else { return out.extend_from_slice(b"\\N") };
    while let Some(special) = rest.iter().position(|byte| matches!(byte, b'\\' | b'\t' | b'\n' | b'\r')) {
        out.extend_from_slice(&rest[..special]);
        out.extend_from_slice(match rest[special] {
            b'\t' => b"\\t",
            b'\n' => b"\\n",
            b'\r' => b"\\r",
            _ => b"\\\\",
        });
        rest = &rest[special + 1..];
    }
    out.extend_from_slice(rest);
}

pub fn read_row(line: &[u8], page: &mut Page, scratch: &mut Vec<u8>) {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    for cell in line.split(|&byte| byte == b'\t') {
        if cell == b"\\N" {
            page.push(None);
        } else if cell.contains(&b'\\') {
            unescape(cell, scratch);
            page.push(Some(scratch));
        } else {
            page.push(Some(cell));
        }
    }
}

fn unescape(cell: &[u8], out: &mut Vec<u8>) {
    out.clear();
    let mut bytes = cell.iter().copied();
    while let Some(byte) = bytes.next() {
        out.push(match (byte == b'\\').then(|| bytes.next()).flatten() {
            None => byte,
            Some(b'b') => 8,
            Some(b't') => b'\t',
            Some(b'n') => b'\n',
            Some(b'v') => 11,
            Some(b'f') => 12,
            Some(b'r') => b'\r',
            Some(other) => other,
        });
    }
}
